"""Calling tools over REST: who may, what they are told, and the limits."""

import asyncio
import json
from functools import partial

from runner_support import PUBLIC, TOOLS, output_of
from tests.harness import eventually

AWKWARD = {"z": "nul \x00 and \U0001f600", "a": 2**200 + 1, "\x00": [9007199254740993]}


async def test_a_call_answers_with_a_result_whose_output_is_json_text(shop):
    await shop.start()
    listed = (await shop.request("GET", "")).json()
    assert {"greet", "refund", "get_review"} <= {each["function"]["name"] for each in listed}

    result = (await shop.post_call("greet", id="c1")).json()
    assert json.loads(result.pop("output")) == {
        "type": "greeting",
        "message": "alice greets you",
        "session_id": "chat-1",
    }
    assert result == {
        "type": "tool-output-available",
        "toolCallId": "c1",
        "toolName": "greet",
        "success": True,
    }
    for arguments in ({"text": AWKWARD}, json.dumps({"text": AWKWARD})):
        data = (await shop.call("send", arguments, id="c2"))["data"]
        assert list(data.items()) == list(AWKWARD.items())
    assert (await shop.operations())[0]["arguments"] == {"text": AWKWARD}
    assert len(shop.effects()) == 1


async def test_sign_in_and_groups_are_checked_before_anything_is_stored(shop, token):
    shop.configure('[[policy]]\nname = "mail"\nnodes = ["sen?"]', PUBLIC + TOOLS)
    await shop.start()
    acting = partial(token, for_tools=True)
    for anonymous in ("", acting("anon_1"), acting("guest", is_anonymous=True), shop.key):
        for name in ("greet", "refund", "export", "books", "send", "get_review"):
            assert await shop.call(name, "{", token=anonymous) == {
                "type": "need_login",
                "message": f"Please sign in to use {name}",
                "session_id": "chat-1",
                "success": False,
            }
    assert (await shop.call("greet", token=shop.key, user_id="anon_2"))["type"] == "need_login"
    assert (await shop.post_call("echo", token="forged")).status_code == 401
    refused = await shop.call("books", token=acting(groups=["staff"]))
    assert (refused["error"], refused["success"]) == ("missing_group", False)
    assert refused["details"] == {"missing_groups": ["finance"]}
    assert await shop.operations(shop.key) == []
    assert (await shop.call("books", token=acting(groups=["staff", "finance"])))["success"]


async def test_only_a_service_may_name_the_user_and_groups(shop):
    await shop.start()
    seen = await shop.call("whoami", token=shop.key, user_id="bob", groups=["staff"])
    assert seen["data"] == {"user": "bob", "groups": ["staff"]}
    for claim in ({"user_id": "bob"}, {"groups": ["staff"]}):
        assert (await shop.post_call("whoami", **claim)).status_code == 403
        assert (await shop.post_call("whoami", token="", **claim)).status_code == 403


async def test_a_token_that_can_decide_reviews_is_refused(shop, token):
    await shop.start(review_audience="reviews")
    await shop.call("misbehave", {"how": "unsure"})
    operation_id = (await shop.operations())[0]["operation_id"]
    one = f"/operations/{operation_id}"
    user, admin = token(aud="reviews"), token(admin=True, aud=["reviews", "authenticated"])
    for reviewer in (user, admin):
        assert (await shop.post_call("echo", token=reviewer)).status_code == 403
        assert (await shop.request("GET", "", reviewer)).status_code == 403
        assert (await shop.request("POST", f"{one}/cancel", reviewer)).status_code == 403
    for reviewer, status in ((user, 403), (admin, 200)):
        assert (await shop.request("GET", "/operations", reviewer)).status_code == status
        assert (await shop.request("GET", one, reviewer)).status_code == status
        assert (await shop.settle(operation_id, "failed", reviewer)).status_code == status


async def test_a_bad_call_gets_an_error_that_a_model_can_act_on(shop):
    await shop.start()
    for arguments, words in [
        ('{"amount": 1', "Invalid JSON"),
        ("", "its keys are amount, currency, note"),
        ("[1]", "must be a JSON object"),
        ('{"amount": NaN}', "NaN"),
        ({}, "amount: Field required"),
        ({"amount": "lots"}, "amount: Input should be a valid integer"),
        ({"amount": 1, "amuont": 2}, "amuont: There is no such parameter"),
    ]:
        output = await shop.call("refund", arguments)
        assert (output["type"], output["error"]) == ("error", "invalid_arguments")
        assert words in output["message"] and not output["success"]
    assert output["details"]["errors"][0]["loc"] == ["amuont"]
    assert "Did you mean refund" in (await shop.call("refnud"))["message"]
    assert (await shop.call("whoami", ""))["success"]
    assert (await shop.call("greet", {"user_id": "bob"}))["error"] == "invalid_arguments"
    assert await shop.operations() == []


async def test_a_repeat_runs_nothing_and_a_changed_one_is_refused(shop, token):
    await shop.start(PUBLIC + TOOLS)
    first = await shop.call("send", {"text": 1}, id="c1")
    assert await shop.call("send", {"text": 1}, id="c1") == first
    for name, arguments in [("send", {"text": True}), ("send", "{"), ("greet", {}), ("gone", {})]:
        response = await shop.post_call(name, arguments, id="c1")
        assert (response.status_code, response.json()["code"]) == (409, "call_changed")
    assert len(shop.effects()) == 1

    await shop.call("send", {"text": 2}, id="c1", token=token("bob", for_tools=True))
    await shop.call("send", {"text": 3}, id="c1", session_id="chat-2")
    await shop.call("send", {"text": 4}, id="c1", token="")
    await shop.call("send", {"text": 5}, id="c1", token="")
    assert [each["text"] for each in shop.effects()] == [1, 2, 3, 4, 5]
    assert [(await shop.call("echo", {"value": n}, id="c2"))["data"] for n in (1, 2)] == [1, 2]

    shop.configure(tools="")
    await shop.start()
    assert await shop.call("send", {"text": 1}, id="c1") == first


async def test_whatever_a_tool_does_after_its_effect_is_reported_truly(shop, capfd):
    await shop.start(PUBLIC + TOOLS)
    endings = {
        "unknown": ("outcome_unknown", ["exit", "interrupt", "cancel", "unsure", "stop", "bug"]),
        "succeeded": ("result", ["object", "nan", "surrogate"]),
        "failed": ("error", ["refuse"]),
    }
    for name in ("misbehave", "misbehave_in_thread"):
        for status, (kind, ways) in endings.items():
            for how in ways:
                output = await shop.call(name, {"how": how})
                assert (output["type"], output["success"]) == (kind, kind == "result"), how
                assert (await shop.operations(limit=1))[0]["status"] == status
        output = await shop.call(name, {"how": "bug"})
        assert "Do not retry" in output["message"] and "hunter2" not in str(output)
        incident = output["details"]["incident_id"]
        await eventually(lambda: incident in capfd.readouterr().err)  # noqa: B023
    for name in ("misbehave_reading", "misbehave_repeatably"):
        output = await shop.call(name, {"how": "bug"})
        assert (output["type"], output["error"]) == ("error", "internal_error")
    assert (await shop.call("misbehave", {"how": "bug"}, token=""))["type"] == "outcome_unknown"
    assert (await shop.call("greet", {"who": "bug"}))["type"] == "outcome_unknown"
    assert (await shop.call("greet", {"whom": "never begun"}))["type"] == "error"
    for caller in (None, ""):
        assert (await shop.call("misbehave", {"how": "own type"}, token=caller))["success"]
        assert not (await shop.call("misbehave", {"how": "own error"}, token=caller))["success"]
    refused = await shop.call("misbehave", {"how": "refuse"})
    assert (refused["message"], refused["error"]) == ("No such order", "no_order")
    assert refused["details"] == {"order": 7}
    assert await shop.metric('handrail_tool_calls_total{outcome="unknown",tool="misbehave"}') == 8
    assert await shop.metric('handrail_tool_slots_used{kind="all"}') == 0

    await shop.start(expose_tool_errors=True)
    assert "hunter2" in (await shop.call("misbehave", {"how": "bug"}))["error"]


async def test_a_time_out_names_the_limit_and_never_claims_that_nothing_happened(shop):
    await shop.start(PUBLIC + TOOLS, tool_timeout="200ms", long_running_tool_timeout="300ms")
    export = await shop.begin("export")
    read, sent, anonymous = await asyncio.gather(
        shop.call("slow_read"), shop.call("slow_send"), shop.call("slow_send", token="")
    )
    assert (read["type"], read["error"]) == ("error", "timeout")
    assert sent["type"] == anonymous["type"] == "outcome_unknown"
    assert "0.2 s" in read["message"] and "0.2 s" in sent["message"]
    assert "Do not retry" in sent["message"]
    assert "0.3 s" in (await shop.ending(export))["message"]


async def test_a_thread_that_outlives_its_time_keeps_its_slot_and_stalls_nothing(shop):
    await shop.start(
        PUBLIC + TOOLS, tool_timeout="200ms", max_tool_threads=1, tool_turn_timeout="100ms"
    )
    assert (await shop.call("blocking", id="c1"))["type"] == "outcome_unknown"
    assert (await shop.call("echo"))["success"]
    assert (await shop.post_call("blocking", token="")).json()["code"] == "busy"
    queued = await shop.begin("blocking")
    assert shop.effects() == [{"tool": "blocking"}]

    shop.release()
    await shop.ending(queued)
    assert shop.effects()[1:3] == [
        {"tool": "blocking ended", "cancelled": True},
        {"tool": "blocking"},
    ]
    assert (await shop.call("blocking", id="c1"))["type"] == "outcome_unknown"


async def test_calls_past_the_cap_wait_in_a_bounded_line(shop):
    await shop.start(max_running_tools=2, max_tool_waiters=1, tool_turn_timeout=60)
    calls = [asyncio.create_task(shop.post_call("slow_read")) for _ in range(4)]
    refused = await next(asyncio.as_completed(calls))
    assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
    await shop.until_effects("slow_read", 2)
    assert len(shop.effects()) == 2
    shop.release()
    assert sorted(each.status_code for each in await asyncio.gather(*calls)) == [200] * 3 + [503]


async def test_output_past_the_limit_is_cut_and_marked(shop):
    await shop.start(max_tool_output_bytes=(limit := 100_000))
    for name, key in (("echo", "value"), ("send", "text")):
        room = limit - len((await shop.post_call(name, {key: ""})).json()["output"])
        assert (await shop.call(name, {key: "x" * room}))["data"] == "x" * room
        for text in ("x" * (room + 1), '"\U0001f600\x00' * 15_000):
            result = (await shop.post_call(name, {key: text})).json()
            output = output_of(result)
            assert limit * 0.9 < len(result["output"].encode()) <= limit
            assert output["truncated"] and output["success"] and "cut" in output["message"]
            assert output["partial"].startswith('{"data":"')


async def test_arguments_as_text_have_the_same_depth_limit_as_an_object(shop):
    await shop.start()
    at_limit, past = ('{"text":' + "[" * n + "]" * n + "}" for n in (62, 63))
    assert (await shop.call("send", at_limit))["success"]
    assert (await shop.call("send", json.loads(at_limit)))["success"]
    assert "nested deeper" in (await shop.call("send", past))["message"]
    assert (await shop.post_call("send", json.loads(past))).status_code == 422


async def test_each_user_and_each_anonymous_address_has_a_rate_limit(shop, token):
    token = partial(token, for_tools=True)
    await shop.start(max_tool_calls_per_second=0.01, max_tool_call_burst=3)
    for callers in ([token()] * 4, [token("bob")] * 4, ["", "", token("anon_1"), token("anon_2")]):
        responses = [await shop.post_call("echo", token=each) for each in callers]
        assert [each.status_code for each in responses] == [200, 200, 200, 429]
    assert int(responses[-1].headers["retry-after"]) > 1
    assert (await shop.post_call("echo", token=shop.key, user_id="bob")).status_code == 429

    await shop.start(max_tool_calls_per_second=20, max_tool_call_burst=1)
    await shop.call("echo")

    async def admitted():
        return (await shop.post_call("echo")).is_success

    await eventually(admitted)
