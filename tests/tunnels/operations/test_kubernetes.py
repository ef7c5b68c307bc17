"""kubectl through `socksUrl`, to a real API server whose name only the bastion knows."""

import base64
import json
import subprocess

import pytest
from lab import wait_until
from lab.lab import unused_port
from lab.recipes import recipe_stack
from lab.tools import peer, plugin_binary, tool
from lab.web import certificate_for

pytestmark = pytest.mark.peers

NAME, TOKEN = "api.cluster.invalid", "lab-token"


def start_cluster(machine):
    """Returns the API server's port and certificate."""
    folder, address = machine.folder, machine.address
    store, partner, port = (
        f"http://{address}:{unused_port()}",
        f"http://{address}:{unused_port()}",
        unused_port(),
    )
    etcd = [peer("etcd", "etcd"), "--data-dir=/run/lab/etcd", f"--listen-peer-urls={partner}"]
    etcd += [f"--listen-client-urls={store}", f"--advertise-client-urls={store}"]
    machine.sandbox.start(*etcd, log=folder / "etcd.log").wait_for_log("ready to serve", 1)

    certificate, key = certificate_for(folder, NAME)
    (folder / "tokens").write_text(f"{TOKEN},admin,1,system:masters\n")
    options = {
        "etcd-servers": store,
        "bind-address": address,
        "advertise-address": "192.0.2.1",
        "endpoint-reconciler-type": "none",
        "secure-port": port,
        "tls-cert-file": certificate,
        "tls-private-key-file": key,
        "token-auth-file": folder / "tokens",
        "service-account-issuer": f"https://{NAME}",
        "service-account-key-file": key,
        "service-account-signing-key-file": key,
        "service-cluster-ip-range": "10.96.0.0/24",
    }
    flags = [f"--{name}={value}" for name, value in options.items()]
    server = machine.sandbox.start(
        peer("kubernetes-server", "kube-apiserver"), *flags, log=folder / "api.log"
    )
    server.wait_for_log("Serving securely", 1)
    ask = [tool("curl"), "-qskf", "--oauth2-bearer", TOKEN, f"https://{address}:{port}/readyz"]
    wait_until(lambda: machine.sandbox.attempt(*ask).returncode == 0, "the API server to be ready")
    return port, certificate


@pytest.mark.cli
def test_the_recipe_and_kubectl_reach_a_private_cluster(lab):
    bastion, node = lab.machine(), lab.machine(sshd=False)
    port, certificate = start_cluster(node)
    bastion.write("/etc/hosts", f"{node.address} {NAME} other.cluster.invalid")
    authority = base64.b64encode(certificate.read_bytes()).decode()
    cluster = {
        "id": "1",
        "endpoint": f"https://{NAME}:{port}",
        "authority": authority,
        "token": TOKEN,
    }
    kubectl = str(peer("kubernetes-client", "kubectl"))
    stack = recipe_stack(
        lab,
        "private-cluster",
        recipe="providerBehind",
        args=[bastion.connection(), cluster],
        kubectl=kubectl,
    )
    stack.run("up")

    def under_exec(script):
        environment = stack.environment | dict.fromkeys(
            ["HOME", "PULUMI_HOME"], str(lab.folder("home"))
        )
        command = [plugin_binary(), "exec", "sh", "-c", script]
        done = subprocess.run(
            command, cwd=stack.project, env=environment, capture_output=True, text=True, check=False
        )
        return done.stdout + done.stderr

    listing = f"{kubectl} --kubeconfig=kubeconfig get --raw /api/v1/namespaces/shop"
    assert '"name":"shop"' in under_exec(listing)
    assert f"certificate is valid for {NAME}" in under_exec(
        f"{listing} --server=https://other.cluster.invalid:{port}"
    )

    file = stack.project / "kubeconfig"
    config = json.loads(file.read_text())
    server = config["clusters"][0]["cluster"]
    server["proxy-url"] = server["proxy-url"].replace("pulumi:", "pulumi:0")
    file.write_text(json.dumps(config))
    assert "authentication failed" in under_exec(listing)

    # This is why `socksUrl` does not have curl's scheme.
    server["proxy-url"] = "socks5h://127.0.0.1:1"
    file.write_text(json.dumps(config))
    assert "unsupported scheme" in under_exec(listing)

    del server["proxy-url"]
    file.write_text(json.dumps(config))
    assert '"name":"shop"' in under_exec(f'HTTPS_PROXY="$PULUMI_SSH_SOCKS_URL" {listing}')
