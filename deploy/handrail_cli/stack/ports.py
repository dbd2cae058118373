"""Loopback ports: finding a free one, and seeing whether one is taken."""

import secrets
import socket

HOST = "127.0.0.1"

# Below the range that the kernel gives to outgoing connections, so that a port stays free
# between choosing it and binding it, and while its server restarts.
_RANGE = range(15_000, 32_000)
_chosen: set[int] = set()


def free_port() -> int:
    while True:
        port = secrets.choice(_RANGE)
        if port not in _chosen and is_free(port):
            _chosen.add(port)
            return port


def is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((HOST, port)) == 0
