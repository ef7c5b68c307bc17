"""An SshTunnel without the CLI: the steps that the engine takes for the component's children."""

from collections.abc import Callable

from .docker_api import DockerApi
from .plugin import Plugin, Properties


class Tunnel:
    """Creates the TunnelTarget in one plugin process, and listens in another."""

    def __init__(self, start_plugin: Callable[..., Plugin], inputs: Properties) -> None:
        self._start_plugin = start_plugin
        self.inputs = inputs
        creator = start_plugin()
        self.target = creator.create("TunnelTarget", inputs)
        creator.close()
        self.plugin = self.listen()

    @property
    def docker_host(self) -> str:
        return str(self.target.outputs["dockerHost"])

    @property
    def local_address(self) -> tuple[str, int]:
        return self.target.outputs["localHost"], self.target.outputs["localPort"]

    @property
    def ports(self) -> dict[str, int]:
        return dict(self.target.outputs.get("localPorts", {}))

    @property
    def socks_url(self) -> str:
        return str(self.target.outputs["socksUrl"].value)

    @property
    def docker(self) -> DockerApi:
        return DockerApi(self.docker_host)

    def listen(self, environment: dict[str, str] | None = None) -> Plugin:
        """Starts one more process on the same address, as a parallel operation does."""
        recorded = self.target.outputs["tunnel"]
        config = {"tunnelV1": {"recorded": recorded, "inputs": self.inputs}}
        # The lab's DOCKER_HOST would take a Docker provider past a tunnel that uses TLS.
        environment = {"DOCKER_HOST": ""} | (environment or {})
        return self._start_plugin(config=config, environment=environment)

    def reopen(self, environment: dict[str, str] | None = None) -> None:
        """Replaces the listening process with a fresh one, as a later `refresh` does."""
        self.plugin.close()
        self.plugin = self.listen(environment)

    def update(self, **changes: object) -> None:
        """Changes inputs and listens again, as a later `up` does."""
        updater = self._start_plugin()
        self.target = updater.update(self.target, self.inputs | changes)
        self.inputs = self.inputs | changes
        updater.close()
        self.reopen()
