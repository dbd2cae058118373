"""Whether an address is this machine's. The hook asks too, so this loads no other library."""

import socket
from ipaddress import IPv6Address, ip_address
from urllib.parse import urlsplit


def is_loopback(url: str) -> bool:
    try:
        host = (urlsplit(url).hostname or "").removesuffix(".")
        if host.rpartition(".")[2] == "localhost":
            return True
        # This asks no name server, and knows every spelling that connecting does, such as 127.1.
        found = socket.getaddrinfo(host, None, flags=socket.AI_NUMERICHOST)
    except (ValueError, OSError):
        return False
    address = ip_address(found[0][4][0])
    if isinstance(address, IPv6Address):
        address = address.ipv4_mapped or address
    # Servers print 0.0.0.0 as their address, and connecting to it reaches this machine.
    return address.is_loopback or address.is_unspecified
