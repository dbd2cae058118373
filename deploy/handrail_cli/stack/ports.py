"""Loopback ports: finding a free one, and seeing whether one is taken."""

import secrets
import socket
from collections import deque
from contextlib import suppress

HOST = "127.0.0.1"

# Below the range that the kernel gives to outgoing connections, so that a port stays free
# between choosing it and binding it, and while its server restarts.
_RANGE = range(15_000, 32_000)
# Binding a port's UDP twin tells other processes, and later calls, that it is spoken for.
_reservations: deque[socket.socket] = deque()
_MAX_RESERVATIONS = 200


def free_port() -> int:
    if len(_reservations) >= _MAX_RESERVATIONS:
        _reservations.popleft().close()
    _reservations.append(reservation := socket.socket(type=socket.SOCK_DGRAM))
    while True:
        if is_free(port := secrets.choice(_RANGE)):
            with suppress(OSError):
                reservation.bind((HOST, port))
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
