using System.Collections.Generic;
using Pulumi;
using Pulumi.Ssh;
using Pulumi.Ssh.Inputs;

return await Deployment.RunAsync(() =>
{
    var connection = new ConnectionArgs { Host = "203.0.113.7", User = "ubuntu", PrivateKeyPath = "~/.ssh/id_ed25519" };
    var shop = new SshCompose("shop", new() { Connection = connection, Source = "./deploy", Path = "~/shop", Environment = { ["TAG"] = "1.4" } });
    return new Dictionary<string, object?> { ["digest"] = shop.Digest };
});
