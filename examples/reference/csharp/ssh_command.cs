using Pulumi;
using Pulumi.Ssh;
using Pulumi.Ssh.Inputs;

return await Deployment.RunAsync(() =>
{
    var connection = new ConnectionArgs { Host = "203.0.113.7", User = "ubuntu", PrivateKeyPath = "~/.ssh/id_ed25519" };
    var machine = "vm-4711"; // server.Id, if this stack creates the VM
    new SshCommand("upgrade", new()
    {
        Connection = connection,
        Machine = machine,
        Sudo = true,
        Until = new UntilArgs { Command = "apt-get update --error-on=any" },
        Create = "apt-get -o DPkg::Lock::Timeout=600 upgrade -y",
        Environment = { ["DEBIAN_FRONTEND"] = "noninteractive" },
        Reboot = "if-required",
    });
});
