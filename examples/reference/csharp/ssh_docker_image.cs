using System.Collections.Generic;
using Pulumi;
using Pulumi.Ssh;
using Pulumi.Ssh.Inputs;

return await Deployment.RunAsync(() =>
{
    var connection = new ConnectionArgs { Host = "203.0.113.7", User = "ubuntu", PrivateKeyPath = "~/.ssh/id_ed25519" };
    var image = new SshDockerImage("app", new() { Connection = connection, Image = "app:dev" });
    return new Dictionary<string, object?> { ["imageId"] = image.ImageId };
});
