import json
import re
import shlex
import sys

import psutil
import pytest

from handrail.review import ReviewClient
from tests.harness import ROOT, eventually
from tests.sdk.desk import OWNER

DEMO = [sys.executable, "-m", "handrail_cli.demo"]
AN_AGENTS_SETTINGS = {"HANDRAIL_KEY", "HANDRAIL_REVIEW_URL", "HANDRAIL_TOOLS_URL"}


@pytest.fixture
def config():
    return ROOT / "deploy/handrail_cli/demo/handrail.toml"


@pytest.fixture(autouse=True)
async def _demo_stack(desk, environment, monkeypatch, tmp_path):
    monkeypatch.setenv("HANDRAIL_DEV_DIR", str(tmp_path))
    monkeypatch.setenv("HANDRAIL_PUBLIC_URL", environment["HANDRAIL_REVIEW_URL"])
    monkeypatch.setenv("HANDRAIL_USER", OWNER)
    await desk.start("tools")


async def printed_commands(demo, least=2):
    def both():
        found = re.findall(r"^ +\S*handrail (reviews approve .*)\n", demo.log(), re.MULTILINE)
        return len(found) >= least and [shlex.split(command) for command in found]

    return await eventually(both)


def settings_of_the_agent(demo):
    [agent] = psutil.Process(demo.pid).children()
    return {name for name in agent.environ() if name.startswith("HANDRAIL_")}


async def test_the_printed_commands_finish_the_demo_across_restarts_each_with_only_a_new_key(
    launch, handrail, tmp_path
):
    demo = await launch(*DEMO)
    _, with_an_edit = await printed_commands(demo)
    assert settings_of_the_agent(demo) == AN_AGENTS_SETTINGS
    await demo.stop()
    await handrail(*with_an_edit)

    demo = await launch(*DEMO)
    first, second = await printed_commands(demo)
    assert "approved with your edit" in demo.log()
    assert settings_of_the_agent(demo) == AN_AGENTS_SETTINGS
    await demo.stop()
    await handrail(*first)

    demo = await launch(*DEMO)
    assert await printed_commands(demo) == [first, second]
    await handrail(*second)

    assert await demo.wait() == 0
    assert "Refunded, once" in demo.log()
    ledger = (tmp_path / "demo/ledger.jsonl").read_text()
    assert json.loads(ledger) == {"order": "A-1042", "amount": 40}
    keys = (await handrail("keys", "list", "--agent", "support-desk", "--json")).json()
    assert [bool(key["revoked_at"]) for key in keys] == [False, True, True]


async def test_the_printed_link_signs_in_and_a_rejection_ends_the_demo(desk, launch, tmp_path):
    demo = await launch(*DEMO)
    await printed_commands(demo)
    async with ReviewClient(token=re.search(r"/#token=(\S+)", demo.log())[1]) as reviews:
        [review] = await reviews.pending()
    assert review.may_decide
    assert review.editable

    await desk.decide(review, approved=False, message="Not today")

    assert await demo.wait() == 0
    assert "nothing is refunded: Not today" in demo.log()
    assert list((tmp_path / "demo").iterdir()) == []


async def test_a_refund_of_more_than_was_paid_needs_a_director_too(desk, launch, handrail):
    demo = await launch(*DEMO)
    offer = await desk.waiting()
    await desk.decide(offer, reviewed_data=offer.payload | {"amount": 121})

    *_, first, second, director = await printed_commands(demo, least=5)
    assert (await handrail(*director, check=False)).returncode != 0
    for command in (first, second, director):
        await handrail(*command)
    assert await demo.wait() == 0
    assert "Refunded, once" in demo.log()
