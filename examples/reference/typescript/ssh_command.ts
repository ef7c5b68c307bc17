import * as ssh from "pulumi-ssh";

const connection = { host: "203.0.113.7", user: "ubuntu", privateKeyPath: "~/.ssh/id_ed25519" };
const machine = "vm-4711"; // server.id, if this stack creates the VM
new ssh.SshCommand("upgrade", {
    connection,
    machine,
    sudo: true,
    until: { command: "apt-get update --error-on=any" },
    create: "apt-get -o DPkg::Lock::Timeout=600 upgrade -y",
    environment: { DEBIAN_FRONTEND: "noninteractive" },
    reboot: "if-required",
});
