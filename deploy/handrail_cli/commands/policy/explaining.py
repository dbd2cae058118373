"""What `policy check` prints of a file, and of a sample request."""

from collections.abc import Iterable
from typing import Any

import click

from handrail.models import Stage
from handrail.tools import BaseTool
from handrail_cli.terminal.output import print_json, print_table, say
from handrail_cli.terminal.words import as_duration, counted
from handrail_review.policies import terms
from handrail_review.policies.condition import CannotEvaluate, Subject
from handrail_review.policies.policies import Policies, Verdict
from handrail_review.policies.policy import Policy
from handrail_review.policies.totals import Total, TotalValues, as_json
from handrail_service.configuration.file import ConfigFile
from handrail_service.configuration.tables.policies import ExampleTable
from handrail_service.identity.agents import matches


def describe_file(file: ConfigFile, policies: Policies, wants_json: bool) -> None:
    """Of a file that has loaded, so all its examples hold."""
    examples = file.section("example", list[ExampleTable], [])
    if wants_json:
        tables = {"policies": policies.all, "totals": policies.totals, "marks": policies.marks}
        print_json(tables | {"examples": examples})
        return
    counts = [counted(len(policies.all), "policy", "policies")]
    if policies.totals:
        counts.append(counted(len(policies.totals), "total", "totals"))
    if policies.marks:
        counts.append(counted(len(policies.marks), "mark", "marks"))
    if examples:
        counts.append(counted(len(examples), "example that holds", "examples that hold"))
    say(f"{file.path} is valid: {', '.join(counts)}")
    if policies.all:
        rows = ((p.name, ", ".join(p.nodes), p.when, _effect(p)) for p in policies.all)
        print_table(["policy", "nodes", "when", "then"], rows)
    if policies.totals:
        click.echo()
        sums = ((t.name, ", ".join(t.nodes), _meaning(t)) for t in policies.totals)
        print_table(["total", "nodes", "holds"], sums)
    if policies.marks:
        click.echo()
        marks = ((mark.name, ", ".join(mark.nodes), mark.scope) for mark in policies.marks)
        print_table(["mark", "set by", "on the"], marks)


def explain(
    policies: Policies,
    subject: Subject,
    given: TotalValues,
    tool: BaseTool | None,
    wants_json: bool,
) -> None:
    subject = subject.with_totals({**policies.alone_in_totals(subject), **given})
    steps = _steps(policies, subject)
    verdict = policies.judge(subject)
    if tool and not tool.requires_review and not policies.name(tool.name):
        verdict = Verdict("allow", verdict.terms)
    met, totals = verdict.terms, as_json(subject.totals)
    if wants_json:
        outcome = {"action": verdict.action, "policy": met.policy, "quorum": met.quorum}
        stages = [{"reviewers": step.reviewers, "quorum": step.quorum} for step in met.steps]
        judged_by: dict[str, Any] = {"stages": stages, "totals": totals, "facts": subject.facts}
        judged_by["marks"] = sorted(subject.marks)
        print_json(outcome | {"reviewers": met.steps[0].reviewers, "steps": steps} | judged_by)
        return
    for total in policies.totals:
        if total.name in totals and matches(subject.node_id, total.nodes):
            value = "unknown" if totals[total.name] is None else totals[total.name]
            source = "as given" if total.name in given else _without_others(total, subject)
            say(f"totals.{total.name} is {value}, {source}: {_meaning(total)}")
    if steps:
        print_table(
            [], ((s["policy"], "matches" if s["matches"] else "no", s["why"]) for s in steps)
        )
    say(_conclusion(verdict, subject.node_id))
    tried = policies.all[: len(steps)]
    if subject.facts is None and any(p.names(subject.node_id) and p.reads_facts for p in tried):
        click.echo("A condition reads facts. To try some, give --facts.", err=True)


def deciders(stages: Iterable[Stage | terms.Stage]) -> str:
    steps = (f"{step.quorum} of {', '.join(step.reviewers) or 'its owner'}" for step in stages)
    return f"review by {', then '.join(steps)}"


def _steps(policies: Policies, subject: Subject) -> list[dict[str, Any]]:
    steps = []
    for policy in policies.all:
        is_met, why = policy.test(subject, policies.limits)
        steps.append({"policy": policy.name, "matches": is_met, "why": why})
        if is_met:
            break
    return steps


def _without_others(total: Total, subject: Subject) -> str:
    try:
        total.amount_of(subject)
    except CannotEvaluate as error:
        return f"as {error}"
    return "with no other request"


def _meaning(total: Total) -> str:
    what = f"the sum of `{total.sum}`" if total.sum else "the number of requests"
    per = f" for each {' and '.join(f'`{each}`' for each in total.per)}" if total.per else ""
    span = (
        f"over {as_duration(total.window)}" if total.window else f"in a {total.period} ({total.tz})"
    )
    limit = f", limited to {total.limit} {total.unit or ''}" if total.limit is not None else ""
    return f"{what}{per} {span}{limit}".rstrip()


def _conclusion(verdict: Verdict, node_id: str) -> str:
    if policy := verdict.terms.policy:
        then = deciders(verdict.terms.steps) if verdict.action == "review" else verdict.action
        return f"Meets {policy}: {then}"
    if verdict.action == "deny":
        return f"Denied: policies name {node_id}, but none matches"
    if verdict.action == "allow":
        return f"No policy names {node_id}: the tool runs without a review"
    return f"No policy names {node_id}: its owner decides"


def _effect(policy: Policy) -> str:
    return deciders(policy.terms.steps) if policy.action == "review" else policy.action
