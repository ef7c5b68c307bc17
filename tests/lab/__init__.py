"""Real servers on loopback, and the two ways to drive the plugin against them."""

import os

# gRPC's fork handlers stall every subprocess that starts while a server is running.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"

from .cloud import Cloud
from .cloud_init import CloudInit
from .keys import Key
from .lab import Lab
from .machine import Machine
from .plugin import Plugin, PluginError
from .stack import Operation, Stack
from .tunnel import Tunnel
from .values import UNKNOWN, Secret
from .waiting import in_background, wait_until

__all__ = [
    "UNKNOWN",
    "Cloud",
    "CloudInit",
    "Key",
    "Lab",
    "Machine",
    "Operation",
    "Plugin",
    "PluginError",
    "Secret",
    "Stack",
    "Tunnel",
    "in_background",
    "wait_until",
]
