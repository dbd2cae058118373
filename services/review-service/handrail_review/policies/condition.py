"""A `when`, or any other expression in CEL over a request."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from typing import Any

from handrail_service.cel.evaluation import CannotEvaluate as CannotEvaluate
from handrail_service.cel.evaluation import Evaluation
from handrail_service.cel.functions import FUNCTIONS
from handrail_service.cel.program import build
from handrail_service.cel.reads import Read, reads_of
from handrail_service.cel.tree import Node
from handrail_service.cel.values import TYPES, read_whole
from handrail_service.cel.variables import Variables

# Each part of an expression may read the whole request once. These are for loops inside loops.
SPARE_STEPS = 1_000_000

Limits = Mapping[str, Decimal]
"""By the name of their totals."""

_AS_GIVEN = ("data", "user_id", "graph_id", "node_id", "agent", "facts", "totals")
# Read only by name, so that a name that the file does not declare can be refused.
_FLAGS = ("over", "marks")
VARIABLES = (*_AS_GIVEN, *_FLAGS)


@dataclass(frozen=True)
class Subject:
    """What an expression is asked about."""

    data: Any
    user_id: str
    graph_id: str
    node_id: str
    edit_schema: dict[str, Any] | None = None
    agent: str = ""
    facts: dict[str, Any] | None = None
    totals: Mapping[str, Decimal | None] = field(default_factory=dict)
    marks: frozenset[str] = frozenset()

    def with_totals(self, totals: Mapping[str, Decimal | None]) -> "Subject":
        return self if totals == self.totals else replace(self, totals=totals)

    @cached_property
    def variables(self) -> Variables:
        return Variables({name: getattr(self, name) for name in _AS_GIVEN}, self.edit_schema)


class Expression:
    def __init__(self, source: str) -> None:
        """Raise `ValueError`, saying why, for an expression that could never be evaluated."""
        from handrail_service.cel.parser import parse  # Many files have no condition.

        tree = parse(source)
        _check_names(tree)
        self.source = source
        self._program = build(tree)
        self._size = tree.size
        self.loop_depth = _loop_depth(tree)
        reads = reads_of(tree)
        _check_flags(reads)
        self.names_facts = any(read.path == ("facts",) for read in reads)
        self.limits_named = _fields_of("over", reads)
        self.totals_named = _fields_of("totals", reads) | self.limits_named
        self.marks_named = _fields_of("marks", reads)

    def value(self, subject: Subject, limits: Limits | None = None) -> Any:
        """A number is an `int` if it is whole, or else a `Fraction`. Raises `CannotEvaluate`."""
        # Checked first, since `||` and `has` would pass over what is not known.
        if self.names_facts and subject.facts is None:
            raise CannotEvaluate("there are no facts")
        for name in self.totals_named:
            if subject.totals.get(name) is None:
                raise CannotEvaluate(f"the total {name} is unknown for this request")
        variables = subject.variables
        values = variables.values | {
            "over": {name: _is_over(subject, limits or {}, name) for name in self.limits_named},
            "marks": {name: name in subject.marks for name in self.marks_named},
        }
        evaluation = Evaluation(values, SPARE_STEPS + self._size * variables.size)
        try:
            return read_whole(evaluation, self._program(evaluation))
        except RecursionError:
            raise CannotEvaluate("it is nested too deeply") from None
        except UnicodeEncodeError:
            raise CannotEvaluate("a string holds a lone surrogate") from None


class Condition(Expression):
    def holds(self, subject: Subject, limits: Limits | None = None) -> bool:
        """Raises `CannotEvaluate`; the caller chooses the safe side."""
        value = self.value(subject, limits)
        if not isinstance(value, bool):
            raise CannotEvaluate("its value is not true or false")
        return value


def _is_over(subject: Subject, limits: Limits, name: str) -> bool:
    total = subject.totals[name]
    if total is None or name not in limits:
        raise CannotEvaluate(f"the total {name} has no limit")
    return total > limits[name]


def _fields_of(variable: str, reads: list[Read]) -> set[str]:
    steps = (read.path[1:2] for read in reads if read.path[0] == variable)
    return {step[0] for step in steps if step and isinstance(step[0], str)}


def _check_flags(reads: list[Read]) -> None:
    for flag in _FLAGS:
        uses = [read for read in reads if read.path[0] == flag]
        by_name = [
            read
            for read in uses
            if len(read.path) == 2 and isinstance(read.path[1], str) and read.how == "value"
        ]
        # `over.x` is two reads: of `over`, and of `over.x`. Any other use upsets that count.
        if len(uses) != 2 * len(by_name):
            raise ValueError(f"can use {flag} only as {flag}.NAME, which is true or false")


def _loop_depth(node: Node) -> int:
    depths = [_loop_depth(part) for part in node.parts]
    # The first part is the collection, which is evaluated outside the loop.
    if node.kind == "loop":
        depths[1:] = [depth + 1 for depth in depths[1:]]
    return max(depths, default=0)


def _check_names(tree: Node) -> None:
    known = {*VARIABLES, *TYPES, *(node.value[1] for node in tree.walk() if node.kind == "loop")}
    for node in tree.walk():
        if node.kind == "name" and node.value not in known:
            raise ValueError(f"uses {node.value!r}; the variables are {', '.join(VARIABLES)}")
        if node.kind == "call" and node.value not in FUNCTIONS:
            raise ValueError(f"calls the unknown function {node.value!r}")
