"""The manual's recipes and its guide to budgets do what those pages say."""

import json
import re
import shlex

import pytest

from fact_support import open_shop, review_api, seen
from tests.harness.commands import invoke
from tests.harness.manual import examples_in, text_of

RECIPES = text_of("recipes.md").split("\n## ")[1:]
ROW = re.compile(r"^\| `(\w+)` \| `(\w+)` \| `(.*)` \| (.*) \|$", re.MULTILINE)
STATUSES = {"allowed": "APPROVED", "denied": "REJECTED"}


@pytest.fixture(autouse=True)
def _shop_py(tmp_path):
    (tmp_path / "shop.py").write_text(*examples_in("budgets.md", "python"))


async def call(shop, id, agent, node, data):
    await shop.call(node, data, id=id, token=shop.key, user_id="alice", agent=agent)
    [operation] = await shop.operations(tool_call_id=id)
    return await seen(shop, operation["operation_id"])


async def request(shop, id, agent, node, data):
    ids = {"user_id": "alice", "graph_exec_id": "run", "node_exec_id": id}
    body = ids | {"graph_id": agent, "node_id": node, "input_data": data}
    return (await review_api(shop, "/request", shop.key, body)).json()["review"]


async def approve_in_turn(shop, review, groups):
    id, status = review["node_exec_id"], review["status"]
    for number, group in enumerate(groups):
        assert status == "WAITING"
        assert not (await seen(shop, id, shop.token("alice", [group])))["may_decide"]
        vote = {"node_exec_id": id, "approved": True, "digest": review["digest"]}
        voter = shop.token(f"voter-{number}", [group])
        answer = await review_api(shop, "/action", voter, {"reviews": [vote]})
        status = answer.raise_for_status().json()["reviews"][0]["status"]
    return status


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda text: text.partition("\n")[0])
async def test_a_recipe_does_what_its_table_says(recipe, shop):
    [config] = re.findall(r"```toml\n(.*?)```", recipe, re.DOTALL)
    shop.configure(config, tools="")
    ask = call if "shop.py" in config else request
    await (shop.start_both() if ask is call else shop.start_reviews())

    rows = ROW.findall(recipe)
    assert len(rows) == recipe.count("\n| `") > 1
    for number, (agent, node, data, result) in enumerate(rows):
        review = await ask(shop, f"row-{number}", agent, node, json.loads(data))
        status = await approve_in_turn(shop, review, re.findall(r"`(\w+)`", result))
        assert status == STATUSES.get(result, "APPROVED"), (number, result)


async def test_the_page_on_budgets_is_true(shop, monkeypatch):
    await open_shop(shop, monkeypatch, config=examples_in("budgets.md", "toml")[0])
    refund = {"order": "A-17", "amount": 499}
    reviews = [await call(shop, f"call-{n}", "support", "refund", refund) for n in range(5)]
    assert [review["policy"] for review in reviews] == [*["small"] * 4, "over-budget"]
    assert await approve_in_turn(shop, reviews[-1], ["leads", "finance", "finance"]) == "APPROVED"

    review = await call(shop, "other", "billing", "refund", refund)
    path, lead = f"/items/{review['node_exec_id']}/check", shop.token("lee", ["leads"])
    refused, completed = [
        (await review_api(shop, path, lead, {"reviewed_data": refund | {"amount": amount}})).json()
        for amount in ("-5", 40)
    ]
    assert (refused["code"], "amount" in refused["detail"]) == ("invalid_edit", True)
    assert completed == json.loads(*examples_in("budgets.md", "json"))


def test_the_page_on_marks_is_true(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "handrail.toml").write_text(*examples_in("marks.md", "toml"))
    _, *command = shlex.split(*examples_in("marks.md", "sh"))
    assert "Meets refund-after-reading" in invoke(*command).output
    assert "Meets small-refunds: allow" in invoke(*command[:-2]).output
