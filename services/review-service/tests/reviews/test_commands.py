"""`handrail reviews` and `handrail policy`, and the examples in their two pages of the manual."""

import asyncio
import json
import re
from pathlib import Path

from handrail.models import ResumeMessage
from review_desk import REFUNDS, ids
from tests.harness.commands import invoke
from tests.harness.manual import examples_in, text_of

CONDITIONS = text_of("conditions.md")


def output_of(*arguments, **options):
    return invoke(*arguments, **options).output


async def test_the_example_of_one_review(desk, prints):
    printed = await prints("echo\n".join(examples_in("reviews.md", "sh")), desk)
    answer = json.loads(printed.splitlines()[-1])
    assert (answer["decision"]["should_proceed"], answer["first_use"]) == (True, True)
    assert answer["decision"]["review_result"]["data"] == {"amount": 40}
    assert answer["decision"]["message"] == "40 is enough"
    assert re.search(r"voucher-1 +send_voucher +alice +WAITING", printed)
    assert ResumeMessage.model_validate_json(*examples_in("resumes.md", "json")).waiting == 0


async def test_the_examples_of_policies_and_grants(open_desk, prints):
    Path("handrail.toml").write_text(*examples_in("policies.md", "toml"))
    desk = await open_desk(*examples_in("policies.md", "toml"))
    check, grant = examples_in("policies.md", "sh")
    assert await prints(check, desk) == examples_in("policies.md", "text")[0]

    await desk.refund("refund-1", 15)
    assert '"max_uses":3,"uses":0' in await prints(grant, desk)
    reviews = [await desk.refund(f"r{n}", amount) for n, amount in enumerate([21, 20, 5, 5, 5])]
    assert [review["resolution"] for review in reviews] == [None, "grant", "grant", "grant", None]


def test_the_table_of_conditions():
    rows = re.findall(r"^\| `(.+)` \| `(\{.*)` \| (.+) \|$", CONDITIONS, re.MULTILINE)
    assert len(rows) == 9
    for when, data, result in rows:
        Path("handrail.toml").write_text(f"[[policy]]\nname = 'p'\nnodes = ['n']\nwhen = '{when}'")
        answer = json.loads(output_of("policy", "check", "--node", "n", "--data", data, "--json"))
        assert answer["steps"][0]["why"].endswith(result)


def test_policy_check_validates_and_explains():
    assert "There is no handrail.toml" in output_of("policy", "check", fails=True)
    path = Path("handrail.toml")
    path.write_text(REFUNDS)
    assert "valid: 4 policies" in output_of("policy", "check")
    assert "its owner decides" in output_of("policy", "check", "--node", "mail")
    sample = ["policy", "check", "--node", "refund", "--data", "-"]
    assert "no field 'amount'" in output_of(*sample, input="{}")
    decimal = '{"properties": {"amount": {"type": ["number", "string"]}}}'
    assert "Meets tiny: allow" in output_of(*sample, "--schema", decimal, input='{"amount": "0.5"}')
    assert "Invalid JSON" in output_of(*sample, input="{", fails=True)

    path.write_text(f'[[policy]]\nname = "all"\nnodes = ["*"]\n{REFUNDS}')
    assert "'large': it can never match" in output_of("policy", "check", fails=True)
    path.write_text(f'{REFUNDS}notify = ["${{NO_SUCH_ADDRESS}}"]')
    assert "NO_SUCH_ADDRESS is not set" in output_of("policy", "check", fails=True)


async def test_reviews_are_listed_shown_and_decided(desk, monkeypatch):
    monkeypatch.setenv("HANDRAIL_REVIEW_URL", desk.url)

    async def reviews(*arguments, user="fay", **options):
        who = ["--user", user, "--group", "finance"]
        return await asyncio.to_thread(output_of, "reviews", *arguments, *who, **options)

    assert await reviews("list") == "Nothing waits for you.\n"
    first = await desk.refund("r1", 900, context="\x1b[2J\u202e", block_name="\x1b[2J")
    await desk.refund("r2", 901)
    assert ids(json.loads(await reviews("list", "--json"))) == ["r2", "r1"]
    assert "more than 1" in await reviews("list", "--limit", "1")
    shown = await reviews("show", "r1")
    assert first["digest"] in shown
    assert r"\u001b[2J\u202e" in shown
    assert "\x1b" not in shown

    Path("edit.json").write_text('{"amount": 600, "id": 9007199254740993}')
    assert "has 1 of 2 approvals" in await reviews("approve", "r1", "--data", "@edit.json")
    stale = await reviews("approve", "r1", "--digest", first["digest"], user="finn", fails=True)
    assert "has changed since you read it" in stale
    approved = await reviews("approve", "r1", user="finn")
    assert "9007199254740993" in approved
    assert approved.endswith("Approved r1\n")

    assert json.loads(await reviews("reject", "r2", "-m", "No", "--json"))["review_message"] == "No"
    assert ids(json.loads(await reviews("list", "--search", "901}", "--json"))) == ["r2"]
    assert "not found: r3" in await reviews("show", "r3", fails=True)
