import pulumi
import pulumi_ssh as ssh

connection = ssh.ConnectionArgs(host="203.0.113.7", private_key_path="~/.ssh/id_ed25519")
tunnel = ssh.SshTunnel("docker", connection=connection)
pulumi.export("dockerHost", tunnel.docker_host)
