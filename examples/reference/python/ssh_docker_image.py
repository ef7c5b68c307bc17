import pulumi
import pulumi_ssh as ssh

connection = ssh.ConnectionArgs(host="203.0.113.7", user="ubuntu")
image = ssh.SshDockerImage("app", connection=connection, image="app:dev")
pulumi.export("imageId", image.image_id)
