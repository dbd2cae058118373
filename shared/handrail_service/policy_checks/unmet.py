"""Finding the policies that no request can meet."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from handrail_service.cel.logic import Claim
from handrail_service.cel.reads import reads_of
from handrail_service.cel.tree import Node
from handrail_service.configuration.tables.policies import PolicyTable
from handrail_service.identity.agents import matches
from handrail_service.policy_checks.globs import covers, is_plain
from handrail_service.policy_checks.mistakes import Mistake

NEVER_TRUE = "false"
_TEXTS = ("user_id", "agent", "graph_id", "node_id")


@dataclass(frozen=True, slots=True)
class Unmet(Mistake):
    is_harmless: bool
    """It lets nothing through that was to be stopped: it allows, or all is denied above it."""


def unmet_in(policies: Sequence[PolicyTable]) -> Iterator[Unmet]:
    """Of policies whose conditions parse."""
    above: list[_Reach] = []
    for reach in map(_Reach, policies):
        unmet = _never_true(reach) or _hidden(reach, above)
        if unmet and unmet.word not in reach.policy.intended:
            yield unmet
        above.append(reach)


def mistaken_in(policies: Sequence[PolicyTable]) -> list[Unmet]:
    """Those that keep a file from loading."""
    return [unmet for unmet in unmet_in(policies) if not unmet.is_harmless]


class _Reach:
    """The requests that a policy would take, if it came first."""

    def __init__(self, policy: PolicyTable) -> None:
        self.policy = policy
        self._names = set(policy.nodes)
        self._patterns = [glob for glob in policy.nodes if not is_plain(glob)]
        tree = _tree_of(policy.when)
        self.claim = Claim(tree, self._can_be)
        paths = {read.path for read in reads_of(tree)}
        self._may_be_unknown = {("totals", *p[1:2]) for p in paths if p[0] in ("totals", "over")}
        self._may_be_unknown |= paths & {("facts",)}

    def takes_all_of(self, later: "_Reach", glob: str) -> bool:
        if glob not in self._names and not any(covers(each, glob) for each in self._patterns):
            return False
        # With a total or the facts unknown, an `allow` is passed over, whatever else it says.
        if self.policy.action == "allow" and not self._may_be_unknown <= later._may_be_unknown:
            return False
        return later.claim.implies(self.claim)

    def _can_be(self, term: Node, value: Any) -> bool:
        if term.kind != "name" or term.value not in _TEXTS:
            return True
        is_text = isinstance(value, str)
        return is_text and (term.value != "node_id" or matches(value, self.policy.nodes))


def _tree_of(when: str | None) -> Node:
    if when is None:
        return Node("literal", True)
    from handrail_service.cel.parser import parse  # Many files have no condition.

    return parse(when)


def _never_true(reach: _Reach) -> Unmet | None:
    if not reach.claim.is_impossible:
        return None
    policy = reach.policy
    cause = f"it can never match, as `{policy.when}` is true of no request of its nodes"
    fix = "Correct its `when`."
    return Unmet("policy", policy.name, cause, fix, NEVER_TRUE, policy.action == "allow")


def _hidden(reach: _Reach, above: list[_Reach]) -> Unmet | None:
    policy, takers = reach.policy, {}
    for glob in policy.nodes:
        taker = next((each for each in above if each.takes_all_of(reach, glob)), None)
        if taker is None:
            return None
        takers[taker.policy.name] = taker.policy
    laxer = [name for name, taker in takers.items() if taker.action != "deny"]
    names = " and ".join(map(repr, takers))
    cause = f"it can never match, as every request that it would take meets {names} first"
    fix = f"Move it above {names}, since the first policy that matches is used."
    is_harmless = policy.action == "allow" or not laxer
    return Unmet("policy", policy.name, cause, fix, [*laxer, *takers][0], is_harmless)
