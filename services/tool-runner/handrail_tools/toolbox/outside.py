"""What the tools of MCP servers and REST services share: their names, and the file's terms."""

import hashlib
import math
import re
from collections.abc import Collection
from difflib import get_close_matches
from functools import cached_property
from urllib.parse import urlsplit

import httpx2
import structlog

from handrail import jsontext
from handrail.errors import ConfigurationError
from handrail.loopback import is_loopback
from handrail.tools import BaseTool, OutcomeUnknown, ToolError
from handrail_service.configuration.file import ConfigFile
from handrail_service.configuration.tables.tools import Terms
from handrail_service.identity.agents import matches

MAX_PREFIX_LENGTH = 32
MAX_NAME_LENGTH = 64
SEPARATOR = "__"
# After one of these, no byte of the request has reached the other system.
NEVER_CONNECTED = (
    httpx2.ConnectError,
    httpx2.ConnectTimeout,
    httpx2.PoolTimeout,
    httpx2.ProxyError,
)
# With none of these, a check takes at most one step for each value and each part of the schema.
_MAY_BE_SLOW = re.compile(
    rb'"(\$\w*[rR]ef|pattern\w*|format|multipleOf|uniqueItems|unevaluated\w+|if|not|oneOf)":'
)

log = structlog.get_logger()


class OutsideTool(BaseTool):
    """Only the operator's word counts: what the other system says of a tool skips no review."""

    requires_auth = True

    def __init__(self, prefix: str, own_name: str, terms: Terms) -> None:
        self.own_name = own_name
        self.name = public_name(prefix, own_name)
        self.requires_review = not matches(own_name, terms.unreviewed)
        self.read_only = matches(own_name, terms.read_only)
        self.required_groups = terms.required_groups
        self.timeout = terms.timeout
        self.connection = terms.connection

    @cached_property
    def _work_per_byte(self) -> float:
        schema = jsontext.dumps(self.parameters)
        return math.inf if _MAY_BE_SLOW.search(schema) else max(32, len(schema) / 16)

    def _unanswered(self, cause: str) -> Exception:
        """What to raise for a call that was sent, and got no result."""
        return ToolError(cause) if self.read_only else OutcomeUnknown(cause)


def public_name(prefix: str, tool: str) -> str:
    """A name that every provider accepts. It depends on no other tool, so it never changes."""
    name = f"{prefix}{SEPARATOR}{tool}"
    legal = re.sub(r"[^a-zA-Z0-9_-]", "_", name)
    if legal == name and len(name) <= MAX_NAME_LENGTH:
        return name
    suffix = "_" + short_hash(tool)
    return legal[: MAX_NAME_LENGTH - len(suffix)] + suffix


def as_prefix(name: str) -> str:
    # With no `__` inside and no `_` last, two systems' tools can never share a name.
    legal = re.sub(r"[^a-zA-Z0-9-]+", "_", name).strip("_")
    if 0 < len(legal) <= MAX_PREFIX_LENGTH:
        return legal
    return f"{legal[: MAX_PREFIX_LENGTH - 9].rstrip('_') or 'mcp'}_{short_hash(name)}"


def check_prefix(name: str, place: str) -> None:
    if name != as_prefix(name):
        rule = "a name is up to 32 letters, digits and hyphens, with single `_` between"
        raise ConfigurationError(f"{place}: {rule}")


def check_connection(terms: Terms, url: str | None, config: ConfigFile, place: str) -> None:
    if terms.connection is None:
        return
    if terms.connection not in config.sections.get("connection", {}):
        fault = f"there is no table [connection.{terms.connection}]"
    elif url is None:
        fault = "`connection` goes with `url`"
    elif urlsplit(url).scheme != "https" and not is_loopback(url):
        fault = "users' tokens go only to an https:// address, or to loopback"
    elif "@" in urlsplit(url).netloc or "authorization" in map(str.lower, terms.headers):
        fault = "`connection` sets the Authorization header, so give no other credentials for it"
    else:
        return
    raise ConfigurationError(f"{place}: {fault}")


def offered_among(names: Collection[str], prefix: str, terms: Terms) -> set[str]:
    for glob in terms.only:
        if glob != "*" and not any(matches(name, [glob]) for name in names):
            log.warning("glob_matches_no_tool", source=prefix, key="only", glob=glob)
    allowed = {name for name in names if all(matches(name, globs) for globs in terms.allow_lists())}
    return allowed.difference(*(_hidden_by(glob, names, prefix) for glob in terms.deny_list()))


def fault_in_hide(names: Collection[str], prefix: str, hide: list[str]) -> str | None:
    """A glob that matches nothing may be misspelt, and then leaves on offer what it should hide."""
    for glob in hide:
        if names and not _hidden_by(glob, names, prefix):
            hint = "".join(f". Did you mean {n}?" for n in get_close_matches(glob, names, n=1))
            return f"{glob!r} in `hide` matches no tool, so correct it or remove it{hint}"
    return None


def _hidden_by(glob: str, names: Collection[str], prefix: str) -> set[str]:
    """It also takes a name as it is listed, or copying one would leave its tool on offer."""
    found = {name for name in names if matches(name, [glob])}
    if glob.startswith(prefix + SEPARATOR):
        found |= {name for name in names if matches(public_name(prefix, name), [glob])}
    return found


def short_hash(name: str) -> str:
    return hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()[:8]
