"""The functions, by the types that they take. A method's target is its first argument."""

import string
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import re2

from handrail_service.cel import numbers, times, values
from handrail_service.cel.evaluation import CannotEvaluate, Evaluation
from handrail_service.cel.times import SECOND, Duration, Timestamp

Overloads = dict[tuple[type, ...], Callable[..., Any]]

# RE2 may work for some milliseconds before it gives a pattern up as too large.
_STEPS_OF_A_BAD_PATTERN = 100_000
_SKIP_THEIR_TARGET = ("size", "startsWith", "endsWith")
_BOOLS = dict.fromkeys(["1", "t", "true", "TRUE", "True"], True)
_BOOLS |= dict.fromkeys(["0", "f", "false", "FALSE", "False"], False)
_LOWER_ASCII = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
# Unicode's, as CEL specifies. Python's own has four control characters more.
_WHITE_SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000"
_WHITE_SPACE += "".join(map(chr, range(0x2000, 0x200B)))
_PATTERN_OPTIONS = re2.Options()
_PATTERN_OPTIONS.log_errors = False
_PATTERN_OPTIONS.never_capture = True


def call(evaluation: Evaluation, name: str, arguments: list[Any]) -> Any:
    evaluation.weigh(*arguments)
    kinds = tuple(map(type, arguments))
    if name in _OF_ANY_VALUE and len(arguments) == 1:
        return _OF_ANY_VALUE[name](*arguments)
    if name == "matches" and kinds == (str, str):
        return _matches(evaluation, *arguments)
    if not (function := _OVERLOADS.get(name, {}).get(kinds)):
        raise values.wrong_types(name, *arguments)
    for argument in arguments[1:] if name in _SKIP_THEIR_TARGET else arguments:
        if type(argument) in (str, bytes):
            evaluation.scan(argument)
    return function(*arguments)


def _matches(evaluation: Evaluation, text: str, pattern: str) -> bool:
    if pattern not in evaluation.patterns:
        try:
            compiled = re2.compile(pattern.encode(), _PATTERN_OPTIONS)
        except re2.error:
            evaluation.spend(_STEPS_OF_A_BAD_PATTERN)
            raise CannotEvaluate(f"{pattern[:50]!r} is not a pattern that RE2 reads") from None
        evaluation.spend(compiled.programsize)
        evaluation.patterns[pattern] = compiled
    evaluation.scan(text)
    return evaluation.patterns[pattern].search(text.encode()) is not None


def _same(value: Any) -> Any:
    return value


def _bool(text: str) -> bool:
    if text not in _BOOLS:
        raise CannotEvaluate("a string is not true or false")
    return _BOOLS[text]


def _decoded(encoded: bytes) -> str:
    try:
        return encoded.decode()
    except UnicodeDecodeError:
        raise CannotEvaluate("some bytes are not UTF-8") from None


def _of_a_number(function: Callable[[numbers.Number], Any]) -> Overloads:
    return {(int,): function, (Fraction,): function}


def _to_whole(unsigned: bool) -> Overloads:
    return _of_a_number(lambda number: numbers.whole(number, unsigned)) | {
        (str,): lambda text: numbers.whole(numbers.from_text(text, only_whole=True), unsigned)
    }


def _getter(name: str) -> Overloads:
    def of_timestamp(timestamp: Timestamp, zone: str | None = None) -> int:
        return times.TIMESTAMP_GETTERS[name](timestamp.local(zone))

    overloads: Overloads = {(Timestamp,): of_timestamp, (Timestamp, str): of_timestamp}
    if name in times.DURATION_GETTERS:
        overloads[Duration,] = times.DURATION_GETTERS[name]
    return overloads


_OF_ANY_VALUE: dict[str, Callable[[Any], Any]] = {"type": values.type_of, "dyn": _same}
_OVERLOADS: dict[str, Overloads] = {
    "size": {(str,): len, (bytes,): len, (list,): len, (dict,): len},
    "contains": {(str, str): str.__contains__},
    "startsWith": {(str, str): str.startswith},
    "endsWith": {(str, str): str.endswith},
    "lowerAscii": {(str,): lambda text: text.translate(_LOWER_ASCII)},
    "trim": {(str,): lambda text: text.strip(_WHITE_SPACE)},
    "int": _to_whole(unsigned=False) | {(Timestamp,): lambda at: at.nanoseconds // SECOND},
    "uint": _to_whole(unsigned=True),
    "double": _of_a_number(_same) | {(str,): numbers.from_text},
    "bool": {(bool,): _same, (str,): _bool},
    "bytes": {(bytes,): _same, (str,): str.encode},
    "string": {
        **_of_a_number(numbers.to_text),
        (str,): _same,
        (bytes,): _decoded,
        (bool,): lambda value: str(value).lower(),
        (Timestamp,): str,
        (Duration,): str,
    },
    "timestamp": {
        (Timestamp,): _same,
        (str,): Timestamp.parse,
        (int,): lambda seconds: Timestamp(seconds * SECOND),
    },
    "duration": {(Duration,): _same, (str,): Duration.parse},
    **{name: _getter(name) for name in times.TIMESTAMP_GETTERS},
}
FUNCTIONS = frozenset([*_OVERLOADS, *_OF_ANY_VALUE, "matches"])
