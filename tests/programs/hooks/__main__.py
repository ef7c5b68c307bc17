"""In Python, since the Node language host that set-up builds cannot register a hook."""

import json
from pathlib import Path

import pulumi
import pulumi_ssh as ssh


def hook(kind):
    return [pulumi.ResourceHook(kind, lambda args: pulumi.log.info(f"hook {kind} of {args.type}"))]


kinds = [
    f"{when}_{step}" for when in ("before", "after") for step in ("create", "update", "delete")
]
hooks = pulumi.ResourceHookBinding(**{kind: hook(kind) for kind in kinds})
inputs = json.loads(Path("settings.json").read_text())
ssh.SshTunnel("tunnel", **inputs, opts=pulumi.ResourceOptions(hooks=hooks))
