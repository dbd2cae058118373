"""Judging a run by its evidence alone. It knows the policies of handrail.toml, and no code."""

from collections import Counter
from typing import NamedTuple

from tests.chaos.evidence import grouped

FINAL = ("succeeded", "failed", "rejected", "cancelled", "unknown")
OUTPUT_TYPES = {"succeeded": "result", "unknown": "outcome_unknown", "failed": "error"}
TWO_REVIEWERS_ABOVE = 500

LOST_DECISION = "decision lost"
TWICE = "effect twice"
UNAPPROVED = "effect unapproved"
OTHER_ARGUMENTS = "effect with other arguments"
MISREPORTED = "result untrue"
STUCK = "stuck"
MISSING_EVENT = "event missing"
DISORDER = "event repeated or out of order"
BAD_AUDIT = "audit log wrong"
SURPRISE = "unexpected answer"
KINDS = (
    *(LOST_DECISION, TWICE, UNAPPROVED, OTHER_ARGUMENTS, MISREPORTED),
    *(STUCK, MISSING_EVENT, DISORDER, BAD_AUDIT, SURPRISE),
)


class Violation(NamedTuple):
    kind: str
    detail: str


def check(evidence):
    found = [(SURPRISE, note["text"]) for note in evidence.notes("surprise")]
    if evidence.audit_fault:
        found.append((BAD_AUDIT, f"the export does not verify: {evidence.audit_fault}"))
    for call in Call.all_in(evidence):
        for rule in (call.decisions, call.effects, call.results, call.trail):
            found += [(kind, f"{call.order} ({call.id}): {detail}") for kind, detail in rule()]
    found += _events(evidence)
    return [Violation(*each) for each in found]


class Call:
    """All the evidence about one order."""

    @classmethod
    def all_in(cls, evidence):
        notes = grouped((note for note in evidence.journal if "order" in note), "order")
        effects = grouped(evidence.ledger, "order")
        operations = grouped(evidence.stored["operations"], "tool_call_id")
        reviews = {review["node_exec_id"]: review for review in evidence.stored["reviews"]}
        records = grouped(evidence.audit, "node_exec_id")
        for order in dict.fromkeys([*notes, *effects, *operations]):
            yield cls(order, notes[order], effects[order], operations[order], reviews, records)

    def __init__(self, order, notes, effects, operations, reviews, records):
        self.order = order
        self.notes = grouped(notes, "what")
        self.paid = effects
        self.operations = operations
        self.id = operations[0]["operation_id"] if operations else None
        self.status = operations[0]["status"] if operations else None
        self.review = reviews.get(self.id, {"status": None})
        self.records = grouped(records[self.id], "event")
        payloads = [*self.records["requested"], *self.records["edited"]]
        self.payloads = {record["digest"]: record["details"]["payload"] for record in payloads}

    def decisions(self):
        """Whatever a reviewer was told had counted, still counts."""
        audited = [
            (vote["actor"], vote["details"]["approved"], self.payloads.get(vote["digest"]))
            for vote in self.records["voted"]
        ]
        for ack in self.notes["ack"]:
            vote = (f"user:{ack['voter']}", ack["approved"], ack["payload"])
            # Agreeing with a decision already made is acknowledged, and changes nothing.
            counted = ack["voter"] in ack["voters"] or ack["status"] == "WAITING"
            if counted and vote not in audited:
                yield LOST_DECISION, f"the audit log lacks the acknowledged vote {vote}"
            if not ack["approved"] and ack["status"] != "REJECTED":
                yield LOST_DECISION, f"a rejection left it {ack['status']}"
            if ack["status"] not in ("WAITING", self.review["status"]):
                yield LOST_DECISION, f"it was {ack['status']}, and is {self.review['status']}"
        allowed = {"APPROVED": {"succeeded", "unknown"}, "REJECTED": {"rejected"}, None: set()}
        if self.status in FINAL and self.review["status"] in allowed:
            cancelled = self.status == "cancelled" and self.notes["cancel"]
            if not cancelled and self.status not in allowed[self.review["status"]]:
                yield LOST_DECISION, f"its review is {self.review['status']}, yet it {self.status}"

    def effects(self):
        """What ran is what enough people saw and approved, once."""
        if len(self.paid) > 1:
            yield TWICE, f"it was refunded {len(self.paid)} times"
        approvals = [d for d in self.records["decided"] if d["details"]["status"] == "APPROVED"]
        for paid in self.paid:
            if not approvals or self.review["status"] != "APPROVED":
                yield UNAPPROVED, f"{paid} ran, and its review is {self.review['status']}"
            elif paid != (approved := self.payloads.get(approvals[0]["digest"])):
                yield OTHER_ARGUMENTS, f"{paid} ran, and {approved} was approved"
            else:
                # By the reviewers' own account, not the service's. An edit never lightens a review.
                votes = [v for v in self.notes["vote"] if v["approved"] and v["payload"] == paid]
                amounts = [payload["amount"] for payload in self.payloads.values()]
                needed = 2 if max(amounts) > TWO_REVIEWERS_ABOVE else 1
                if len(voters := {vote["voter"] for vote in votes}) < needed:
                    yield UNAPPROVED, f"{paid} needs {needed} approvals, and had {sorted(voters)}"

    def results(self):
        """The agent was told one thing, and it was true."""
        if self.status not in FINAL or not self.notes["result"]:
            yield STUCK, f"it is {self.status}, and its caller has no result"
        if self.review["status"] == "WAITING":
            yield STUCK, "its review still waits"
        outputs = [note["output"] for note in self.notes["answer"] + self.notes["result"]]
        ids = {each.get("operation_id") for each in [*outputs, *self.operations]} - {None}
        if len(ids) > 1:
            yield MISREPORTED, f"it has several operations: {sorted(ids)}"
        told = {output["type"] for output in outputs if not output["type"].startswith("operation_")}
        for said in told:
            if said != OUTPUT_TYPES.get(self.status, self.status):
                yield MISREPORTED, f"its caller was told {said}, and it is {self.status}"
        if self.status == "succeeded" and not self.paid:
            yield MISREPORTED, "it succeeded without an effect"
        if self.status in ("failed", "rejected", "cancelled") and self.paid:
            yield MISREPORTED, f"it is {self.status}, yet it had an effect"

    def trail(self):
        """The audit log tells the whole story, once."""
        if self.review["status"] is None:
            return
        if len(self.records["requested"]) != 1:
            yield BAD_AUDIT, f"it has {len(self.records['requested'])} requests"
        endings = sum(len(self.records[event]) for event in ("decided", "expired", "cancelled"))
        if endings != (self.review["status"] != "WAITING"):
            yield BAD_AUDIT, f"it has {endings} endings, and is {self.review['status']}"
        reported = [record["details"]["status"] for record in self.records["outcome"]]
        if self.status in ("succeeded", "unknown") and self.status not in reported:
            yield STUCK, f"it is {self.status}, and the audit log has only {reported}"


def _events(evidence):
    """Each browser saw each confirmed event once and in order, or was told that it did not."""
    confirmed = grouped(evidence.notes("confirmed"), "user")
    operations = grouped(evidence.stored["operations"], "user_id")
    frames = grouped(evidence.notes("event", "subscribed"), "browser")
    for browser in evidence.notes("browser"):
        name, user = browser["browser"], browser["user"]
        events = [frame for frame in frames[name] if frame["what"] == "event"]
        for event_id, times in Counter(event["event_id"] for event in events).items():
            if times > 1:
                yield DISORDER, f"{name} got event {event_id} {times} times"
        last_confirmed = max((note["number"] for note in confirmed[user]), default=-1)
        yield from _steps(name, frames[name], last_confirmed)
        if not any(frame.get("recovered") is False for frame in frames[name]):
            ends = ("COMPLETED", "FAILED", "TERMINATED")
            ended = {event["id"] for event in events if event["status"] in ends}
            for operation in operations[user]:
                if operation["status"] in FINAL and operation["operation_id"] not in ended:
                    yield MISSING_EVENT, f"{name} never saw {operation['tool_call_id']} end"


def _steps(name, frames, last_confirmed):
    due, warned = 0, False
    for frame in frames:
        if frame["what"] == "subscribed":
            warned = warned or frame["recovered"] is False
        elif frame["node"] == "step":
            number = int(frame["id"])
            if number < due:
                yield DISORDER, f"{name} got step {number} after step {due - 1}"
            elif number > due and not warned:
                yield MISSING_EVENT, f"{name} missed steps {due} to {number - 1}"
            # A warning covers only the gap that it stands in.
            due, warned = max(due, number + 1), False
    if due <= last_confirmed and not warned:
        yield MISSING_EVENT, f"{name} missed steps {due} to {last_confirmed}, the last"
