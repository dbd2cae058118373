"""What can be proved of a condition without a request. Where in doubt, nothing is claimed.

A condition is taken apart into cases, one of which must hold for it to be true. A case compares
terms, such as `data.amount`, with constants. A term is then tried at each value that could matter.
"""

import operator
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, pairwise, product
from math import prod
from typing import Any

from handrail_service.cel.evaluation import CannotEvaluate, Evaluation
from handrail_service.cel.functions import FUNCTIONS
from handrail_service.cel.program import build
from handrail_service.cel.reads import reads_of
from handrail_service.cel.tree import Node
from handrail_service.cel.values import NUMBERS, read_whole

MAX_CASES = 64
STEPS_FOR_A_CONSTANT = 10_000

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_NEGATED = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "in": "not in", "not in": "in"}
_SCALARS = (*NUMBERS, str, bool, type(None))
_ANY_OTHER = object()

Value = tuple[bool, Any]
"""Whether the value is a bool, and then the value. Without the flag, Python takes `True` for 1."""
CanBe = Callable[[Node, Any], bool]
"""Whether a term can have a value."""


@dataclass(frozen=True, slots=True)
class _Test:
    term: Node
    key: Hashable
    sign: str
    values: frozenset[Value]

    def passes(self, value: Value) -> bool:
        if self.sign not in _ORDERINGS:
            return (value in self.values) == (self.sign == "in")
        ((_, bound),) = self.values
        return type(value[1]) in NUMBERS and bool(_ORDERINGS[self.sign](value[1], bound))


_Case = list[_Test]


class Claim:
    """That a condition is true."""

    def __init__(self, tree: Node, can_be: CanBe = lambda term, value: True) -> None:
        self._cases = _cases_of(tree, True)
        self._possible = [
            terms
            for terms in (_terms_in(case, can_be) for case in self._cases)
            if all(term.values for term in terms.values())
        ]

    @property
    def is_impossible(self) -> bool:
        return not self._possible

    def implies(self, other: "Claim") -> bool:
        return all(
            any(
                all(test.key in terms and terms[test.key].passes(test) for test in case)
                for case in other._cases
            )
            for terms in self._possible
        )


class _Term:
    """The values that a term may have in one case."""

    def __init__(self, tests: list[_Test], can_be: CanBe) -> None:
        self._tests = tests
        self._can_be = can_be
        self.values = list(self._left_of(_samples(tests)))

    def passes(self, test: _Test) -> bool:
        """Whether `test` passes for every value that the term may have.

        The cheap check comes first.
        """
        return all(map(test.passes, self.values)) and all(
            map(test.passes, self._left_of(_samples([*self._tests, test])))
        )

    def _left_of(self, samples: Iterable[Value]) -> Iterator[Value]:
        for value in samples:
            if all(test.passes(value) for test in self._tests) and (
                value[1] is _ANY_OTHER or self._can_be(self._tests[0].term, value[1])
            ):
                yield value


def _terms_in(case: _Case, can_be: CanBe) -> dict[Hashable, _Term]:
    tests: dict[Hashable, list[_Test]] = {}
    for test in case:
        tests.setdefault(test.key, []).append(test)
    return {key: _Term(each, can_be) for key, each in tests.items()}


def _samples(tests: list[_Test]) -> set[Value]:
    """One value from each set of values that these tests cannot tell apart."""
    named = {value for test in tests for value in test.values}
    bounds = sorted({0, *(value for _, value in named if type(value) in NUMBERS)})
    between = (Fraction(low + high, 2) for low, high in pairwise(bounds))
    others = (_ANY_OTHER, bounds[0] - 1, *bounds, *between, bounds[-1] + 1)
    return named | {(False, value) for value in others}


def _cases_of(node: Node, truth: bool) -> list[_Case]:
    """The ways in which `node` can have the value `truth`."""
    if type(constant := _constant(node)) is bool:
        return [[]] if constant is truth else []
    if node.kind == "not":
        return _cases_of(node.parts[0], not truth)
    if node.kind in ("and", "or"):
        parts = [_cases_of(part, truth) for part in node.parts]
        if (node.kind == "or") is truth:
            if sum(map(len, parts)) <= MAX_CASES:
                return list(chain(*parts))
        elif prod(map(len, parts)) <= MAX_CASES:
            return [list(chain(*cases)) for cases in product(*parts)]
    if comparison := _comparison(node):
        term, sign, values = comparison
        return [[_test(term, sign if truth else _NEGATED[sign], values)]]
    return [[_test(node, "in", [truth])]]


def _comparison(node: Node) -> tuple[Node, str, list[Any]] | None:
    """A term, a sign, and the constants that it is compared with."""
    if node.kind != "operators":
        return None
    (*signs, sign), (*parts, right) = node.value, node.parts
    left = Node("operators", tuple(signs), tuple(parts)) if signs else parts[0]
    if sign in _MIRRORED and _constant(right) is _ANY_OTHER:
        left, sign, right = right, _MIRRORED[sign], left
    value = _constant(right)
    if sign in _ORDERINGS and type(value) in NUMBERS:
        return left, sign, [value]
    if sign in ("==", "!=") and type(value) in _SCALARS:
        return left, "in" if sign == "==" else "not in", [value]
    if sign == "in" and type(value) is list and all(type(each) in _SCALARS for each in value):
        return left, "in", value
    return None


def _test(term: Node, sign: str, values: list[Any]) -> _Test:
    spelling = repr([(each.kind, each.value, len(each.parts)) for each in term.walk()])
    return _Test(term, spelling, sign, frozenset((type(v) is bool, v) for v in values))


def _constant(node: Node) -> Any:
    """Its value, if it reads nothing of the request; or else `_ANY_OTHER`."""
    calls = {each.value for each in node.walk() if each.kind == "call"}
    if calls <= FUNCTIONS and not reads_of(node):
        with suppress(CannotEvaluate, RecursionError, UnicodeEncodeError):
            evaluation = Evaluation({}, STEPS_FOR_A_CONSTANT)
            return read_whole(evaluation, build(node)(evaluation))
    return _ANY_OTHER
