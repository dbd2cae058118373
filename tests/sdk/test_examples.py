import asyncio
import os
import runpy
import signal
import sys

import pytest
from playwright.async_api import expect

from handrail import AsyncRun
from tests.harness import ROOT, eventually
from tests.sdk.desk import EDITED, EXAMPLE, OWNER, statuses


@pytest.mark.parametrize(
    "script", ["plain.py", "with_langchain.py", "with_openai_agents.py", "with_pydantic_ai.py"]
)
async def test_the_refund_desk_pays_the_edited_amount_once(script, desk, monkeypatch, capsys):
    await desk.start("tools")
    # In this process, which loads each framework once for all its tests.
    monkeypatch.syspath_prepend(EXAMPLE)
    arguments = ["--user", OWNER, "--amount", "900", "--run-id", "ticket"]
    monkeypatch.setattr(sys, "argv", [script, *arguments])
    agent = asyncio.create_task(asyncio.to_thread(runpy.run_path, str(EXAMPLE / script)))
    review = await desk.waiting()
    # `capsys.readouterr` would drop what that thread prints as it is read.
    await eventually(lambda: review.node_exec_id in sys.stdout.getvalue())

    await desk.decide(review, user="finance-1", groups=["finance"], reviewed_data=EDITED)
    assert (await desk.read(review)).status == "WAITING"
    await desk.decide(review, user="finance-2", groups=["finance"])

    await agent
    assert desk.refunds() == [40]
    assert statuses(await desk.events("ticket"), "look_up_order")[-1] == "COMPLETED"


async def test_an_orders_first_small_refund_needs_nobody_and_its_second_waits(desk):
    await desk.start("tools")
    small = {"order_id": "A-1043", "amount": 10}
    async with AsyncRun("refund-desk", user_id=OWNER) as run:
        assert (await run.call_tool("refund", small)).success
        second = asyncio.ensure_future(run.call_tool("refund", small, key="second"))
        review = await desk.waiting()
        assert (review.facts["refunded"], review.totals) == (10, {"refunded": 20})
        await desk.decide(review, approved=False)
        assert not (await second).success
    assert desk.refunds() == [10]


async def test_ctrl_c_reaches_a_call_that_waits_in_one_of_langgraphs_threads(desk, launch):
    await desk.start("tools")
    agent = await launch(sys.executable, EXAMPLE / "with_langchain.py", "--user", OWNER)
    review = await desk.waiting()
    os.kill(agent.pid, signal.SIGINT)
    await agent.wait()

    assert agent.log().strip().endswith("KeyboardInterrupt")
    assert (await desk.read(review)).resolution == "cancelled"


async def test_the_bare_page_shows_what_the_bare_publisher_sent(
    desk, environment, run, token, page
):
    await desk.start("gateway")
    await page.goto((ROOT / "examples/watch.html").as_uri())
    await page.get_by_label("Gateway").fill(environment["HANDRAIL_GATEWAY_URL"])
    await page.get_by_label("Token").fill(token(OWNER))
    await page.get_by_label("Run id").fill("run-1")
    await page.get_by_role("button").click()
    await expect(page.get_by_role("status")).to_have_text("Watching run-1")

    await run(sys.executable, ROOT / "examples/publish_events.py", OWNER, "run-1")

    await expect(page.get_by_role("listitem")).to_have_text(
        [
            "nightly-report: RUNNING",
            "count_orders: RUNNING",
            "count_orders: COMPLETED",
            "nightly-report: COMPLETED",
        ]
    )
