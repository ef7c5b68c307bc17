import pulumi
import pulumi_ssh as ssh

connection = ssh.ConnectionArgs(host="203.0.113.7", user="ubuntu")
content = pulumi.Config().require_secret("env")
ssh.SshFile(
    "env", connection=connection, sudo=True, path="/opt/app/.env", content=content, owner="app"
)
