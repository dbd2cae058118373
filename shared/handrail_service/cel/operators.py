"""The operators that stand between two values."""

import operator
from collections.abc import Callable
from typing import Any

from handrail_service.cel import numbers
from handrail_service.cel.evaluation import CannotEvaluate, Evaluation
from handrail_service.cel.times import Duration, Timestamp
from handrail_service.cel.values import NUMBERS, key_for, read, wrong_types

Operator = Callable[[Evaluation, Any, Any], Any]

MAX_JOINED_LENGTH = 2**24
# A list this long is indexed, so that `in` inside a loop does not search it for each item.
_WORTH_AN_INDEX = 16
_TEXTS = (str, bytes)
_ORDERED = (*_TEXTS, bool, Timestamp, Duration)
_TIME_RESULTS: dict[tuple[type, str, type], Callable[[int], Any]] = {
    (Timestamp, "+", Duration): Timestamp,
    (Duration, "+", Timestamp): Timestamp,
    (Duration, "+", Duration): Duration,
    (Timestamp, "-", Duration): Timestamp,
    (Timestamp, "-", Timestamp): Duration,
    (Duration, "-", Duration): Duration,
}


def _equal(evaluation: Evaluation, left: Any, right: Any) -> bool:
    kind = type(left)
    if kind is not type(right):
        return False
    if kind is list:
        return len(left) == len(right) and all(
            _equal_items(evaluation, *pair) for pair in zip(left, right, strict=True)
        )
    if kind is dict:
        return len(left) == len(right) and all(
            key in right and _equal_items(evaluation, item, right[key])
            for key, item in left.items()
        )
    if kind in _TEXTS and len(left) == len(right):
        evaluation.scan(left)
    return bool(left == right)


def _equal_items(evaluation: Evaluation, left: Any, right: Any) -> bool:
    evaluation.spend(1)
    left, right = read(left), read(right)
    evaluation.weigh(left, right)
    return _equal(evaluation, left, right)


def _is_in(evaluation: Evaluation, value: Any, collection: Any) -> bool:
    if type(collection) is dict:
        return key_for(value) in collection
    if type(collection) is not list:
        raise wrong_types("in", value, collection)
    if len(collection) >= _WORTH_AN_INDEX and type(value) in (str, *NUMBERS):
        return str(value) in _index(evaluation, collection, type(value) is str)
    return any(_equal_items(evaluation, value, item) for item in collection)


def _index(evaluation: Evaluation, items: list[Any], of_strings: bool) -> set[str]:
    """The list's strings, or its numbers.

    Numbers are kept as text, since chosen ones can share a hash.
    """
    key = id(items), of_strings
    if key not in evaluation.indexes:
        evaluation.spend(len(items))
        kinds = (str,) if of_strings else NUMBERS
        evaluation.indexes[key] = items, {str(v) for v in map(read, items) if type(v) in kinds}
    return evaluation.indexes[key][1]


def _ordering(sign: str, compare: Callable[[Any, Any], bool]) -> Operator:
    def apply(evaluation: Evaluation, left: Any, right: Any) -> bool:
        kind = type(left)
        if kind in NUMBERS and type(right) in NUMBERS:
            return compare(left, right)
        if kind is not type(right) or kind not in _ORDERED:
            raise wrong_types(sign, left, right)
        if kind in _TEXTS:
            evaluation.scan(min(left, right, key=len))
        return compare(left, right)

    return apply


def _arithmetic(sign: str, work_out: Callable[[Any, Any], Any]) -> Operator:
    def apply(evaluation: Evaluation, left: Any, right: Any) -> Any:
        kind = type(left)
        if kind in NUMBERS and type(right) in NUMBERS:
            return numbers.bounded(work_out(left, right))
        if sign == "+" and kind is type(right) and kind in (list, *_TEXTS):
            return _joined(evaluation, left, right)
        if result := _TIME_RESULTS.get((kind, sign, type(right))):
            return result(work_out(left.nanoseconds, right.nanoseconds))
        raise wrong_types(sign, left, right)

    return apply


def _joined(evaluation: Evaluation, left: Any, right: Any) -> Any:
    if len(left) + len(right) > MAX_JOINED_LENGTH:
        raise CannotEvaluate("a result is too long")
    for side in (left, right):
        if type(side) is list:
            evaluation.spend(len(side))
        else:
            evaluation.scan(side)
    return left + right


def negate(value: Any) -> Any:
    if type(value) is Duration:
        return Duration(-value.nanoseconds)
    if type(value) not in NUMBERS:
        raise wrong_types("-", value)
    return -value


OPERATORS: dict[str, Operator] = {
    "==": _equal,
    "!=": lambda evaluation, left, right: not _equal(evaluation, left, right),
    "in": _is_in,
    "<": _ordering("<", operator.lt),
    "<=": _ordering("<=", operator.le),
    ">": _ordering(">", operator.gt),
    ">=": _ordering(">=", operator.ge),
    "+": _arithmetic("+", operator.add),
    "-": _arithmetic("-", operator.sub),
    "*": _arithmetic("*", operator.mul),
    "/": _arithmetic("/", numbers.divide),
    "%": _arithmetic("%", numbers.remainder),
}
