"""Runs a container on a host that may still be booting."""

import pulumi
import pulumi_docker as docker
import pulumi_ssh as ssh

config = pulumi.Config()

# With a cloud provider, the host is an output of the server, such as server.ipv4_address.
connection = ssh.ConnectionArgs(
    host=config.require("host"), private_key=config.require_secret("privateKey")
)
# With a cloud provider, this is server.id, and a replaced VM then gets everything again.
machine = config.get("machine")
tunnel = ssh.SshTunnel("docker", connection=connection, machine=machine)
remote = pulumi.ResourceOptions(provider=docker.Provider("remote", host=tunnel.docker_host))

image = docker.RemoteImage("busybox", name="busybox:latest", keep_locally=True, opts=remote)
network = docker.Network("backend", opts=remote)
web = docker.Container(
    "web", image=image.image_id, command=["httpd", "-f"], network_mode=network.name, opts=remote
)

pulumi.export("containerName", web.name)
pulumi.export("hostKey", tunnel.host_key)
