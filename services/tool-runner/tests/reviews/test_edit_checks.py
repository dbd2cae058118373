"""A reviewer's edit meets its tool before any vote counts; and who sees facts and totals."""

import json

import pytest

from fact_support import open_shop, review_api, seen
from runner_support import bearer

REFUND = {"order": "A", "amount": 100, "currency": "EUR"}
SHIPMENT = {"boxes": 2, "city": "OSLO", "tries": 0}


@pytest.fixture
def sam(token):
    return token("sam", ["support"])


async def check(shop, id, token, edit):
    return await review_api(shop, f"/items/{id}/check", token, {"reviewed_data": edit})


async def act(shop, id, token, edit, approved=True):
    item = {"node_exec_id": id, "approved": approved, "reviewed_data": edit}
    return await review_api(shop, "/action", token, {"reviews": [item]})


def refusal(response):
    assert (response.status_code, response.json()["code"]) == (400, "invalid_edit"), response.text
    return response.json()["detail"]


async def test_what_the_tool_refuses_is_refused_and_the_review_still_waits(shop, monkeypatch, sam):
    await open_shop(shop, monkeypatch)
    refund, ship = await shop.begin("refund", REFUND), await shop.begin("ship", SHIPMENT)
    before = [await seen(shop, id) for id in (refund, ship)]
    for id, edit, words in [
        (refund, REFUND | {"amount": "-5"}, "amount"),
        (refund, REFUND | {"order": "none"}, "There is no order none"),
        (ship, SHIPMENT | {"boxes": 3}, "boxes: must be even"),
        (ship, SHIPMENT | {"tries": 1}, "tries: validation changes it each time"),
        (ship, [1], "object"),
    ]:
        assert words in refusal(await check(shop, id, sam, edit))
        assert words in refusal(await act(shop, id, sam, edit))
    assert [await seen(shop, id) for id in (refund, ship)] == before


async def test_an_edit_that_the_tool_would_change_runs_only_as_completed(shop, monkeypatch, sam):
    await open_shop(shop, monkeypatch)
    for name, arguments, edit, words, completed in [
        ("refund", REFUND, {"order": "A", "amount": 40}, "currency: it is missing", {"amount": 40}),
        ("ship", SHIPMENT, SHIPMENT | {"city": "rome"}, "city: it would become", {"city": "ROME"}),
    ]:
        id = await shop.begin(name, arguments)
        assert words in refusal(await act(shop, id, sam, edit))
        payload = (await check(shop, id, sam, edit)).json()["payload"]
        assert payload == arguments | completed
        (await act(shop, id, sam, payload)).raise_for_status()
        assert (await shop.ending(id))["status"] == "succeeded"
    assert shop.effects("refund") == [{"tool": "refund", "amount": "40", "currency": "EUR"}]
    assert shop.effects("ship") == [{"tool": "ship", "boxes": 2, "city": "ROME"}]


async def test_an_edit_is_judged_by_fresh_facts(shop, monkeypatch, sam):
    await open_shop(shop, monkeypatch)
    id = await shop.begin("refund", REFUND)
    edit, facts = REFUND | {"amount": 121}, {"paid": 120.1, "left": -0.9}

    answer = (await check(shop, id, sam, edit)).json()
    judged = {"totals": {"refunded": 121}, "policy": "more-than-paid", "quorum": 2}
    assert answer == {"payload": edit, "facts": facts, "makes_unknown": [], **judged}
    failed = (await check(shop, id, sam, REFUND | {"order": "list"})).json()
    assert (failed["facts"], failed["policy"]) == (None, "more-than-paid")
    assert (await seen(shop, id))["policy"] == "usual"

    (await act(shop, id, sam, edit)).raise_for_status()
    review = await seen(shop, id)
    assert (review["status"], review["policy"]) == ("WAITING", "more-than-paid")
    assert (review["facts"], review["totals"]) == (facts, {"refunded": 121})


async def test_without_the_tool_only_an_edit_that_needs_facts_waits(shop, monkeypatch, sam):
    async def begin_three():
        calls = ("refund", REFUND), ("ship", SHIPMENT), ("refund", REFUND | {"order": "list"})
        return [await shop.begin(*each) for each in calls]

    async def edit(refund, ship, failed):
        for id, who in ((refund, sam), (failed, shop.token("fay", ["finance"]))):
            for ask in (check, act):
                assert (await ask(shop, id, who, REFUND | {"amount": 40})).status_code == 503
        assert (await act(shop, refund, sam, None)).json()["approved_count"] == 1

        assert "boxes" in refusal(await act(shop, ship, sam, SHIPMENT | {"boxes": "many"}))
        assert (await check(shop, ship, sam, {"boxes": 3})).json()["payload"] == {"boxes": 3}
        assert (await act(shop, ship, sam, {"boxes": 3})).json()["approved_count"] == 1

    await open_shop(shop, monkeypatch)
    with_no_runner, with_no_tool = await begin_three(), await begin_three()
    await shop.serve.stop(shop.url)
    await edit(*with_no_runner)
    await shop.start(tools="", at=shop.url)
    await edit(*with_no_tool)


async def test_only_those_who_decide_may_check_and_only_the_service_key_asks_the_runner(
    shop, monkeypatch, sam
):
    await open_shop(shop, monkeypatch)
    id = await shop.begin("refund", REFUND)
    edit = REFUND | {"amount": 40}
    for token, status in ((shop.token(), 403), (shop.token("eve"), 404), (shop.key, 403)):
        assert (await check(shop, id, token, edit)).status_code == status
    question = {"operation_id": id, "arguments": edit}
    for token in (sam, shop.token("root", admin=True)):
        assert (await shop.request("POST", "/check", token, json=question)).status_code == 403
    assert len(shop.effects("facts")) == 1


async def test_only_reviewers_and_admins_see_facts_and_totals(shop, monkeypatch):
    monkeypatch.setenv("HANDRAIL_REVIEW_AUDIENCE", "reviews")
    await open_shop(shop, monkeypatch)

    def person(*who, **claims):
        return shop.token(*who, aud=["authenticated", "reviews"], **claims)

    async def sees(id, token):
        review = await seen(shop, id, token)
        assert (review["facts"] is None) == (review["totals"] is None)
        return review["facts"] is not None

    admin = person("root", admin=True)
    made = await shop.http.post(
        f"{shop.review_url}/api/keys", json={"agent": "desk"}, headers=bearer(admin)
    )
    key = made.raise_for_status().json()["key"]
    usual = await shop.begin("refund", REFUND, token=key, user_id="alice")
    own = await shop.begin("refund", REFUND | {"amount": 5})
    await shop.call("refund", REFUND | {"amount": 0.5}, id="tiny")
    [tiny] = [each["operation_id"] for each in await shop.operations(tool_call_id="tiny")]

    assert await sees(usual, person("sam", ["support"]))
    assert await sees(usual, admin)
    assert await sees(tiny, admin)
    assert await sees(own, person("alice"))
    for token in (shop.key, key, person("alice"), person("alice", ["support"])):
        assert not await sees(usual, token)
    assert not await sees(own, shop.token("alice", for_tools=True)), (
        "the token that her agent holds"
    )
    assert not await sees(tiny, person("alice")), "a policy decided it, and not she"

    told = [
        await shop.call("get_review", {"node_exec_id": own}),
        await shop.call("list_pending_reviews"),
        await shop.operation(own),
    ]
    assert all(own in json.dumps(each) and "paid" not in json.dumps(each) for each in told)


async def test_the_command_edits_a_call_and_names_what_is_left_out(shop, monkeypatch, handrail):
    await open_shop(shop, monkeypatch)
    id = await shop.begin("refund", REFUND)
    as_sam = (id, "--user", "sam", "--group", "support")

    shown = await handrail("reviews", "show", *as_sam)
    assert '"paid": 120.1' in shown.stdout
    assert '"refunded": 100' in shown.stdout
    approve = ("reviews", "approve", *as_sam, "--data")
    refused = await handrail(*approve, '{"order": "A", "amount": 40}', check=False)
    assert 'currency: it is missing, and would become "EUR"' in refused.stderr
    await handrail(*approve, json.dumps(REFUND | {"amount": 40}))
    assert (await shop.ending(id))["arguments"] == REFUND | {"amount": 40}
