"""The promises about one call."""

import json
from collections import Counter

from tests.chaos.cast import FINAL, TWO_REVIEWERS_ABOVE
from tests.chaos.checker.kinds import Kind
from tests.chaos.evidence import grouped, seconds_of

OUTPUT_TYPES = {"succeeded": "result", "unknown": "outcome_unknown", "failed": "error"}
ALWAYS_REVIEWED = ("refund", "transfer", "send_mail")


class Call:
    """All the evidence about one order."""

    @classmethod
    def all_in(cls, evidence):
        notes = grouped((note for note in evidence.journal if "order" in note), "order")
        effects = grouped(evidence.ledger, "order")
        operations = grouped(evidence.stored["operations"], "tool_call_id")
        reviews = {review["node_exec_id"]: review for review in evidence.stored["reviews"]}
        records = grouped(evidence.audit, "node_exec_id")
        stops = grouped(evidence.notes("stopping"), "agent")
        erased_users = {note["user"] for note in evidence.notes("erasing")}
        dispatched = grouped(evidence.dispatches, "order")
        has_deployed = any("deploy" in note.get("kind", "") for note in evidence.notes("fault"))
        refreshes = grouped(evidence.notes("refresh"), "token").values()
        cut_off = {uses[0]["user"] for uses in refreshes if len(uses) > 1}
        connections = Counter(note["user"] for note in evidence.notes("connecting"))
        cut_off |= {user for user, times in connections.items() if times > 1}
        for order in dict.fromkeys([*notes, *effects, *operations, *dispatched]):
            call = cls(order, notes[order], effects[order], operations[order], reviews, records)
            call.dispatches = dispatched[order]
            # A caller that was told `unknown` has stopped listening, so the stored result counts.
            told = json.dumps([call.outputs, [each.get("result") for each in call.operations]])
            call.may_be_cancelled = (
                bool(call.notes["cancel"])
                or call.user in erased_users
                or any(stop["reason"] in told for stop in stops[call.agent])
            )
            if call.tool == "transfer" and has_deployed:
                call.may_be_refused_as = {"tool_changed"}
            elif call.tool == "send_mail" and call.user in cut_off:
                call.may_be_refused_as = {"need_connection", "connection_changed"}
            yield call

    def __init__(self, order, notes, effects, operations, reviews, records):
        self.order = order
        self.notes = grouped(notes, "what")
        (asked,) = self.notes["call"] or [{}]
        self.tool, self.user, self.agent = map(asked.get, ("tool", "user", "agent"))
        self.began, self.arguments = asked.get("time"), asked.get("arguments")
        self.outputs = [note["output"] for note in self.notes["answer"] + self.notes["result"]]
        self.resume_queue = asked.get("resume_queue")
        self.may_be_cancelled = False
        self.may_be_refused_as = set()
        self.paid = effects
        self.dispatches = []
        self.operations = operations
        self.id = operations[0]["operation_id"] if operations else None
        self.status = operations[0]["status"] if operations else None
        self.review = reviews.get(self.id, {"status": None})
        self.records = grouped(records[self.id], "event")
        self.is_erased = any(each.get("erased") for each in [self.review, *operations])
        payloads = [] if self.is_erased else [*self.records["requested"], *self.records["edited"]]
        self.payloads = {record["digest"]: record["details"]["payload"] for record in payloads}

    def __str__(self):
        return f"{self.order} ({self.id})"

    @property
    def claimed_at(self):
        """When a runner last took it, if any has."""
        started_at = self.operations[0]["started_at"]
        return started_at and seconds_of(started_at)

    @property
    def doubted_at(self):
        """When its caller was first told `unknown`, if the call has since ended otherwise."""
        answers = self.notes["answer"] + self.notes["result"]
        doubts = [note for note in answers if note["output"]["type"] == "outcome_unknown"]
        return min(note["time"] for note in doubts) if doubts and self.status != "unknown" else None

    @property
    def has_approvals(self):
        """By the reviewers' own account too."""
        meant = {vote["voter"] for vote in self.notes["vote"] if vote["approved"]}
        return any(vote["user_id"] in meant for vote in self.review.get("votes", []))

    @property
    def is_refused_with_cause(self):
        """A deploy or a lost connection has ended it, and it was never sent."""
        causes = {each.get("error", each["type"]) for each in self.outputs}
        return self.status == "failed" and causes & self.may_be_refused_as and not self.dispatches

    def decisions(self):
        """Whatever a reviewer was told had counted, still counts."""
        audited = [
            (vote["actor"], vote["details"]["approved"], self.payloads.get(vote.get("digest")))
            for vote in self.records["voted"]
        ]
        for ack in self.notes["ack"]:
            seen = None if self.is_erased else ack["payload"]
            vote = (f"user:{ack['voter']}", ack["approved"], seen)
            # Agreeing with a decision already made is acknowledged, and changes nothing.
            counted = ack["voter"] in ack["voters"] or ack["status"] == "WAITING"
            if counted and vote not in audited:
                yield Kind.LOST_DECISION, f"the audit log lacks the acknowledged vote {vote}"
            if not ack["approved"] and ack["status"] != "REJECTED":
                yield Kind.LOST_DECISION, f"a rejection left it {ack['status']}"
            if ack["status"] not in ("WAITING", self.review["status"]):
                yield Kind.LOST_DECISION, f"it was {ack['status']}, and is {self.review['status']}"
        allowed = {"APPROVED": {"succeeded", "unknown"}, "REJECTED": {"rejected"}, None: set()}
        # Only the tool may say that it failed. No fault of Handrail's ends a call for good.
        if any(dispatch.get("fails") == "declined" for dispatch in self.dispatches):
            allowed["APPROVED"].add("failed")
        if (
            self.status in FINAL
            and self.review["status"] in allowed
            and not self.is_refused_with_cause
        ):
            # One that is cancelled just as a runner takes it fails, unsent.
            is_withdrawn = self.status == "failed" and self.notes["cancel"] and not self.dispatches
            cancelled = is_withdrawn or (self.status == "cancelled" and self.may_be_cancelled)
            if not cancelled and self.status not in allowed[self.review["status"]]:
                yield (
                    Kind.LOST_DECISION,
                    f"it {self.status}; its review is {self.review['status']}",
                )

    def effects(self):
        """What ran is what enough people saw and approved, once."""
        if len(self.paid) > 1:
            yield Kind.TWICE, f"it was paid {len(self.paid)} times"
        approvals = [d for d in self.records["decided"] if d["details"]["status"] == "APPROVED"]
        for paid in self.paid:
            if not approvals or self.review["status"] != "APPROVED":
                yield Kind.UNAPPROVED, f"{paid} ran, and its review is {self.review['status']}"
            elif paid != (approved := self._approved(approvals[0])):
                yield Kind.OTHER_ARGUMENTS, f"{paid} ran, and {approved} was approved"
            elif self.tool in ALWAYS_REVIEWED:
                # By the reviewers' own account, not the service's. An edit never lightens a review.
                votes = [v for v in self.notes["vote"] if v["approved"] and v["payload"] == paid]
                amounts = (payload["amount"] for payload in self.payloads.values())
                needed = 2 if self.tool == "refund" and max(amounts) > TWO_REVIEWERS_ABOVE else 1
                if len(voters := {vote["voter"] for vote in votes}) < needed:
                    yield (
                        Kind.UNAPPROVED,
                        f"{paid} needs {needed} approvals, not {sorted(voters)}",
                    )

    def _approved(self, decision):
        # Only payouts are erased, and nobody edits those.
        return self.arguments if self.is_erased else self.payloads.get(decision["digest"])

    def results(self):
        """The agent was told one thing, and it was true."""
        told = {each["type"] for each in self.outputs if not each["type"].startswith("operation_")}
        if self.status not in FINAL or not (told or self.notes["gone"]):
            yield Kind.STUCK, f"it is {self.status}, and its caller has no result"
        if self.review["status"] == "WAITING":
            yield Kind.STUCK, "its review still waits"
        ids = {each.get("operation_id") for each in [*self.outputs, *self.operations]} - {None}
        if len(ids) > 1:
            yield Kind.MISREPORTED, f"it has several operations: {sorted(ids)}"
        if self.doubted_at:
            told.discard("outcome_unknown")  # `doubts` checks that a fault was the cause.
        for said in told - self.may_be_refused_as if self.is_refused_with_cause else told:
            if said != OUTPUT_TYPES.get(self.status, self.status):
                yield Kind.MISREPORTED, f"its caller was told {said}, and it is {self.status}"
        if self.status == "succeeded" and not self.paid:
            yield Kind.MISREPORTED, "it succeeded without an effect"
        if self.status in ("failed", "rejected", "cancelled") and self.paid:
            yield Kind.MISREPORTED, f"it is {self.status}, yet it had an effect"

    def trail(self):
        """The audit log tells the whole story, once."""
        if self.review["status"] is None:
            return
        if len(self.records["requested"]) != 1:
            yield Kind.BAD_AUDIT, f"it has {len(self.records['requested'])} requests"
        endings = sum(len(self.records[event]) for event in ("decided", "expired", "cancelled"))
        if endings != (self.review["status"] != "WAITING"):
            yield Kind.BAD_AUDIT, f"it has {endings} endings, and is {self.review['status']}"
        reported = [record["details"]["status"] for record in self.records["outcome"]]
        if self.status in ("succeeded", "unknown") and self.status not in reported:
            yield Kind.STUCK, f"it is {self.status}, and the audit log has only {reported}"
