import pulumi
import pulumi_ssh as ssh

connection = ssh.ConnectionArgs(host="203.0.113.7", user="ubuntu")
shop = ssh.SshCompose(
    "shop", connection=connection, source="./deploy", path="~/shop", environment={"TAG": "1.4"}
)
pulumi.export("digest", shop.digest)
