"""What can be told about this machine without asking a driver or the network."""

from __future__ import annotations

import ctypes
import ipaddress
import os
import socket


def node_name(configured: str = "") -> str:
    return configured or os.environ.get("NODE_NAME") or socket.gethostname()


def is_this_machine(host: str, node: str) -> bool:
    """Whether the name or address can only mean this machine. An empty one does."""
    try:
        return ipaddress.ip_address(host).is_loopback or host == node
    except ValueError:
        return host.lower() in ("", "localhost", node.lower(), socket.gethostname().lower())


def has_nvml() -> bool:
    try:
        ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        return False
    return True
