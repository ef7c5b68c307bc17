using System.Collections.Generic;
using Pulumi;
using Pulumi.Ssh;
using Pulumi.Ssh.Inputs;

return await Deployment.RunAsync(() =>
{
    var connection = new ConnectionArgs { Host = "203.0.113.7", User = "ubuntu", PrivateKeyPath = "~/.ssh/id_ed25519" };
    var site = new SshDirectory("site", new() { Connection = connection, Source = "./public", Path = "~/site", Exclude = { "*.map" } });
    return new Dictionary<string, object?> { ["digest"] = site.Digest };
});
