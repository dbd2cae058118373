"""JSON that survives the trip: exact integers, key order, and every character."""

import gc
import hashlib
import json
import math
import re
from typing import Any, NoReturn

import msgspec
import pydantic_core

from handrail.errors import InvalidData

MAX_DEPTH = 64
# Python's own bound: converting digits takes quadratic time, so one number could stall a service.
MAX_INTEGER_DIGITS = 4300

_INTEGER_BOUND: int = 10**MAX_INTEGER_DIGITS
_SURROGATE = re.compile("[\ud800-\udfff]")


def loads(text: bytes | str, max_depth: int = MAX_DEPTH) -> Any:
    """Parse JSON, or raise `InvalidData` naming what is refused."""
    try:
        value = msgspec.json.decode(text)
    except (ValueError, RecursionError) as error:
        _explain(text, error, max_depth)
    if _brackets(text) > max_depth:
        _check_depth(value, max_depth)
    return value


def loads_trusted(text: bytes | str) -> Any:
    """Parse JSON that a Handrail service has checked already."""
    return msgspec.json.decode(text)


def dumps(value: Any) -> bytes:
    """Encode compactly a value that came from `loads` or `plain`."""
    return msgspec.json.encode(value)


def plain(value: Any, max_depth: int = MAX_DEPTH) -> Any:
    """Turn a caller's value (models, decimals and times included) into checked JSON data."""
    try:
        data = pydantic_core.to_jsonable_python(value, inf_nan_mode="constants")
    except UnicodeEncodeError:
        raise InvalidData("JSON text may not hold a lone surrogate") from None
    except ValueError as error:
        raise InvalidData(f"Not representable as JSON: {error}") from None
    try:  # Writing it out and reading it is several times quicker than walking it.
        loads(pydantic_core.to_json(data, inf_nan_mode="constants"), max_depth)
    except pydantic_core.PydanticSerializationError:
        _check(data, max_depth)
    return data


def same(left: Any, right: Any) -> bool:
    """Equality as JSON: key order is ignored, 1 is 1.0, and true is not 1."""
    return bool(left == right) and _canonical(left) == _canonical(right)


def digest(value: Any) -> str:
    """A SHA-256 in hex, equal for values that are the `same`."""
    return hashlib.sha256(_canonical(value)).hexdigest()


def _canonical(value: Any) -> bytes:
    return msgspec.json.encode(_whole_floats_as_integers(value), order="sorted")


def _whole_floats_as_integers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _whole_floats_as_integers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_whole_floats_as_integers(item) for item in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value


def _brackets(text: bytes | str) -> int:
    if isinstance(text, str):
        return text.count("[") + text.count("{")
    return text.count(b"[") + text.count(b"{")


def _too_deep(max_depth: int) -> InvalidData:
    return InvalidData(f"JSON is nested deeper than {max_depth} levels")


def _too_many_digits() -> InvalidData:
    return InvalidData(f"A JSON integer may have at most {MAX_INTEGER_DIGITS} digits")


def _check_depth(value: Any, max_depth: int) -> None:
    level = [value]
    for _ in range(max_depth):
        # What these lists and dicts hold, found many times faster than by a loop.
        if not (level := gc.get_referents(*level)):
            return
    if any(isinstance(item, dict | list) for item in level):
        raise _too_deep(max_depth)


def _check(value: Any, max_depth: int) -> None:
    level, depth = [value], 0
    while level:
        inner: list[Any] = []
        for item in level:
            if isinstance(item, str):
                if not item.isascii() and _SURROGATE.search(item):
                    raise InvalidData("JSON text may not hold a lone surrogate")
            elif item is None:
                continue
            elif isinstance(item, int):
                if abs(item) >= _INTEGER_BOUND:
                    raise _too_many_digits()
            elif isinstance(item, float):
                if math.isnan(item):
                    raise InvalidData("JSON may not hold NaN")
                if math.isinf(item):
                    raise InvalidData(
                        "JSON may not hold Infinity, or a number that overflows to it"
                    )
            elif depth == max_depth:
                raise _too_deep(max_depth)
            elif isinstance(item, dict):
                inner.append("".join(item))
                inner += item.values()
            else:
                inner += item
        level, depth = inner, depth + 1


def _explain(text: bytes | str, error: Exception, max_depth: int) -> NoReturn:
    """The fast parser says only "malformed"; the lenient one lets us name the cause."""
    try:
        value = json.loads(text if isinstance(text, str) else text.decode(errors="surrogatepass"))
    except RecursionError:
        raise _too_deep(max_depth) from None
    except (json.JSONDecodeError, UnicodeDecodeError) as cause:
        raise InvalidData(f"Invalid JSON: {cause}") from None
    except ValueError:
        raise _too_many_digits() from None
    _check(value, max_depth)
    raise InvalidData(f"Invalid JSON: {error}") from None
