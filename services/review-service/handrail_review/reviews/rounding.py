"""Noticing an edit that nobody made: JavaScript rounds an integer past 2**53 as it parses it."""

from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

_EXACT_AS_DOUBLE = 2**53
_LARGEST_DOUBLE = 2**1023


def rounded_integer(before: Any, after: Any) -> str | None:
    """Name an integer that has given way to its nearest double, wherever that now stands."""
    was = {path: number for path, number in _large_numbers(before, ()) if type(number) is int}
    if not was:
        return None
    now = Counter(number for _, number in _large_numbers(after, ()))
    gained = now - Counter(number for _, number in _large_numbers(before, ()))
    lost = Counter[float](was.values()) - now
    if any(number not in lost and number not in _as_double(number) for number in was.values()):
        # The client kept another integer that a double would round, so this change is deliberate.
        return None
    for path, number in was.items():
        if number in lost and not _as_double(number).isdisjoint(gained):
            return f"{'.'.join(map(str, path)) or 'the payload'} was {number}"
    return None


def _as_double(number: float) -> set[float]:
    """JavaScript prints the shortest digits that give the double; others print it exactly."""
    return {float(number), int(Decimal(repr(float(number))))}


def _large_numbers(value: Any, path: tuple[Any, ...]) -> Iterator[tuple[tuple[Any, ...], float]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _large_numbers(item, (*path, key))
    elif isinstance(value, int | float) and _EXACT_AS_DOUBLE <= abs(value) <= _LARGEST_DOUBLE:
        yield path, value
