"""Loopback never goes through a proxy, which would get our keys and reach the wrong machine.

Other hosts are reached as `HTTP_PROXY`, `HTTPS_PROXY`, `ALL_PROXY` and `NO_PROXY` say.
"""

import os
import ssl
from contextlib import suppress
from functools import cache
from ipaddress import ip_address, ip_network
from typing import TYPE_CHECKING, Any
from urllib.request import getproxies, getproxies_environment

from yarl import URL

from handrail.errors import ConfigurationError
from handrail.loopback import is_loopback

if TYPE_CHECKING:
    import httpx2

_LOOPBACK = "localhost,.localhost,127.0.0.1,127.0.0.0/8,0.0.0.0,::1"


def http_client(url: str, **options: Any) -> "httpx2.AsyncClient":
    """A client for requests to the host of `url`."""
    import httpx2

    # With a context of our own, `trust_env` decides about proxies alone, not `SSL_CERT_FILE` too.
    return httpx2.AsyncClient(verify=tls_context(), trust_env=not is_loopback(url), **options)


def proxy_for(url: URL) -> URL | None:
    """For a host that is not loopback. aiohttp would ask on a thread, and ignore `ALL_PROXY`."""
    named = getproxies()
    scheme = url.scheme if url.scheme in named else "all"
    exempt = named.get("no", "").lower().split(",")
    if not (address := named.get(scheme)) or any(_covers(each.strip(), url) for each in exempt):
        return None
    with suppress(ValueError):
        proxy = URL(address if "://" in address else f"http://{address}")
        if proxy.scheme in ("http", "https") and proxy.host:
            return proxy
    raise ConfigurationError(
        f"{scheme.upper()}_PROXY must be an http:// or https:// address, unless NO_PROXY names "
        f"{url.host}"
    )


def _covers(exemption: str, url: URL) -> bool:
    """An entry of `NO_PROXY`: `*`, a network, or a domain with an optional scheme and port."""
    host = url.raw_host or ""
    with suppress(ValueError):
        return ip_address(host) in ip_network(exemption.strip("[]"), strict=False)
    name = exemption.removeprefix(f"{url.scheme}://").removesuffix("/")
    name = name.removesuffix(f":{url.port}").lstrip("*.").strip("[]")
    return exemption == "*" or (name != "" and f".{host}".endswith(f".{name}"))


def tls_context() -> ssl.SSLContext:
    """One for all clients, since loading the authorities is slow."""
    return _tls_context_for(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))


@cache
def _tls_context_for(_file: str | None, _folder: str | None) -> ssl.SSLContext:
    import httpx2

    return httpx2.create_ssl_context()


def exempt_loopback() -> None:
    """Add loopback to this process's `no_proxy`, for a library that makes its own clients.

    Only a service may call this: the SDK leaves its program's environment alone.
    """
    proxies = getproxies_environment()
    exempt = proxies.pop("no", "")
    if proxies and exempt != "*" and _LOOPBACK not in exempt:
        os.environ["no_proxy"] = f"{exempt},{_LOOPBACK}".removeprefix(",")
