using System.Collections.Generic;
using Pulumi;
using Pulumi.Ssh;
using Pulumi.Ssh.Inputs;

return await Deployment.RunAsync(() =>
{
    var connection = new ConnectionArgs { Host = "203.0.113.7", User = "ubuntu", PrivateKeyPath = "~/.ssh/id_ed25519" };
    var waited = WaitForSsh.Invoke(new() { Connection = connection, Until = new UntilArgs { CloudInit = true } });
    return new Dictionary<string, object?> { ["hostKey"] = waited.Apply(result => result.HostKey) };
});
