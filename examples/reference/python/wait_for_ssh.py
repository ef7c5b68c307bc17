import pulumi
import pulumi_ssh as ssh

connection = ssh.Connection(host="203.0.113.7", private_key_path="~/.ssh/id_ed25519")
ready = ssh.wait_for_ssh_output(connection=connection, until={"cloud_init": True})
pulumi.export("hostKey", ready.host_key)
