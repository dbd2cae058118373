"""A `[[total]]` at work: what a request adds to it, and under which key.

A request that adds no number is *uncounted*, and its approval adds 1 to a count of such approvals.
Each account has such a count, and its sum is *unknown* while that is above 0. A total has one more,
of those that put no account in doubt.
"""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import MAX_PREC, Context, Decimal
from fractions import Fraction
from functools import cached_property, reduce
from typing import Annotated, Any, NamedTuple
from zoneinfo import ZoneInfo

from pydantic import AfterValidator

from handrail import decimals, jsontext
from handrail_review.policies.condition import CannotEvaluate, Expression, Subject
from handrail_review.policies.spans import Calendar, Span, Window
from handrail_service.cel.numbers import from_text, to_text
from handrail_service.configuration.tables.policies import TotalTable

# An amount with more places, such as a third, is rounded up, so that a total is never too low.
PLACES = 18
# Never rounds. If it did, giving back a huge amount would take a small one with it.
_EXACT = Context(prec=MAX_PREC)
LONGEST_PER_SHOWN = 200
EVERYONE = jsontext.digest([])
"""The key of the one account of a total that has no `per`."""
UNCOUNTED = " unknown"
"""Ends the key of a count of uncounted approvals. Alone, it is the key of those with no account."""

TotalValues = Mapping[str, Decimal | None]
"""By name. None is unknown, and conditions on it fail closed."""


class Account(NamedTuple):
    """One running sum: a total, for one value of its `per`."""

    total: str
    key: str

    @property
    def of_numbers(self) -> "Account":
        return Account(self.total, self.key.removesuffix(UNCOUNTED))

    @property
    def of_uncounted(self) -> "Account":
        """Counts the approvals that belong in this account, but whose amount was no number."""
        return Account(self.total, self.of_numbers.key + UNCOUNTED)


@dataclass(frozen=True, slots=True)
class Amount:
    total: str
    key: str
    amount: Decimal
    is_given_back: bool = False
    per: list[str] | None = field(default=None, compare=False)
    """The values that `key` is the digest of. Their account keeps them, and no review does."""

    @property
    def account(self) -> Account:
        return Account(self.total, self.key)

    @property
    def is_counted(self) -> bool:
        return not self.key.endswith(UNCOUNTED)

    @property
    def has_account(self) -> bool:
        return self.key != UNCOUNTED

    @property
    def makes_unknown(self) -> bool:
        """Whether nobody knows its account's sum, once it is approved."""
        return self.has_account and not self.is_counted


def counted(amounts: Iterable[Amount]) -> tuple[Amount, ...]:
    return tuple(each for each in amounts if each.is_counted)


def in_no_account(total: str) -> Amount:
    return Amount(total, UNCOUNTED, Decimal(1))


class Move(NamedTuple):
    """What a change adds to an account."""

    account: Account
    waiting: Decimal
    approved: Decimal


@dataclass(frozen=True, slots=True)
class Tally:
    """What a request adds, and what each total that names its node then comes to."""

    amounts: tuple[Amount, ...] = ()
    values: TotalValues = field(default_factory=dict)
    spans: Mapping[str, Span] = field(default_factory=dict)


class _SpendsNothing(CannotEvaluate):
    pass


def _check_expression(source: str) -> str:
    expression = Expression(source)
    if expression.totals_named or expression.marks_named:
        raise ValueError("cannot read totals or marks")
    return source


_Source = Annotated[str, AfterValidator(_check_expression)]


class Total(TotalTable):
    sum: _Source | None = None
    per: list[_Source] = []

    @cached_property
    def span(self) -> Span:
        if self.period:
            return Calendar(self.period, ZoneInfo(self.tz))
        assert self.window
        return Window(timedelta(seconds=self.window))

    @cached_property
    def _sum(self) -> Expression:
        return Expression(self.sum or "1")

    @cached_property
    def _per(self) -> list[Expression]:
        return [Expression(source) for source in self.per]

    @property
    def sums_facts(self) -> bool:
        return self._sum.names_facts

    @property
    def reads_facts(self) -> bool:
        return self.sums_facts or any(expression.names_facts for expression in self._per)

    def amount_of(self, subject: Subject) -> Amount:
        """Raises `CannotEvaluate`, saying why the request is uncounted."""
        number = self._sum.value(subject)
        if isinstance(number, str):  # As JSON carries a decimal. The action will read it as one.
            number = from_text(number)
        if type(number) not in (int, Fraction):
            raise CannotEvaluate(f"`{self.sum}` is not a number")
        if number < 0:
            raise _SpendsNothing(f"`{self.sum}` is negative")
        key, per = self._holder_of(subject)
        amount = Decimal(math.ceil(number * 10**PLACES)).scaleb(-PLACES, _EXACT)
        return Amount(self.name, key, amount, per=per)

    def amount_or_uncounted(self, subject: Subject) -> Amount:
        try:
            return self.amount_of(subject)
        except _SpendsNothing:
            pass
        except CannotEvaluate:
            with suppress(CannotEvaluate):
                key, per = self._holder_of(subject)
                return Amount(self.name, key + UNCOUNTED, Decimal(1), per=per)
        return in_no_account(self.name)

    def _holder_of(self, subject: Subject) -> tuple[str, list[str]]:
        """The key of its account, and the `per` values as they are shown."""
        per = [each.value(subject) for each in self._per]
        return jsontext.digest(_spelt(per)), list(map(_shown, per))


def exact_sum(numbers: Iterable[Decimal]) -> Decimal:
    return reduce(_EXACT.add, numbers, Decimal(0))


def moves_between(
    held: Iterable[Amount], waiting: Iterable[Amount], approved: Iterable[Amount]
) -> list[Move]:
    """How each account changes when a review releases `held`, and adds the other amounts.

    What is uncounted reserves nothing, or an agent could make a total unknown just by asking.
    """
    parts = [(each.account, each.amount.copy_negate(), Decimal(0)) for each in counted(held)]
    parts += [(each.account, each.amount, Decimal(0)) for each in counted(waiting)]
    parts += [(each.account, Decimal(0), each.amount) for each in approved]
    return [
        Move(
            account,
            exact_sum(part[1] for part in parts if part[0] == account),
            exact_sum(part[2] for part in parts if part[0] == account),
        )
        for account in dict.fromkeys(part[0] for part in parts)
    ]


def as_json(values: TotalValues) -> dict[str, int | float | str | None]:
    """Each as a number, or as text where a double would not be exact."""
    return {name: None if v is None else decimals.as_json(v) for name, v in values.items()}


def as_text(number: Decimal) -> str:
    """With no exponent, and no zeros at the end of a fraction."""
    return f"{_EXACT.plus(number).normalize(_EXACT):f}"


def from_json(values: Mapping[str, Any] | None) -> TotalValues:
    return {name: None if v is None else Decimal(str(v)) for name, v in (values or {}).items()}


def _spelt(value: Any) -> Any:
    """The same for equal values. Customer 7 is customer "7", or a caller could have two budgets."""
    if isinstance(value, dict):
        return {str(key): _spelt(item) for key, item in value.items()}
    return [_spelt(item) for item in value] if isinstance(value, list) else str(value)


def _shown(value: Any) -> str:
    if isinstance(value, Fraction):
        value = to_text(value)
    elif isinstance(value, dict | list):
        value = jsontext.dumps(_spelt(value)).decode()
    elif value is None or isinstance(value, bool):
        value = jsontext.dumps(value).decode()
    return str(value)[:LONGEST_PER_SHOWN]
