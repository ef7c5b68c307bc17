using System.Collections.Generic;
using Pulumi;
using Pulumi.Ssh;
using Pulumi.Ssh.Inputs;

return await Deployment.RunAsync(() =>
{
    var connection = new ConnectionArgs { Host = "203.0.113.7", User = "ubuntu", PrivateKeyPath = "~/.ssh/id_ed25519" };
    var fact = new SshRead("fact", new() { Connection = connection, Command = "uname -m", Secret = false });
    return new Dictionary<string, object?> { ["architecture"] = fact.Content };
});
