using System.Collections.Generic;
using Pulumi;
using Pulumi.Ssh;
using Pulumi.Ssh.Inputs;

return await Deployment.RunAsync(() =>
{
    var connection = new ConnectionArgs { Host = "203.0.113.7", User = "ubuntu", PrivateKeyPath = "~/.ssh/id_ed25519" };
    var machine = "vm-4711"; // server.Id, if this stack creates the VM
    var until = new UntilArgs { Command = "test -e /run/ready" };
    var ready = new SshReady("vm", new() { Connection = connection, Machine = machine, Until = until });
    return new Dictionary<string, object?> { ["hostKey"] = ready.HostKey };
});
