"""The checker passes a true story, and fails on each way of falsifying it."""

import base64
import sys

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from tests.chaos import checker
from tests.chaos.checker import Kind
from tests.chaos.evidence import Evidence, read_export
from tests.chaos.faults import CUTS, ROUND, schedule
from tests.harness import ROOT

ASKED = {"order": "o", "amount": 100, "currency": "EUR"}
EDITED = ASKED | {"amount": 600}


def story():
    """Ann raises a refund to where it needs two people, Ben agrees, and it runs."""

    def note(what, **facts):
        return {"what": what, **facts}

    def record(event, actor="service", digest="edited", **details):
        return {
            "event": event,
            "actor": actor,
            "node_exec_id": "op",
            "digest": digest,
            "details": details,
        }

    def event(id, node="step"):
        return note("event", browser="b", node=node, id=id, status="COMPLETED", event_id=f"e{id}")

    vote = {"order": "o", "approved": True, "payload": EDITED}
    journal = [
        note("browser", browser="b", user="u"),
        note("call", order="o", tool="refund"),
        note("answer", order="o", output={"type": "operation_started", "operation_id": "op"}),
        note("vote", voter="ann", **vote),
        note("ack", voter="ann", status="WAITING", voters=["ann"], **vote),
        note("vote", voter="ben", **vote),
        note("ack", voter="ben", status="APPROVED", voters=["ann", "ben"], **vote),
        note("result", order="o", status="succeeded", output={"type": "result"}),
        *(note("confirmed", user="u", number=number) for number in range(4)),
        event("0"),
        note("subscribed", browser="b", recovered=True),
        *map(event, "123"),
        event("op", "refund"),
    ]
    audit = [
        record("requested", digest="asked", payload=ASKED),
        record("edited", "user:ann", payload=EDITED),
        record("voted", "user:ann", approved=True),
        record("voted", "user:ben", approved=True),
        record("decided", "user:ben", status="APPROVED"),
        record("outcome", status="succeeded"),
    ]
    operation = {"operation_id": "op", "tool_call_id": "o", "user_id": "u", "status": "succeeded"}
    review = {"node_exec_id": "op", "status": "APPROVED", "agent": None}
    stored = {"operations": [operation | {"agent": None}], "reviews": [review], "sessions": []}
    return Evidence(journal, [dict(EDITED)], [], audit, [], None, stored)


def find(items, **facts):
    return next(item for item in items if facts.items() <= item.items())


def drop(items, **facts):
    items.remove(find(items, **facts))


def kinds(evidence):
    return {violation.kind for violation in checker.check(evidence)}


def test_a_true_story_passes():
    assert checker.check(story()) == []


@pytest.mark.parametrize(
    ("kind", "falsify"),
    [
        (Kind.LOST_DECISION, lambda e: drop(e.audit, event="voted", actor="user:ann")),
        (Kind.LOST_DECISION, lambda e: find(e.audit, event="voted").update(digest="asked")),
        (Kind.LOST_DECISION, lambda e: e.stored["reviews"][0].update(status="WAITING")),
        (Kind.LOST_DECISION, lambda e: e.stored["reviews"].clear()),
        (Kind.LOST_DECISION, lambda e: e.stored["operations"][0].update(status="cancelled")),
        (Kind.TWICE, lambda e: e.ledger.append(EDITED)),
        (Kind.UNAPPROVED, lambda e: e.ledger.append(EDITED | {"order": "never called"})),
        (Kind.UNAPPROVED, lambda e: e.stored["reviews"][0].update(status="REJECTED")),
        (Kind.UNAPPROVED, lambda e: drop(e.journal, what="vote", voter="ben")),
        (Kind.UNAPPROVED, lambda e: find(e.journal, what="vote").update(payload=ASKED)),
        (Kind.OTHER_ARGUMENTS, lambda e: e.ledger[0].update(amount=100)),
        (Kind.OTHER_ARGUMENTS, lambda e: e.ledger[0].update(currency="USD")),
        (Kind.MISREPORTED, lambda e: e.ledger.clear()),
        (Kind.MISREPORTED, lambda e: find(e.journal, what="result")["output"].update(type="x")),
        (Kind.MISREPORTED, lambda e: e.stored["operations"][0].update(operation_id="second")),
        (Kind.MISREPORTED, lambda e: e.stored["operations"][0].update(status="failed")),
        (Kind.STUCK, lambda e: e.stored["operations"][0].update(status="running")),
        (Kind.STUCK, lambda e: e.stored["reviews"][0].update(status="WAITING")),
        (Kind.STUCK, lambda e: drop(e.journal, what="result")),
        (Kind.STUCK, lambda e: drop(e.audit, event="outcome")),
        (Kind.MISSING_EVENT, lambda e: drop(e.journal, id="0")),
        (Kind.MISSING_EVENT, lambda e: drop(e.journal, id="1")),
        (Kind.MISSING_EVENT, lambda e: drop(e.journal, id="3")),
        (Kind.MISSING_EVENT, lambda e: drop(e.journal, id="op")),
        (Kind.DISORDER, lambda e: e.journal.append(find(e.journal, id="op"))),
        (Kind.DISORDER, lambda e: e.journal.append(find(e.journal, id="1") | {"event_id": "x"})),
        (Kind.BAD_AUDIT, lambda e: setattr(e, "audit_fault", "it has no end")),
        (Kind.BAD_AUDIT, lambda e: e.audit.append(find(e.audit, event="decided"))),
        (Kind.BAD_AUDIT, lambda e: drop(e.audit, event="requested")),
        (Kind.SURPRISE, lambda e: e.journal.append({"what": "surprise", "text": "500"})),
    ],
)
def test_each_falsehood_is_found(kind, falsify):
    evidence = story()
    falsify(evidence)
    assert kind in kinds(evidence)


def ending_as(status, told, fails=None, is_sent=True):
    evidence = story()
    evidence.ledger.clear()
    evidence.dispatches += [{"order": "o", "fails": fails}] * is_sent
    evidence.stored["operations"][0].update(status=status, started_at="1970-01-01T00:10:00Z")
    find(evidence.journal, what="result")["output"].update(type=told)
    find(evidence.audit, event="outcome")["details"].update(status=status)
    return evidence


def test_only_its_tool_may_fail_a_call():
    assert kinds(ending_as("failed", "error", fails="declined")) == set()
    assert kinds(ending_as("failed", "error", fails="answered late")) == {Kind.LOST_DECISION}
    assert kinds(ending_as("failed", "error", is_sent=False)) == {Kind.LOST_DECISION}


def test_a_call_is_unknown_only_if_it_was_sent_or_its_runner_was_lost():
    assert kinds(ending_as("unknown", "outcome_unknown")) == set()
    unsent = ending_as("unknown", "outcome_unknown", is_sent=False)
    assert kinds(unsent) == {Kind.DOUBT}
    unsent.journal += [{"what": w, "target": "tools-1", "time": 601} for w in ("fault", "healed")]
    assert kinds(unsent) == set()
    unsent.stored["operations"][0]["started_at"] = None
    assert kinds(unsent) == {Kind.DOUBT}


def test_only_a_fault_excuses_an_unknown_that_is_later_corrected():
    evidence = ending_as("failed", "outcome_unknown", fails="declined")
    find(evidence.journal, what="result")["time"] = 610
    assert kinds(evidence) == {Kind.MISREPORTED}
    evidence.journal += [{"what": w, "target": "tools-1", "time": 601} for w in ("fault", "healed")]
    assert kinds(evidence) == set()


def test_recovered_false_excuses_its_own_gap_and_no_other():
    evidence = story()
    find(evidence.journal, what="subscribed").update(recovered=False)
    drop(evidence.journal, id="1")
    assert kinds(evidence) == set()
    drop(evidence.journal, id="3")
    assert kinds(evidence) == {Kind.MISSING_EVENT}


def test_the_checker_verifies_an_export_by_itself():
    text = (ROOT / "services/review-service/tests/audit-export-v1.jsonl").read_bytes()
    key, other = (
        base64.b64encode(Ed25519PrivateKey.from_private_bytes(seed).public_key().public_bytes_raw())
        for seed in (b"\1" * 32, b"\2" * 32)
    )
    assert read_export(text, key)[2] is None
    assert "signature" in read_export(text, other)[2]
    assert "breaks" in read_export(text.replace(b"APPROVED", b"REJECTED"), key)[2]
    assert "no end" in read_export(b"".join(text.splitlines(keepends=True)[:-1]), key)[2]


async def test_the_checker_imports_none_of_the_product(run):
    script = "import sys, tests.chaos.checker; print([m for m in sys.modules if 'handrail' in m])"
    assert (await run(sys.executable, "-c", script, cwd=ROOT)).stdout.strip() == "[]"


def test_a_seed_fixes_the_schedule_and_every_round_has_every_kind():
    assert schedule(7, 60, 5) == schedule(7, 60, 5) != schedule(8, 60, 5)
    of_processes = {"kill", "freeze", "restart", "deploy", "crash worker"}
    assert {fault.kind for fault in schedule(7, ROUND, 5)} == {*of_processes, *CUTS}
