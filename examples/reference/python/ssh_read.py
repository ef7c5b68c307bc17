import pulumi
import pulumi_ssh as ssh

connection = ssh.ConnectionArgs(host="203.0.113.7", user="ubuntu")
fact = ssh.SshRead("fact", connection=connection, command="uname -m", secret=False)
pulumi.export("architecture", fact.content)
