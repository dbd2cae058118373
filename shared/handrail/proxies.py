"""Loopback never goes through a proxy, which would get our keys and reach the wrong machine.

Other hosts are reached as `HTTP_PROXY`, `HTTPS_PROXY`, `ALL_PROXY` and `NO_PROXY` say.
"""

import os
import ssl
from functools import cache
from typing import Any
from urllib.request import getproxies, getproxies_environment

import httpx2

from handrail.loopback import is_loopback

_LOOPBACK = "localhost,.localhost,127.0.0.1,127.0.0.0/8,0.0.0.0,::1"


def http_client(url: str, **options: Any) -> httpx2.AsyncClient:
    """A client for requests to the host of `url`."""
    # With a context of our own, `trust_env` decides about proxies alone, not `SSL_CERT_FILE` too.
    return httpx2.AsyncClient(verify=tls_context(), trust_env=not is_loopback(url), **options)


def is_any_set() -> bool:
    return not getproxies().keys().isdisjoint({"http", "https", "all"})


def tls_context() -> ssl.SSLContext:
    """One for all clients, since loading the authorities is slow."""
    return _tls_context_for(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))


@cache
def _tls_context_for(_file: str | None, _folder: str | None) -> ssl.SSLContext:
    return httpx2.create_ssl_context()


def exempt_loopback() -> None:
    """Add loopback to this process's `no_proxy`, for a library that makes its own clients.

    Only a service may call this: the SDK leaves its program's environment alone.
    """
    proxies = getproxies_environment()
    exempt = proxies.pop("no", "")
    if proxies and exempt != "*" and _LOOPBACK not in exempt:
        os.environ["no_proxy"] = f"{exempt},{_LOOPBACK}".removeprefix(",")
