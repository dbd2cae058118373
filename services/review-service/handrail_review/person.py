"""The person behind a call, as policies and votes name them."""

import unicodedata
from dataclasses import dataclass, fields

from handrail_service.identity.callers import Caller, Kind, check_may_decide

READS_ALL = Kind.OVERSEER | Kind.SERVICE


@dataclass(frozen=True, slots=True)
class Person:
    user_id: str
    groups: frozenset[str] = frozenset()
    name: str | None = None
    """For showing only."""
    stands_in_for: tuple["Person", ...] = ()
    """Those who are away, and have made this person their deputy."""

    @property
    def principals(self) -> set[str]:
        """The ways in which a policy can name this person."""
        return {f"user:{self.user_id}", *(f"group:{group}" for group in self.groups)}


@dataclass(frozen=True, slots=True)
class _Deputy(Caller):
    givers: tuple[Person, ...] = ()


def with_givers(caller: Caller, givers: tuple[Person, ...]) -> Caller:
    """The caller, as the deputy of those who are away."""
    if not givers:
        return caller
    return _Deputy(**{f.name: getattr(caller, f.name) for f in fields(Caller)}, givers=givers)


def one_person(user_id: str) -> str:
    """Equal for ids that may be one person's. It bars people, and never gives anyone access."""
    return unicodedata.normalize("NFKC", user_id).casefold()


def person(caller: Caller) -> Person:
    assert caller.user_id is not None
    givers = caller.givers if isinstance(caller, _Deputy) else ()
    return Person(caller.user_id, caller.groups, caller.name, givers)


def decider(caller: Caller, what: str) -> Person:
    """The caller, if their token is one that no agent would be handed."""
    check_may_decide(caller, what)
    return person(caller)


def reader(caller: Caller) -> Person | None:
    """The person to whom a list is limited. None for a key, and for those who may read all."""
    return None if caller.key or caller.kind in READS_ALL else person(caller)
