using System.Collections.Generic;
using Pulumi;
using Pulumi.Ssh;
using Pulumi.Ssh.Inputs;

return await Deployment.RunAsync(() =>
{
    var connection = new ConnectionArgs { Host = "203.0.113.7", User = "ubuntu", PrivateKeyPath = "~/.ssh/id_ed25519" };
    var machine = "vm-4711"; // server.Id, if this stack creates the VM
    var tunnel = new SshTunnel("docker", new() { Connection = connection, Machine = machine });
    return new Dictionary<string, object?> { ["dockerHost"] = tunnel.DockerHost };
});
