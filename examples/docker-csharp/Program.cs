// Runs a container on a host that may still be booting.
using System.Collections.Generic;
using Pulumi;
using Docker = Pulumi.Docker;
using Ssh = Pulumi.Ssh;

return await Deployment.RunAsync(() =>
{
    var config = new Config();

    // With a cloud provider, the host is an output of the server, such as server.Ipv4Address.
    var connection = new Ssh.Inputs.ConnectionArgs
    {
        Host = config.Require("host"),
        PrivateKey = config.RequireSecret("privateKey"),
    };
    // With a cloud provider, this is server.Id, and a replaced VM then gets everything again.
    var machine = config.Get("machine") ?? "";
    var tunnel = new Ssh.SshTunnel("docker", new() { Connection = connection, Machine = machine });
    var provider = new Docker.Provider("remote", new() { Host = tunnel.DockerHost });

    var remote = new CustomResourceOptions { Provider = provider };
    var image = new Docker.RemoteImage("busybox", new() { Name = "busybox:latest", KeepLocally = true }, remote);
    var web = new Docker.Container("web", new() { Image = image.ImageId, Command = { "httpd", "-f" } }, remote);

    return new Dictionary<string, object?> { ["containerName"] = web.Name, ["hostKey"] = tunnel.HostKey };
});
