import pulumi
import pulumi_ssh as ssh

connection = ssh.ConnectionArgs(host="203.0.113.7", private_key_path="~/.ssh/id_ed25519")
machine = "vm-4711"  # server.id, if this stack creates the VM
tunnel = ssh.SshTunnel("docker", connection=connection, machine=machine)
pulumi.export("dockerHost", tunnel.docker_host)
