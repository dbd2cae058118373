"""The examples of docs/tools.md, and the `handrail tools` commands."""

import asyncio
import json
import re
import shlex
import sys

from click.testing import CliRunner
from structlog.testing import capture_logs

from handrail_cli.main import main
from handrail_tools.settings import ToolsSettings
from tests.harness import ROOT, eventually
from tests.harness.manual import examples_in

PAGE = (ROOT / "docs/tools.md").read_text()


async def tools_command(url, *arguments):
    runner = CliRunner(env={"HANDRAIL_TOOLS_URL": url, "HANDRAIL_USER": "alice"})
    # The service's log would mix with the command's output.
    with capture_logs():
        return await asyncio.to_thread(
            runner.invoke, main, ["tools", *arguments], catch_exceptions=False
        )


async def test_the_examples_run(shop, handrail, run, monkeypatch):
    functions, subclass, client = examples_in("tools.md", "python")
    (shop.folder / "shop_tools.py").write_text(functions + subclass)
    monkeypatch.setenv(
        "HANDRAIL_TOOLS_URL", await shop.start_both(examples_in("tools.md", "toml")[0])
    )
    monkeypatch.setenv("HANDRAIL_USER", "alice")

    commands = [shlex.split(line)[1:] for line in examples_in("tools.md", "sh")[0].splitlines()]
    listed, total, started, waiting = [await handrail(*each) for each in commands]
    assert re.search(r"refund +order, amount +Refund part or all", listed.stdout)
    assert total.json()["data"] == "120.00"
    operation_id = started.json()["operation_id"]
    assert operation_id in waiting.stdout
    assert (await shop.call("greet"))["message"] == "Hello, you"
    cancelled = await tools_command(shop.url, "cancel", operation_id)
    assert cancelled.exit_code == 0 and "cancelled" in cancelled.stdout

    script = asyncio.create_task(run(sys.executable, "-c", client))
    (pending,) = await eventually(lambda: shop.operations(status="awaiting_review"))
    await shop.review(pending["operation_id"])
    await shop.decide(pending["operation_id"])
    success, output = (await script).stdout.split(" ", 1)
    assert success == "True"
    assert json.loads(output)["data"] == {"refunded": "20", "reference": pending["operation_id"]}


async def test_the_command_waits_for_a_call_fails_with_it_and_settles_it(shop):
    url = await shop.start(long_running_tool_timeout="100ms")
    called = await tools_command(url, "call", "export", "--wait", "--json")
    assert called.exit_code == 1 and "outcome_unknown" in json.loads(called.stdout)["output"]
    operation_id = called.stderr.split()[2]
    settled = await tools_command(url, "settle", operation_id, "failed", "--json")
    assert (settled.exit_code, json.loads(settled.stdout)[0]["settled_by"]) == (0, "alice")


def test_every_setting_is_in_the_manual():
    assert [name for name in ToolsSettings.__annotations__ if f"`{name.upper()}`" not in PAGE] == []
