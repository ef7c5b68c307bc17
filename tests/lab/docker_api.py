"""A minimal Docker API client: far cheaper than starting `docker`."""

import http.client
import json
import socket
from typing import Any


class DockerApi:
    """Talks to a `unix://` address, on a new connection for each request."""

    def __init__(self, host: str) -> None:
        self.path = host.removeprefix("unix://")

    def request(self, method: str, path: str, body: bytes | None = None) -> tuple[int, bytes]:
        """Returns the status and the body."""
        connection = http.client.HTTPConnection("docker")
        with socket.socket(socket.AF_UNIX) as connection.sock:
            connection.sock.settimeout(120)
            connection.sock.connect(self.path)
            connection.request(method, path, body, {"Content-Type": "application/json"})
            with connection.getresponse() as response:
                return response.status, response.read()

    def get(self, path: str) -> Any:
        status, body = self.request("GET", path)
        assert status == http.HTTPStatus.OK, body
        return json.loads(body)

    def post(self, path: str, body: bytes) -> None:
        status, answer = self.request("POST", path, body)
        assert status in {http.HTTPStatus.OK, http.HTTPStatus.CREATED}, answer

    def daemon_id(self) -> str:
        return str(self.get("/info")["ID"])

    def containers(self) -> dict[str, str]:
        """The ids of running containers, by name."""
        return {each["Names"][0][1:]: each["Id"] for each in self.get("/containers/json")}

    def networks(self) -> set[str]:
        """The names of networks that someone created."""
        return {each["Name"] for each in self.get("/networks")} - {"host", "none"}

    def volumes(self) -> set[str]:
        return {each["Name"] for each in self.get("/volumes")["Volumes"] or []}

    def create_network(self, name: str) -> None:
        self.post("/networks/create", json.dumps({"Name": name}).encode())
