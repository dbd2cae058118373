"""Judging a run by its evidence alone. It knows the policies in deployed/, and no code."""

from tests.chaos.checker import agents, conversations, events, people, policies, records, tools
from tests.chaos.checker.calls import Call
from tests.chaos.checker.doubts import doubts
from tests.chaos.checker.kinds import Kind, Violation

RULES = [
    *(agents.keys, agents.stops, agents.totals, agents.stages, records.erasure, doubts),
    *(tools.workers, tools.deploys, conversations.texts, conversations.resumes),
    *(policies.marks, policies.days, people.slack, people.tokens, people.refreshes),
]


def check(evidence):
    found = [(Kind.SURPRISE, note["text"]) for note in evidence.notes("surprise")]
    found += [(Kind.STUCK, f"{note['on']} never ended") for note in evidence.notes("gave up")]
    if evidence.audit_fault:
        found.append((Kind.BAD_AUDIT, f"the export does not verify: {evidence.audit_fault}"))
    calls = list(Call.all_in(evidence))
    for call in calls:
        for rule in (call.decisions, call.effects, call.results, call.trail):
            found += [(kind, f"{call}: {detail}") for kind, detail in rule()]
    for rule in RULES:
        found += rule(evidence, calls)
    found += [*events.browsers(evidence), *records.history(evidence), *records.upgrade(evidence)]
    return [Violation(*each) for each in found]
