"""From an address, as a host prints it, to a connection to the primary.

asyncpg reads most of libpq's options, and sends the others to PostgreSQL as settings, which
refuses one that it does not know by its name.
"""

import os
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import parse_qsl, urlencode

import asyncpg

from handrail.errors import Unavailable

CONNECT_TIMEOUT = 5.0
STATEMENT_TIMEOUT = 30.0
READ_ONLY = "it is a read-only standby, or is set to refuse writes"

_WEAKEST_FIRST = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")
_MODES = {mode: mode for mode in _WEAKEST_FIRST} | {
    "verify_ca": "verify-ca",
    "verify_full": "verify-full",
    "no-verify": "require",
}
_VERIFIED = "verify-full"
# The `sslmode` that each value of an option needs at least.
_NEEDS: dict[str, Mapping[str, str | None]] = {
    "sslmode": _MODES,
    "ssl": _MODES | {"true": "require", "1": "require", "false": "disable", "0": "disable"},
    "requiressl": {"1": "require", "0": None},
    "sslaccept": {"strict": _VERIFIED, "accept_invalid_certs": None},
    # asyncpg cannot bind a channel. A verified certificate keeps out the same impostor.
    "channel_binding": {"require": _VERIFIED, "prefer": None, "disable": None},
    "gssencmode": {"prefer": None, "disable": None},
    "sslcertmode": {"allow": None},
    "sslsni": {"1": None},
}
# The server would refuse these too, but only after we had signed in without their protection.
_UNSUPPORTED = ("require_auth", "requirepeer", "sslcrldir", "hostaddr")
_FOR_OTHER_CLIENTS = (
    *("keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count"),
    *("fallback_application_name", "load_balance_hosts", "sslcompression", "uselibpqcompat"),
    *("pgbouncer", "supa", "schema", "connection_limit", "pool_timeout", "socket_timeout"),
    *("statement_cache_size", "prepared_statement_cache_size"),
)
_FILES = ("sslrootcert", "sslcert", "sslkey", "sslcrl")


async def connect(
    url: str, command_timeout: float = STATEMENT_TIMEOUT, keeps_statements: bool = False
) -> Any:
    """A bare asyncpg connection. Only a direct one may keep its statements prepared."""
    unprepared = {} if keeps_statements else {"statement_cache_size": 0}
    with _refusals_explained():
        arguments = driver_arguments(url) | unprepared
        return await asyncpg.connect(**arguments, command_timeout=command_timeout)


def driver_arguments(url: str) -> dict[str, Any]:
    """What `asyncpg.connect` takes. Raises `ValueError`, naming an option that we cannot keep."""
    address, _, query = url.replace("postgresql+asyncpg://", "postgresql://", 1).partition("?")
    given = {name.lower(): value for name, value in parse_qsl(query, strict_parsing=True)}
    options = {name: value for name, value in given.items() if name not in _FOR_OTHER_CLIENTS}
    for name in options.keys() & _UNSUPPORTED:
        raise ValueError(f"the option {name} is not supported")
    _settle_tls(options)
    for name in options.keys() & _FILES:
        if not os.access(options[name], os.R_OK):
            raise ValueError(f"{name} names {options[name]}, which cannot be read")
    timeout = options.pop("connect_timeout", "0")
    if not timeout.isdecimal():
        raise ValueError("connect_timeout must be a whole number of seconds")
    # A standby takes no writes, and may not know yet of a stop or of a revoked key.
    if options.get("target_session_attrs") != "read-write":
        options["target_session_attrs"] = "primary"
    options.setdefault("application_name", "handrail")
    return {"dsn": f"{address}?{urlencode(options)}", "timeout": int(timeout) or CONNECT_TIMEOUT}


def _settle_tls(options: dict[str, str]) -> None:
    """Replace every way of asking for TLS with the strongest `sslmode` among them."""
    needs = {}
    for name in options.keys() & _NEEDS:
        if (value := options.pop(name).lower()) not in _NEEDS[name]:
            raise ValueError(f"{name} must be one of: {', '.join(_NEEDS[name])}")
        if mode := _NEEDS[name][value]:
            needs[name] = mode
    if options.get("sslrootcert") == "system":
        needs["sslrootcert"] = _VERIFIED
    if not needs:
        return
    strongest = max(needs, key=lambda name: _WEAKEST_FIRST.index(needs[name]))
    options["sslmode"] = needs[strongest]
    if needs[strongest] != "disable" and "disable" in needs.values():
        raise ValueError(f"{strongest} asks for TLS, and another option turns it off")
    # `sslmode` alone leaves asyncpg to look for the authority where libpq does.
    is_implied = needs[strongest] == _VERIFIED and needs.keys() != {"sslmode"}
    authority = options.get("sslrootcert") or os.environ.get("PGSSLROOTCERT")
    if authority == "system" or (is_implied and not authority):
        if not (bundle := ssl.get_default_verify_paths().cafile):
            raise ValueError(f"{strongest} needs the system's authorities; set SSL_CERT_FILE")
        options |= {"sslrootcert": bundle, "sslmode": _VERIFIED}


@contextmanager
def _refusals_explained() -> Iterator[None]:
    try:
        yield
    except ssl.SSLCertVerificationError as error:
        advice = (
            "sslmode, sslrootcert or channel_binding asks for this check; "
            "give the server's authority as sslrootcert=/path/ca.pem"
        )
        raise Unavailable("PostgreSQL", f"{error}. In its address, {advice}") from None
    except asyncpg.TargetServerAttributeNotMatched:
        raise Unavailable("PostgreSQL", READ_ONLY) from None
    except (ValueError, asyncpg.UndefinedObjectError, asyncpg.CantChangeRuntimeParamError) as error:
        raise Unavailable("PostgreSQL", f"HANDRAIL_DATABASE_URL is not usable: {error}") from None


async def is_direct(driver: Any) -> bool:
    """A pooler gives its client a process id of its own invention."""
    same = f"SELECT WHERE pg_backend_pid() = {driver.get_server_pid():d}"
    return bool(await driver.execute(same) == "SELECT 1")
