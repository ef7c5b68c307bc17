import pulumi_ssh as ssh

connection = ssh.ConnectionArgs(host="203.0.113.7", user="ubuntu")
ssh.SshCommand(
    "upgrade",
    connection=connection,
    machine="vm-4711",  # server.id, if this stack creates the VM
    sudo=True,
    until=ssh.UntilArgs(command="apt-get update --error-on=any"),
    create="apt-get -o DPkg::Lock::Timeout=600 upgrade -y",
    environment={"DEBIAN_FRONTEND": "noninteractive"},
    reboot="if-required",
)
