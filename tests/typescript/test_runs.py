"""The packed SDK, against real services."""

import asyncio

import pytest

import handrail
from handrail.review import ReviewClient
from tests.harness import eventually
from tests.sdk.desk import EDITED, OWNER, REFUND, statuses


async def reviews_by_name():
    async with ReviewClient() as reviews:
        return {review.node_id: review for review in (await reviews.history()).items}


@pytest.mark.parametrize("key", ["organisation", "personal", "service"])
async def test_a_whole_run_needs_only_two_addresses_and_a_key(
    key, desk, admin, start, agent_settings, environment
):
    await desk.start("tools")
    made = {"agent": "support", "id_prefix": ""}
    if key == "personal":
        made = await admin("POST", "/api/keys", agent="laptop", personal=True)
        agent_settings["HANDRAIL_KEY"] = f" {made['key']}\r\n"
    elif key == "service":
        made["agent"] = "desk"
        service_key = environment["HANDRAIL_SERVICE_KEY"]
        agent_settings |= {"HANDRAIL_KEY": "", "HANDRAIL_SERVICE_KEY": f"{service_key}, older"}
    agent = await start("whole", runId="a/b ?#%é")

    asked = []
    for vote in ({"reviewed_data": "A-1042"}, {"reviewed_data": EDITED}, {"reviewed_data": EDITED}):
        await agent.waits(len(asked) + 1)
        asked.append(await desk.decide(**vote))

    assert await agent.result() == EDITED
    assert (agent.said("acted"), desk.refunds()) == ([EDITED], [40])
    assert {review.agent for review in asked} == {made["agent"]}
    assert asked[1].node_exec_id.startswith(made["id_prefix"])
    assert (await desk.read(asked[1])).outcome.status == "succeeded"
    events = await desk.events("a/b ?#%é")
    assert statuses(events) == ["RUNNING", *["REVIEW", "RUNNING"] * 3, "COMPLETED"]
    assert statuses(events, "think") == ["RUNNING", "COMPLETED"]
    assert statuses(events, "look_up_order") == ["COMPLETED"]
    assert events[-1]["outputs"] == {"result": [EDITED]}
    assert "thought" in str(events)
    assert "a secret" not in str(events)


async def whole_run(acted):
    """The scenario `whole`, in Python."""
    async with handrail.AsyncRun("desk", user_id=OWNER, run_id="r", pause_after=0) as run:
        async with run.step("think"):
            pass
        refund = {"amount": 100.0, "order_id": await run.ask("which", "Which order?")}
        try:
            async with await run.review("offer", refund, key="é😀", editable=True) as approved:
                acted.append(approved)
        except handrail.AlreadyDone:
            pass
        return (await run.call_tool("refund", refund | {"amount": 100})).data


@pytest.mark.parametrize("first", ["python", "typescript"])
async def test_a_run_that_pauses_in_one_sdk_resumes_in_the_other(
    first, desk, admin, start, monkeypatch
):
    await desk.start("tools", "gateway")
    key = (await admin("POST", "/api/keys", agent="laptop", personal=True))["key"]
    monkeypatch.setenv("HANDRAIL_KEY", key)
    acted = []

    async def python():
        try:
            return await whole_run(acted)
        except handrail.Paused as paused:
            return paused.review_id

    async def typescript():
        agent = await start("whole", pauseAfterMs=0, apiKey=key)
        await agent.ended()
        acted.extend(agent.said("acted"))
        return [*agent.said("result"), *(error["reviewId"] for error in agent.said("error"))][0]

    one, other = (python, typescript) if first == "python" else (typescript, python)
    for attempt, vote in ((one, "A-1042"), (other, EDITED), (one, None)):
        paused_at = await attempt()
        assert (await desk.decide(reviewed_data=vote)).node_exec_id == paused_at

    assert await other() == await one() == REFUND
    assert (acted, desk.refunds()) == ([EDITED], [100])
    events = await desk.events("r")
    assert len({each["node_exec_id"] for each in events if each.get("node_id") == "think"}) == 1


async def test_a_review_has_its_options_and_announces_its_decision_on_the_queue(desk, admin, start):
    key = (await admin("POST", "/api/keys", agent="support", queues=["desk"]))["key"]
    options = {"apiKey": key, "resumeQueue": "desk", "version": 3}
    assert (await (await start("options", **options)).error())["name"] == "Paused"
    review = await desk.waiting()
    assert (review.instructions, review.context) == ("Make an offer", {"ticket": 3})
    assert (review.editable, review.graph_version) == (True, 3)
    assert round((review.expires_at - review.created_at).total_seconds() / 60) == 60
    with pytest.raises(handrail.errors.ApiError, match="maximum"):
        await desk.decide(review, reviewed_data=REFUND | {"amount": 101})
    await desk.decide(review, reviewed_data=EDITED)

    messages = []
    serving = asyncio.create_task(handrail.ResumeWorker("desk", messages.append).serve())
    await eventually(lambda: messages)
    serving.cancel()
    await asyncio.gather(serving, return_exceptions=True)
    agent = await start("options", runId=messages[0].graph_exec_id, **options)
    await agent.result()
    assert agent.said("acted") == [EDITED]


async def test_of_twelve_attempts_at_once_one_acts(desk, start):
    agent = await start("race")
    await agent.waits(12)
    await desk.decide()

    endings = await agent.result()
    assert endings.count("acted") == 1
    assert set(endings) <= {"acted", "AlreadyUsed", "AlreadyDone"}
    assert agent.said("acted") == [REFUND]
    assert "Warning" not in agent.log()
    assert (await (await start("review")).error())["name"] == "AlreadyDone"


async def test_losing_the_first_answer_to_every_request_loses_and_doubles_nothing(desk, start):
    await desk.start("tools")
    agent = await start("loseAnswers")
    for count in (1, 2):
        await agent.waits(count)
        await desk.decide()

    assert await agent.result() is True
    assert agent.said("lost") == ["claim"]
    assert (agent.said("acted"), desk.refunds()) == ([REFUND], [100])
    assert statuses(await desk.events("r")) == ["RUNNING", *["REVIEW", "RUNNING"] * 2, "COMPLETED"]


async def test_a_run_waits_through_an_outage_up_to_its_limit(desk, start, proxy, environment):
    await desk.start("tools")
    links = [await proxy(environment[f"HANDRAIL_{name}_URL"]) for name in ("REVIEW", "TOOLS")]
    agent = await start("both", reviewUrl=links[0].url, toolsUrl=links[1].url + "/")
    await agent.waits(2)
    for link in links:
        link.refuse()
    hasty = await start("review", reviewUrl=links[0].url, outageMs=200)
    assert (await hasty.error())["name"] == "Unavailable"
    await eventually(lambda: agent.log().count("Trying again for up to 600 s") >= 2)
    for review in await desk.pending():
        await desk.decide(review)
    for link in links:
        link.restore()

    assert (await agent.result())[1]["success"]
    assert (agent.said("acted"), desk.refunds()) == ([REFUND], [100])


@pytest.mark.parametrize("keep", [False, True])
async def test_an_abort_withdraws_what_waits_unless_it_is_kept(keep, desk, start):
    await desk.start("tools")
    agent = await start("both", keepReviews=keep, runId="a/b ?#%é")
    await agent.waits(2)
    agent.interrupt()

    assert (await agent.error())["name"] == "AbortError"
    found = [(each.status, each.review_message) for each in (await reviews_by_name()).values()]
    assert found == [("WAITING", None) if keep else ("REJECTED", "The run was interrupted")] * 2
    assert await desk.events("a/b ?#%é", "REVIEW" if keep else "TERMINATED")


async def test_a_run_withdraws_only_on_purpose(desk, start):
    await desk.start("tools")
    endings = await (await start("endings")).result()

    async def waiting(run_id):
        found = [each for each in await desk.pending() if each.graph_exec_id == run_id]
        return " ".join(sorted(str(each.context) for each in found))

    assert {run_id: (await waiting(run_id), status) for run_id, status in endings.items()} == {
        "left": ("earlier found found", "REVIEW"),
        "failed": ("earlier found found", "REVIEW"),
        "failedMayPause": ("earlier found found made made", "REVIEW"),
        "aborted": ("earlier", "REVIEW"),
        "withdrawn": ("", "COMPLETED"),
        "withdrawnLate": ("", "TERMINATED"),
    }


async def test_a_repeat_with_no_key_is_not_taken_for_a_new_success(desk, start):
    await desk.start("tools")
    agent = await start("repeats")
    for count in (1, 2):
        await agent.waits(count)
        await desk.decide()

    endings = await agent.result()
    assert endings.pop("reads") == [True] * 3
    assert {name: text.partition(":")[0] for name, text in endings.items()} == {
        "underWay": "InvalidData",
        "returned": "InvalidData",
        "review": "AlreadyUsed",
    }
    assert all("its own `key`" in text for text in endings.values())
    assert (desk.refunds(), agent.said("acted")) == ([100], [REFUND])


async def test_a_claim_is_also_the_dispatch_and_an_abort_during_it_does_not_act(desk, start):
    agent = await start("cycle", runId="whole")
    await agent.waits()
    await desk.decide()
    # A slow machine may also list the run's reviews at its end.
    assert (await agent.result())[:4] == ["request", "status", "request", "items"]

    agent = await start("abortAtClaim")
    review = await desk.decide()

    assert (await agent.error())["name"] == "AbortError"
    assert agent.said("acted") == []
    assert (await desk.read(review)).outcome.status == "cancelled"


async def test_a_failure_lets_a_begun_action_finish_and_withdraws_the_rest(desk, start):
    agent = await start("failBesideAnAction")
    await agent.waits(2)
    await desk.decide((await reviews_by_name())["offer"])

    assert (await agent.error())["message"] == "a secret"
    reviews = await reviews_by_name()
    assert (agent.said("acted"), reviews["offer"].outcome.status) == ([REFUND], "succeeded")
    assert reviews["other"].review_message == "The run failed with RangeError"
    assert "a secret" not in str(await desk.events("r", "FAILED"))


async def test_a_group_of_pauses_keeps_its_reviews_until_one_is_rejected(desk, start):
    assert (await (await start("either", pauseAfterMs=0)).error())["name"] == "AggregateError"
    reviews = await reviews_by_name()
    assert [review.status for review in reviews.values()] == ["WAITING"] * 2

    await desk.decide(reviews["one"], approved=False)
    await (await start("either", pauseAfterMs=0)).error()
    assert "was not approved" in (await desk.read(reviews["two"])).review_message


async def test_an_action_that_throws_is_unknown_unless_it_has_reported(desk, start):
    agent = await start("outcomes")
    await agent.waits(4)
    for review in await desk.pending():
        await desk.decide(review)
    await agent.result()

    reviews = await reviews_by_name()
    assert {name: (r.outcome.status, r.outcome.message) for name, r in reviews.items()} == {
        "bug": ("unknown", "RangeError"),
        "timeout": ("unknown", "TimeoutError"),
        "reset": ("unknown", "TypeError"),
        "own": ("failed", "Card declined"),
    }
    assert f"{reviews['own'].node_exec_id} was not recorded as succeeded" in agent.log()


async def test_a_stop_holds_an_approval_and_a_call_until_it_is_lifted(desk, admin, start):
    await desk.start("tools")
    assert (await (await start("review", pauseAfterMs=50)).error())["name"] == "Paused"
    await desk.decide()
    stop = await admin("POST", "/api/stops", reason="Too many refunds", agent="support")

    async def call_is_stopped():
        async with handrail.AsyncRun("support", user_id=OWNER) as run:
            return (await run.call_tool("look_up_order", {"order_id": "A-1042"})).stopped

    await eventually(call_is_stopped)
    error = await (await start("review")).error()
    assert (error["name"], error["status"], error["reason"]) == ("Stopped", 409, "Too many refunds")
    assert (await (await start("call")).result())["stopped"]

    await admin("DELETE", f"/api/stops/{stop['id']}")
    agent = await start("review")
    await agent.result()
    assert agent.said("acted") == [REFUND]


async def test_a_rejection_and_then_an_erasure_are_errors_of_their_own(desk, admin, start):
    await desk.start("tools")
    offering = await start("review")
    await desk.decide(approved=False, message="Not this one")
    error = await offering.error()
    assert (error["name"], error["review"]["review_message"]) == ("Rejected", "Not this one")
    assert REFUND["order_id"] not in error["printed"]
    calling = await start("call", runId="other")
    await desk.decide(message="Just this once")
    assert (await calling.result())["reviewMessage"] == "Just this once"

    erasure = await admin("POST", "/api/erasures", user_id=OWNER, reason="Asked to")

    async def has_erased_both():
        erased = (await admin("GET", f"/api/erasures/{erasure['id']}"))["erased"]
        return (erased["reviews"], erased["calls"]) == (2, 1)

    await eventually(has_erased_both)
    for agent in (await start("review"), await start("call", runId="other")):
        error = await agent.error()
        assert (error["name"], error["status"], agent.said("acted")) == ("Erased", 410, [])
    assert (offering.said("acted"), desk.refunds()) == ([], [100])


async def test_a_stop_ends_the_waits_for_a_review_and_a_call(desk, admin, start):
    await desk.start("tools")
    offering, calling = await start("review"), await start("call", runId="other")
    await asyncio.gather(offering.waits(), calling.waits())
    await admin("POST", "/api/stops", reason="Too many refunds", agent="support")

    error, result = await offering.error(), await calling.result()
    assert (error["name"], error["review"]["resolution"]) == ("Rejected", "cancelled")
    assert "Too many refunds" in error["message"]
    assert (result["success"], offering.said("acted"), desk.refunds()) == (False, [], [])


async def test_a_rate_limit_says_when_to_try_again(desk, start, monkeypatch):
    monkeypatch.setenv("HANDRAIL_MAX_TOOL_CALLS_PER_SECOND", "0.1")
    monkeypatch.setenv("HANDRAIL_MAX_TOOL_CALL_BURST", "1")
    await desk.start("tools")
    error = await (await start("tooManyCalls")).error()

    assert (error["name"], error["status"], error["code"]) == ("ApiError", 429, "rate_limited")
    assert 1 <= int(error["headers"]["retry-after"]) <= 10


async def test_large_integers_are_exact_both_ways(desk, start):
    agent = await start("integers")
    review = await desk.waiting()
    data = {"id": 1234567890123456789, "note": '\\" 1234567890123456789', "rate": 1e-7}
    assert review.payload == data
    await desk.decide(review, reviewed_data=data | {"id": -(2**70) - 1})

    await agent.result()
    assert agent.said("acted") == [data | {"id": f"{-(2**70) - 1}n"}]


async def test_a_step_that_cannot_be_shown_fails_nothing(desk, admin, start):
    key = (await admin("POST", "/api/keys", agent="support", nodes=["work.*"]))["key"]
    agent = await start("shown", apiKey=key)

    assert key not in await agent.result()
    assert agent.log().count("Watchers will not see some steps") == 1
    events = await desk.events("r")
    last = {event.get("node_id"): event for event in events}
    assert "hidden" not in last
    assert last["work.nan"]["input_data"] == {"input": "Not shown: rate: JSON may not hold NaN"}
    assert (last["work.huge"]["status"], last["work.huge"]["truncated"]) == ("COMPLETED", True)
    assert statuses(events, "work.many") == ["RUNNING", "COMPLETED"] * 300


async def test_each_mistake_is_named_and_asks_nobody(desk, start, agent_settings, environment):
    await desk.start("tools")
    expected = {
        "rounded": "InvalidData: input_data.ids.0: 1152921504606847000 is past 2^53",
        "nan": "InvalidData: input_data.amount: JSON may not hold NaN",
        "map": "InvalidData: input_data.lines: JSON may not hold a value of type Map",
        "promise": "InvalidData: input_data: JSON may not hold a value of type Promise",
        "date": "InvalidData: input_data.at: The date is invalid",
        "surrogate": "InvalidData: input_data.note: JSON text may not hold a lone surrogate",
        "cycle": "JSON is circular",
        "noAction": "InvalidData: The last argument must be a function",
        "option": 'InvalidData: There is no option "edit_schema"',
        "afterwards": "HandrailError: The run has ended",
        "misspelt": 'InvalidData: There is no option "run_id"',
        "user": "InvalidData: userId must be a string, not number",
        "dots": 'InvalidData: runId may not be ".."',
        "pause": "InvalidData: pauseAfterMs must be 0 or more",
        "outage": "InvalidData: outageMs must be 0 or more",
        "workersOutage": "InvalidData: outageMs must be 0 or more",
        "address": "ConfigurationError: toolsUrl must be an address that starts with http://",
        "key": "ConfigurationError: The key holds characters that no header can carry",
        "wrongKey": "ApiError: ",
    }
    messages = await (await start("mistakes")).result()

    assert messages.keys() == expected.keys()
    assert {name: text for name, text in messages.items() if expected[name] not in text} == {}
    assert await reviews_by_name() == {}

    # The service key must not take the place of a key in a file.
    agent_settings |= {
        "HANDRAIL_KEY": None,
        "HANDRAIL_KEY_FILE": "key.txt",
        "HANDRAIL_SERVICE_KEY": environment["HANDRAIL_SERVICE_KEY"],
    }
    error = await (await start("review", pauseAfterMs=0)).error()

    assert error["name"] == "ConfigurationError"
    assert "HANDRAIL_KEY_FILE" in error["message"]
