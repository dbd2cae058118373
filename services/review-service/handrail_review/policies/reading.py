"""Reading a file's policies and totals, and refusing a file that could not mean what it says."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches

from handrail.errors import ConfigurationError, InvalidData
from handrail_review.policies.examples import fault_in
from handrail_review.policies.policies import Policies
from handrail_review.policies.policy import Policy
from handrail_review.policies.totals import Total
from handrail_service.configuration.file import ConfigFile
from handrail_service.configuration.tables.policies import ExampleTable, MarkTable
from handrail_service.identity.agents import matches
from handrail_service.policy_checks.mistakes import refuse
from handrail_service.policy_checks.unmet import mistaken_in


def read_policies(config: ConfigFile) -> Policies:
    """Raises `ConfigurationError`, naming the key that is wrong."""
    policies = Policies(
        config.section("policy", list[Policy], []),
        config.section("total", list[Total], []),
        config.section("mark", list[MarkTable], []),
    )
    for fault in _faults(policies, config.section("example", list[ExampleTable], [])):
        raise ConfigurationError(f"{config.path}: {fault}")
    refuse(config.path, mistaken_in(policies.all))
    return policies


def _faults(policies: Policies, examples: Sequence[ExampleTable]) -> Iterator[str]:
    totals = [total.name for total in policies.totals]
    marks = [mark.name for mark in policies.marks]
    yield from _repeated("policy", [policy.name for policy in policies.all])
    yield from _repeated("total", totals)
    yield from _repeated("mark", marks)
    for number, policy in enumerate(policies.all):
        for name in sorted(policy.totals_named - {*totals}):
            yield f"policy.{number}.when: there is no total named {name!r}{_hint(name, totals)}"
        for name in sorted(policy.limits_named - policies.limits.keys()):
            yield f"policy.{number}.when: over.{name} needs a limit on the total {name!r}"
        for name in sorted(policy.marks_named - {*marks}):
            yield f"policy.{number}.when: there is no mark named {name!r}{_hint(name, marks)}"
    enforced = {name for policy in policies.all for name in policy.limits_named}
    named = [node for policy in policies.all for node in policy.nodes]
    for number, total in enumerate(policies.totals):
        if total.limit is not None and total.name not in enforced:
            unread = f"no policy's condition reads over.{total.name}"
            yield f"total.{number}.limit: {unread}, so nothing would keep to this limit"
        for node in total.nodes:
            # A tool that no policy names runs without a request, so nothing could count it.
            if not (policies.name(node) or any(matches(each, [node]) for each in named)):
                yield f"total.{number}.nodes: no policy names {node!r}{_hint(node, named)}"
    for number, example in enumerate(examples):
        try:
            if fault := fault_in(example, policies):
                yield f"example.{number}.{fault}"
        except InvalidData as error:
            yield f"example.{number}: {error}"


def _hint(typed: str, names: list[str]) -> str:
    return "".join(f"; did you mean {each}?" for each in get_close_matches(typed, names, 1))


def _repeated(table: str, names: list[str]) -> Iterator[str]:
    seen = set()
    for number, name in enumerate(names):
        if name in seen:
            yield f"{table}.{number}.name: another {table} is named {name!r}"
        seen.add(name)
