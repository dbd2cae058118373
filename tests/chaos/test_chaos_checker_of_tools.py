"""The checker's rules for workers, deploys, text, resumes, marks, days, Slack and tokens."""

import pytest

from tests.chaos import checker
from tests.chaos.checker import Kind
from tests.chaos.evidence import Evidence
from tests.chaos.test_chaos_checker import drop, find, kinds

MIDNIGHT = 60
CLAIMED = "1970-01-01T00:00:20Z"
YESTERDAY, TODAY = "1970-01-01T00:00:59Z", "1970-01-01T00:01:01Z"


def story():
    """One call of each newer kind, a shop that spends its budget on two days, and a chat."""
    stored = {"operations": [], "reviews": [], "sessions": [], "tokens": []}
    evidence = Evidence([], [], [], [], [], None, stored, [{"replica": "tools-1"}] * 2)

    def note(what, time=0, **facts):
        evidence.journal.append({"what": what, "time": time, **facts})

    def call(order, tool, voter=None, at=TODAY, dispatch=(), via=None, **arguments):
        paid, about = {"order": order, **arguments}, {"order": order, "agent": "bot"}
        note("call", 10, **about, tool=tool, user="u", arguments=paid, resume_queue="agents")
        for told in ("operation_started", "result"):
            note("answer", order=order, output={"type": told})
        note("resumed", id=order, agent="bot", found="succeeded")
        evidence.dispatches.append({"order": order, "time": 20, **dict(dispatch)})
        evidence.ledger.append(dict(paid))
        operation = {"operation_id": order, "tool_call_id": order, "status": "succeeded"}
        stored["operations"].append(
            operation | {"agent": "bot", "user_id": "u", "started_at": CLAIMED}
        )
        review = {"node_exec_id": order, "agent": "bot", "status": "APPROVED", "reviewed_at": at}
        stored["reviews"].append(review | {"votes": [{"user_id": voter}] * bool(voter)})
        trail = {"requested": {"payload": paid}, "decided": {"status": "APPROVED"}}
        if voter:
            note("vote", order=order, voter=voter, approved=True, payload=paid, pressed="d")
            trail["voted"] = {"approved": True, "via": via}
        for event, details in (trail | {"outcome": {"status": "succeeded"}}).items():
            record = {"event": event, "node_exec_id": order, "actor": f"user:{voter}"}
            evidence.audit.append(record | {"digest": "d", "details": details})

    for what in ("fault", "healed"):
        note(what, 500, kind="deploy", target="tools-1")
    call("transfer", "transfer", "ann", dispatch={"edition": "cents"}, unit="cents")

    note("reading", order="marked")
    note("read", 9, order="marked")
    call("marked", "post", "ann")
    call("unmarked", "post")

    note("midnight", at=MIDNIGHT)
    call("yesterday", "voucher", at=YESTERDAY, shop="s", amount=2000)
    call("today", "voucher", shop="s", amount=2000)
    budget = {"per": ["s"], "spent": "2000", "reserved": "0", "resets_at": "1970-01-02T00:01:00Z"}
    stored["budgets"] = [budget]

    call("pressed", "refund", "first", via="slack", amount=1)
    note("shown as counted", order="pressed", voter="first")

    note("refresh", 15, user="u", token="r1")
    note("issued", user="u", token="a", until=19)
    call("mail", "send_mail", "ann", dispatch={"token": "a"})

    pieces = [{"offset": 0, "text": "😀 H"}, {"offset": 3, "text": "i"}, {"whole": ["😀 Hi"]}]
    note("chat", id="c", text="😀 Hi", connections=[pieces, [{"whole": ["😀 Hi"]}], []])
    return evidence


def noted(evidence, what, **facts):
    return find(evidence.journal, what=what, **facts)


def review_of(evidence, order):
    return find(evidence.stored["reviews"], node_exec_id=order)


def socket(evidence):
    return noted(evidence, "chat")["connections"][0]


def refresh_again(evidence, time):
    evidence.journal.append(noted(evidence, "refresh") | {"time": time})


def test_a_true_story_passes():
    assert checker.check(story()) == []


@pytest.mark.parametrize(
    ("kind", "falsify"),
    [
        (Kind.CRASH_SPREAD, lambda e: e.workers.append({"replica": "tools-1"})),
        (Kind.CRASH_SPREAD, lambda e: noted(e, "fault").update(kind="freeze")),
        (Kind.OTHER_TOOL, lambda e: e.dispatches[0].update(edition="euros")),
        (Kind.UNAPPROVED, lambda e: drop(e.journal, what="vote", order="transfer")),
        (Kind.TEXT, lambda e: socket(e).pop(0)),
        (Kind.TEXT, lambda e: socket(e).pop(1)),
        (Kind.TEXT, lambda e: socket(e).insert(1, socket(e)[1])),
        (Kind.TEXT, lambda e: socket(e)[1].update(text="o")),
        (Kind.TEXT, lambda e: socket(e)[2].update(whole=["Hi"])),
        (Kind.RESUME, lambda e: drop(e.journal, what="resumed")),
        (Kind.RESUME, lambda e: noted(e, "resumed").update(agent="another")),
        (Kind.RESUME, lambda e: noted(e, "resumed").update(found="running")),
        (Kind.MARK, lambda e: review_of(e, "marked")["votes"].clear()),
        (Kind.MARK, lambda e: review_of(e, "unmarked").update(marks=[{"node_id": "fetch_page"}])),
        (Kind.OVER_BUDGET, lambda e: review_of(e, "yesterday").update(reviewed_at=TODAY)),
        (Kind.BUDGET, lambda e: e.stored["budgets"][0].update(spent="4000")),
        (Kind.BUDGET, lambda e: e.stored["budgets"][0].update(spent="1999")),
        (Kind.BUDGET, lambda e: e.stored["budgets"][0].update(reserved="1")),
        (Kind.BUDGET, lambda e: e.stored["budgets"][0].update(resets_at=TODAY)),
        (Kind.BUDGET, lambda e: e.stored["budgets"].clear()),
        (Kind.SLACK, lambda e: noted(e, "vote", order="pressed").update(pressed="stale")),
        (Kind.SLACK, lambda e: e.audit.append(find(e.audit, event="voted", actor="user:first"))),
        (Kind.SLACK, lambda e: noted(e, "shown as counted").update(voter="second")),
        (Kind.TOKEN, lambda e: noted(e, "issued").update(user="another")),
        (Kind.TOKEN, lambda e: noted(e, "issued").update(until=17)),
        (Kind.TOKEN, lambda e: e.stored["tokens"].append("a log")),
        (Kind.REFRESH, lambda e: refresh_again(e, 15.1)),
        (Kind.REFRESH, lambda e: refresh_again(e, 499)),
    ],
)
def test_each_falsehood_is_found(kind, falsify):
    evidence = story()
    falsify(evidence)
    assert kind in kinds(evidence)


def test_a_fault_excuses_a_refresh_that_was_lost_and_no_race_after_it():
    evidence = story()
    noted(evidence, "refresh").update(time=510)
    refresh_again(evidence, 520)
    assert kinds(evidence) == set()
    evidence.journal[-1]["time"] = 510.1
    assert kinds(evidence) == {Kind.REFRESH}


@pytest.mark.parametrize(
    ("order", "expected"), [("transfer", set()), ("yesterday", {Kind.LOST_DECISION})]
)
def test_a_deploy_may_end_only_a_call_whose_tool_has_no_version(order, expected):
    evidence = story()
    for held in (evidence.ledger, evidence.dispatches):
        drop(held, order=order)
    find(evidence.stored["operations"], tool_call_id=order)["status"] = "failed"
    told = noted(evidence, "answer", order=order, output={"type": "result"})
    told["output"] = {"type": "error", "error": "tool_changed"}
    assert kinds(evidence) == expected
