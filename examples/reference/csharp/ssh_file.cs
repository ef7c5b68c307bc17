using Pulumi;
using Pulumi.Ssh;
using Pulumi.Ssh.Inputs;

return await Deployment.RunAsync(() =>
{
    var connection = new ConnectionArgs { Host = "203.0.113.7", User = "ubuntu", PrivateKeyPath = "~/.ssh/id_ed25519" };
    var content = new Config().RequireSecret("env");
    new SshFile("env", new() { Connection = connection, Sudo = true, Path = "/opt/app/.env", Content = content, Owner = "app" });
});
