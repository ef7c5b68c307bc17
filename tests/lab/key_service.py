"""Holds the stacks' data keys, with the two calls of Vault's API that Pulumi makes for that.

Pulumi encrypts secrets in state as usual. A passphrase would cost half a second each operation.
"""

import functools
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRETS_PROVIDER = "hashivault://lab"


class _Transit(BaseHTTPRequestHandler):
    def do_PUT(self) -> None:
        (key,) = json.loads(self.rfile.read(int(self.headers["Content-Length"]))).values()
        body = json.dumps({"data": {"plaintext": key, "ciphertext": key}}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


@functools.cache
def variables() -> dict[str, str]:
    """Starts the service, once for each process, and returns what leads Pulumi to it."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Transit)
    threading.Thread(target=server.serve_forever, args=(60,), daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    return {"VAULT_SERVER_URL": address, "VAULT_SERVER_TOKEN": "lab"}
