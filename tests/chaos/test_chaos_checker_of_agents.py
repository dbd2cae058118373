"""The checker's rules for keys, stops, totals, stages, history, erasure and the upgrade."""

import copy

import pytest

from tests.chaos import checker
from tests.chaos.checker import Kind
from tests.chaos.evidence import Evidence
from tests.chaos.test_chaos_checker import drop, find, kinds


def story():
    """Four payouts fill a budget, and a fifth passes two stages. Then the first is erased."""
    evidence = Evidence([], [], [], [], ["first", "second"], None, {"markers": {}})
    stored = evidence.stored
    stored |= {"operations": [], "reviews": []}

    def note(time, what, **facts):
        evidence.journal.append({"what": what, "time": time, **facts})

    def payout(order, time, user, voters=()):
        paid = {"order": order, "amount": 500, "account": "a"}
        note(time, "call", order=order, tool="payout", user=user, agent="bot", arguments=paid)
        note(time, "answer", order=order, output={"type": "result"})
        for voter in voters:
            note(time, "vote", order=order, voter=voter, approved=True)
        evidence.dispatches.append({"order": order, "time": time + 1, "replica": "tools-1"})
        evidence.ledger.append(dict(paid))
        votes = [{"user_id": voter, "approved": True} for voter in voters]
        operation = {"operation_id": order, "tool_call_id": order, "user_id": user}
        stored["operations"].append(operation | {"agent": "bot", "status": "succeeded"})
        review = {"node_exec_id": order, "agent": "bot", "status": "APPROVED", "votes": votes}
        stored["reviews"].append(review)
        stored["markers"][order] = ["a table"]
        ending = {"decided": {"status": "APPROVED"}, "outcome": {"status": "succeeded"}}
        for event, details in ({"requested": {"payload": paid}} | ending).items():
            record = {"event": event, "node_exec_id": order, "digest": "d", "details": details}
            evidence.audit.append(record)

    payout("o1", 1, "erased")
    for order in ("o2", "o3", "o4"):
        payout(order, 2, "u")
    payout("o5", 9.5, "u", voters=("both", "ann"))
    note(9.8, "stopping", agent="bot", reason="Stop.")
    note(10, "stopped", agent="bot", reason="Stop.")
    note(30, "lifting", reason="Stop.")
    note(31, "revoked key tried", key="k", where="somewhere", status=401)
    note(31, "pried", order="o2", path="/o2", status=404)
    note(40, "erasing", user="erased")
    note(41, "erased", user="erased")
    note(42, "erased call repeated", order="o1", status=410)
    stored["operations"][0]["erased"] = stored["reviews"][0]["erased"] = True
    del stored["markers"]["o1"]

    seen = {"sent": [*"012"], "recorded": [*"012"], "opened": ["0"], "live": [*"12"]}
    note(50, "short run", id="r", complete=True, recovered=True, **seen)
    note(51, "confirmed", user="u", number=0)
    steps = [{"node": "payout", "id": f"o{n}", "status": "COMPLETED"} for n in range(2, 6)]
    steps.append({"node": "step", "id": "0", "status": "COMPLETED"})
    stored["sessions"] = [{"user": "u", "complete": True, "steps": steps}]

    released = copy.deepcopy({kind: stored[kind][4:] for kind in ("operations", "reviews")})
    note(0, "release stored", anchor={"seq": 1, "hash": "first"}, **released)
    stored["reviews"][4]["votes"][0]["name"] = "A key that the release did not have"
    return evidence


def noted(evidence, what, **facts):
    return find(evidence.journal, what=what, **facts)


def votes(evidence):
    return evidence.stored["reviews"][4]["votes"]


def test_a_true_story_passes():
    assert checker.check(story()) == []


@pytest.mark.parametrize(
    ("kind", "falsify"),
    [
        (Kind.KEY, lambda e: noted(e, "revoked key tried").update(status=200)),
        (Kind.KEY, lambda e: noted(e, "pried").update(status=200)),
        (Kind.KEY, lambda e: e.stored["reviews"][1].update(agent="another")),
        (Kind.STOP, lambda e: e.dispatches[4].update(time=12.1)),
        (Kind.STOP, lambda e: noted(e, "call", order="o5").update(time=10.1)),
        (Kind.OVER_BUDGET, lambda e: votes(e).clear()),
        (Kind.OVER_BUDGET, lambda e: e.ledger[0].update(amount=501)),
        (Kind.STAGE, lambda e: votes(e).pop()),
        (Kind.STAGE, lambda e: votes(e).reverse()),
        (Kind.STAGE, lambda e: votes(e)[1].update(user_id="both")),
        (Kind.STAGE, lambda e: drop(e.journal, what="vote", voter="ann")),
        (Kind.STAGE, lambda e: e.ledger[1].update(amount=651)),
        (Kind.HISTORY, lambda e: noted(e, "short run")["recorded"].reverse()),
        (Kind.HISTORY, lambda e: noted(e, "short run").update(complete=False)),
        (Kind.HISTORY, lambda e: e.stored["sessions"][0]["steps"].pop()),
        (Kind.STUCK, lambda e: e.stored["sessions"][0]["steps"][0].update(status="REVIEW")),
        (Kind.MISSING_EVENT, lambda e: noted(e, "short run")["live"].pop(0)),
        (Kind.MISSING_EVENT, lambda e: noted(e, "short run")["opened"].append("1")),
        (Kind.ERASURE, lambda e: e.stored["markers"].update(o1=["a table"])),
        (Kind.ERASURE, lambda e: e.stored["markers"].pop("o2")),
        (Kind.ERASURE, lambda e: e.stored["operations"][1].update(erased=True)),
        (Kind.ERASURE, lambda e: noted(e, "erased call repeated").update(status=200)),
        (Kind.OTHER_ARGUMENTS, lambda e: e.ledger[0].update(account="b")),
        (Kind.UPGRADE, lambda e: e.audit_hashes.reverse()),
        (Kind.UPGRADE, lambda e: e.stored["operations"][4].update(user_id="another")),
        (Kind.UPGRADE, lambda e: e.stored["reviews"].pop()),
    ],
)
def test_each_falsehood_is_found(kind, falsify):
    evidence = story()
    falsify(evidence)
    assert kind in kinds(evidence)


@pytest.mark.parametrize(
    ("target", "dispatched_at", "expected"),
    [
        ("tools-1>review", 21.9, set()),
        ("tools-1>review", 22.1, {Kind.STOP}),
        ("tools-2>review", 21.9, {Kind.STOP}),
    ],
)
def test_a_runner_may_be_late_to_stop_only_while_it_cannot_hear(target, dispatched_at, expected):
    evidence = story()
    evidence.dispatches[4]["time"] = dispatched_at
    for what, time in (("fault", 9), ("healed", 15)):
        evidence.journal.append({"what": what, "time": time, "target": target})
    assert kinds(evidence) == expected


@pytest.mark.parametrize(("reason", "is_lost"), [("Stop.", False), ("No such stop.", True)])
def test_only_a_real_stop_may_cancel_an_approved_call(reason, is_lost):
    evidence = story()
    evidence.stored["operations"][4].update(status="cancelled", result={"output": reason})
    assert (Kind.LOST_DECISION in kinds(evidence)) == is_lost
