import json

import pytest

from handrail.models import Key
from handrail.models.base import check_id
from handrail_review.events.attribution import admitted
from handrail_review.events.commands import MAX_EVENTS
from history_desk import History, run_event, step_event
from tests.harness.queues import events_until

NOTE = {"event_type": "notification", "user_id": "alice", "payload": {"type": "t", "event": "e"}}


def piece(**fields):
    event = step_event(event_type="text_delta", offset=0, text="Hé") | fields
    return {name: value for name, value in event.items() if name != "status"}


@pytest.fixture
def api(desk):
    return History(desk)


@pytest.fixture
def published(api, amqp_url):
    """All that is in the stream, which a last event of the test's own shows the end of."""

    async def published():
        await api.send(run_event(run="last"))
        events = await events_until(amqp_url, lambda got: got and got[-1].get("id") == "last")
        return events[:-1]

    return published


async def test_each_users_events_arrive_in_order_and_unchanged(api, published):
    data = {"z": 10**30, "a": "\0é", "bulk": "x" * 2000}
    sent = [step_event(f"s{n}", user_id=f"u{n % 3}", input_data=data, n=n) for n in range(900)]

    assert await api.send(*sent, "", "\r", NOTE) == {"accepted": 901}

    events = await published()
    for user in range(3):
        assert [e["n"] for e in events if e["user_id"] == f"u{user}"] == list(range(user, 900, 3))
    assert {json.dumps(e["input_data"]) for e in events if "n" in e} == {json.dumps(data)}
    assert [e for e in events if "n" not in e] == [NOTE]


async def test_a_body_is_one_event_or_one_a_line_even_as_windows_saves_it(api, published):
    await api.call("service", "POST", "/events", 202, content=json.dumps(run_event(), indent=2))
    saved = "\ufeff" + "".join(json.dumps(run_event(run=run)) + "\r\n" for run in "ab")
    for media_type in ("application/x-ndjson", "application/ndjson", "application/jsonl"):
        headers = {"Content-Type": media_type}
        answer = await api.call("service", "POST", "/events", 202, headers, content=saved)
        assert answer == {"accepted": 2}
    assert [event["id"] for event in await published()] == ["run", *"ababab"]


async def test_it_sets_the_agent(api, published):
    await api.send(run_event(), run_event(agent="named"), step_event(graph_id="chat"))
    await api.send(run_event(), step_event(agent="support"), who=await api.key("support"))

    agents = [event["agent"] for event in await published()]
    assert agents == ["graph", "named", None, "support", "support"]


async def test_a_key_sends_text_which_the_history_passes_over(open_desk, amqp_url):
    api = History(await open_desk(max_replay_bytes=2000))
    key, pieces = await api.key("support"), [piece(), piece(offset=2, unknown="key")] * 20

    await api.send(step_event(event_id="once"), *pieces, who=key)
    await api.send(piece(node_exec_id="only text"), who=key)
    # Still a repeat, since text takes no room in the window.
    await api.record(step_event(status="FAILED", event_id="once"), who=key)

    await api.shows(("s1", "RUNNING"))
    events = await events_until(amqp_url, lambda got: len(got) > len(pieces))
    assert events[1:41] == [each | {"agent": "support"} for each in pieces]


def test_only_an_agents_own_keys_can_repeat_its_event_id():
    event = run_event(event_id="x" * 200)
    keys = [Key.model_construct(id=n, agent=agent, users=["*"]) for n, agent in enumerate("aab")]
    first, rotated, other, trusted = (
        check_id(admitted(event, key)["event_id"]) for key in (*keys, None)
    )
    assert first == rotated
    assert len({first, other, trusted}) == 3
    assert trusted == event["event_id"]


async def test_one_bad_line_is_named_and_nothing_is_published(api, published):
    key = await api.key("support", users=["a*"], nodes=["send"])
    invalid = [
        (step_event(status="DONE"), ["status"]),
        (run_event(user_id=""), ["user_id"]),
        (piece(offset=-1), ["offset"]),
        (piece(text=None), ["text"]),
        (run_event(agent=7), ["agent"]),
        (run_event(agent="a\nb"), ["agent"]),
        ('{"event_type": ', []),
        ('{"n": NaN}', []),
        ("[]", []),
    ]
    for line, field in invalid:
        (problem,) = (await api.send(run_event(), "", line, who=key, expect=422))["detail"]
        assert problem["loc"] == ["body", 3, *field]
    forbidden = [
        (NOTE, "only events of runs and steps"),
        (run_event(agent="billing"), "billing"),
        (run_event(user_id="bob"), "`users`"),
        (step_event(node_id="refund"), "`nodes`"),
        (piece(node_id="refund"), "`nodes`"),
        (piece(agent="billing"), "billing"),
    ]
    for line, cause in forbidden:
        detail = (await api.send(run_event(), line, who=key, expect=403))["detail"]
        assert detail.startswith("Line 2: ") and cause in detail
    await api.send(run_event(), who="root", expect=403)
    await api.send(" ", expect=422)

    assert await published() == []


async def test_a_request_is_limited_in_events_and_in_bytes(api):
    await api.send(*[NOTE] * MAX_EVENTS)
    await api.send(*[NOTE] * (MAX_EVENTS + 1), expect=413)
    await api.send(run_event(inputs={"bulk": "x" * 4 * 1024**2}), expect=413)


async def test_nothing_is_accepted_that_the_broker_has_not_confirmed(open_desk, proxy, amqp_url):
    link = await proxy(amqp_url)
    api = History(await open_desk(amqp_url=link.url))
    await api.send(run_event())

    link.refuse()
    link.cut()
    await api.send(run_event(), expect=503)

    link.restore()
    await api.send(run_event())
