import pulumi
import pulumi_ssh as ssh

connection = ssh.ConnectionArgs(host="203.0.113.7", user="ubuntu")
site = ssh.SshDirectory(
    "site", connection=connection, source="./public", path="~/site", exclude=["*.map"]
)
pulumi.export("digest", site.digest)
