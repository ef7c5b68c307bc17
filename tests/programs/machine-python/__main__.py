import pulumi
import pulumi_docker as docker
import pulumi_ssh as ssh


def label_containers(args):
    if args.type_ != "docker:index/container:Container":
        return pulumi.ResourceTransformResult(args.props, args.opts)
    labels = [{"label": "transformed", "value": "yes"}]
    return pulumi.ResourceTransformResult({**args.props, "labels": labels}, args.opts)


pulumi.runtime.register_resource_transform(label_containers)

config = pulumi.Config()
inputs = {
    "publicKey": config.require("publicKey"),
    "image": config.require("image"),
    "deleteFirst": config.require_bool("deleteFirst"),
}
server = pulumi.CustomResource("cloud:index:Vm", "server", inputs | {"address": None, "port": None})

connection = ssh.ConnectionArgs(
    host=server.address, port=server.port, private_key=config.require("privateKey")
)
tunnel = ssh.SshTunnel("docker", connection=connection, machine=server.id, timeout_seconds=0)
provider = docker.Provider("remote", host=tunnel.docker_host)
remote = pulumi.ResourceOptions(provider=provider)

image = docker.RemoteImage("busybox", name="busybox:latest", opts=remote)
network = docker.Network("backend", name="backend", opts=remote)
volume = docker.Volume("data", name="data", opts=remote)
docker.Container(
    "web",
    name="web",
    image=image.image_id,
    command=["sleep", "100000"],
    network_mode=network.name,
    volumes=[docker.ContainerVolumeArgs(volume_name=volume.name, container_path="/data")],
    opts=remote,
)
