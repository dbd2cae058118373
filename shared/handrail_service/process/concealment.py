"""Keeping users' tokens out of whatever a tool says.

A tool may keep a token and show it in another call, so the latest are remembered too.
"""

from collections import Counter, deque
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, TypeVar
from urllib.parse import quote

from handrail import jsontext

REDACTED = "[redacted]"
MAX_REMEMBERED = 256

T = TypeVar("T")

_in_use: Counter[str] = Counter()
_latest: deque[str] = deque(maxlen=MAX_REMEMBERED)


@contextmanager
def concealing(token: str | None) -> Iterator[None]:
    if not token:
        yield
        return
    spellings = {token, quote(token), quote(token, safe=""), token.replace("/", r"\/")}
    _in_use.update(spellings)
    try:
        yield
    finally:
        for spelling in spellings:
            if spelling not in _latest:
                _latest.append(spelling)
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
