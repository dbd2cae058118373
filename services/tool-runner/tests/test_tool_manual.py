"""The examples of docs/tools.md, and the `handrail tools` commands."""

import asyncio
import json
import re
import shlex
import sys

from handrail_tools.settings import ToolsSettings
from tests.harness import ROOT, eventually
from tests.harness.manual import examples_in

PAGE = (ROOT / "docs/tools.md").read_text()


async def test_the_examples_run(shop, handrail, run, monkeypatch):
    functions, subclass, client = examples_in("tools.md", "python")
    (shop.folder / "shop_tools.py").write_text(functions + subclass)
    shop.configure(tools=examples_in("tools.md", "toml")[0])
    await shop.start_reviews()
    monkeypatch.setenv("HANDRAIL_TOOLS_URL", (await shop.spawn()).url)
    monkeypatch.setenv("HANDRAIL_USER", "alice")

    commands = [shlex.split(line)[1:] for line in examples_in("tools.md", "sh")[0].splitlines()]
    listed, total, started, waiting = [await handrail(*each) for each in commands]
    assert re.search(r"refund +order, amount +Refund part or all", listed.stdout)
    assert total.json()["data"] == "120.00"
    operation_id = started.json()["operation_id"]
    assert operation_id in waiting.stdout
    assert (await shop.call("greet"))["message"] == "Hello, you"
    assert "cancelled" in (await handrail("tools", "cancel", operation_id)).stdout

    script = asyncio.create_task(run(sys.executable, "-c", client))
    (pending,) = await eventually(lambda: shop.operations(status="awaiting_review"))
    await shop.review(pending["operation_id"])
    await shop.decide(pending["operation_id"])
    success, output = (await script).stdout.split(" ", 1)
    assert success == "True"
    assert json.loads(output)["data"] == {"refunded": "20", "reference": pending["operation_id"]}


async def test_the_command_waits_for_a_call_fails_with_it_and_settles_it(shop, handrail):
    url = await shop.start(long_running_tool_timeout="100ms")
    caller = {"HANDRAIL_TOOLS_URL": url, "HANDRAIL_USER": "alice"}
    called = await handrail("tools", "call", "export", "--wait", "--json", check=False, **caller)
    assert called.returncode == 1 and "outcome_unknown" in called.json()["output"]
    operation_id = called.stderr.split()[2]
    settled = await handrail("tools", "settle", operation_id, "failed", "--json", **caller)
    assert settled.json()[0]["settled_by"] == "alice"


def test_every_setting_is_in_the_manual():
    assert [name for name in ToolsSettings.__annotations__ if f"`{name.upper()}`" not in PAGE] == []
