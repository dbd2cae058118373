"""Keeping users' tokens out of whatever a tool says.

A tool may keep a token and show it in another call, so the latest are remembered too.
"""

from base64 import b64encode, urlsafe_b64encode
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, TypeVar
from urllib.parse import quote

from handrail import jsontext

REDACTED = "[redacted]"
MAX_REMEMBERED = 512
# A piece of base64 that is any shorter turns up by chance.
_TELLING_LENGTH = 16

T = TypeVar("T")

_in_use: Counter[str] = Counter()
_latest: dict[str, None] = {}


@contextmanager
def concealing(token: str | None) -> Iterator[None]:
    if not token:
        yield
        return
    spellings = _spellings_of(token)
    _in_use.update(spellings)
    try:
        yield
    finally:
        for spelling in spellings:
            _latest.pop(spelling, None)
            _latest[spelling] = None
            if len(_latest) > MAX_REMEMBERED:
                del _latest[next(iter(_latest))]
            _in_use[spelling] -= 1
            if not _in_use[spelling]:
                del _in_use[spelling]


def remember(token: str) -> None:
    """For a token that is used outside any call."""
    with concealing(token):
        pass


def concealed(value: T) -> T:
    """Text or JSON data, with no token in it."""
    if not (_in_use or _latest):
        return value
    # Another thread may change either meanwhile, but not during one of these copies.
    tokens = {*list(_in_use), *list(_latest)}
    if isinstance(value, str):
        found = [token for token in tokens if token in value]
    else:
        text = jsontext.dumps(value)
        found = [token for token in tokens if _as_json(token) in text]
    return without(sorted(found, key=len, reverse=True), value) if found else value


def _spellings_of(token: str) -> set[str]:
    spellings = {token, quote(token), quote(token, safe=""), token.replace("/", r"\/")}
    # Basic and XOAUTH2 put it in base64, after a user's name of any length.
    for start in range(3) if len(token) >= _TELLING_LENGTH else ():
        rest = token.encode()[start:]
        whole = rest[: len(rest) // 3 * 3]
        spellings |= {b64encode(whole).decode(), urlsafe_b64encode(whole).decode()}
    return spellings


@lru_cache(maxsize=4 * MAX_REMEMBERED)
def _as_json(token: str) -> bytes:
    return jsontext.dumps(token)[1:-1]


def without(tokens: Collection[str], value: Any) -> Any:
    if isinstance(value, dict):
        return {without(tokens, key): without(tokens, item) for key, item in value.items()}
    if isinstance(value, list):
        return [without(tokens, item) for item in value]
    if isinstance(value, str):
        for token in tokens:
            value = value.replace(token, REDACTED)
    return value
