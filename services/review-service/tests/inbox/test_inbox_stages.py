"""A staged tool call in a real browser: its facts, its totals, and edits that its tool checks."""

import re
from pathlib import Path

from playwright.async_api import expect

from handrail.tools import ToolsClient
from handrail_tools.app import create_app
from handrail_tools.settings import ToolsSettings
from inbox_desk import check_screen, confirm, press, unroute
from operator_desk import as_admin

TOOL = '''
from handrail.tools import tool

@tool
def refund(amount: int, currency: str = "EUR"):
    """Refund an order."""

@refund.facts
def refund_facts(amount):
    return {"left": 1000 - amount}
'''
CONFIG = """
tools = ["staged_tool.py"]

[[total]]
name = "refunded"
nodes = ["refund"]
sum = "data.amount"
window = "1h"

[[policy]]
name = "staged"
nodes = ["refund"]
stages = [{reviewers = ["group:leads"]}, {reviewers = ["group:finance"]}]
"""


async def start_with_tool(desk, serve):
    runner = desk.environment["HANDRAIL_TOOLS_URL"]
    Path("staged_tool.py").write_text(TOOL)
    await desk.start(CONFIG, HANDRAIL_TOOLS_INTERNAL_URL=runner)
    await serve(create_app(ToolsSettings.from_environment(desk.variables())), at=runner)


async def test_each_stage_is_told_the_truth(desk, serve, token):
    await start_with_tool(desk, serve)
    async with ToolsClient(token=token(for_tools=True)) as tools:
        await tools.call("refund", {"amount": 900}, session_id="s", tool_call_id="c")

    lead = await desk.open("leads-1")
    await lead.locator(".row a").click()
    await expect(lead.locator(".heading .facts")).to_contain_text("Stage1 of 2")
    await expect(lead.locator(".review")).to_contain_text("not the agentLeft100")
    await expect(lead.locator(".review")).to_contain_text("by HandrailRefunded900")
    stages = ["1 approval from the leads groupNow", "1 approval from the finance groupNext"]
    await expect(lead.locator(".stages li")).to_have_text(stages)
    await press(lead, "Approve")
    await confirm(lead)
    await expect(lead.locator(".review")).to_contain_text("It waits for a later stage.Reject")

    finance = await desk.open("finance-1")
    await finance.locator(".row a").click()
    await press(finance, "Edit")
    await press(finance, "JSON")
    await finance.get_by_label("The request as JSON").fill('{"amount": 40}')
    await press(finance, "Review changes")
    dialog = finance.get_by_role("dialog")
    await expect(dialog).to_contain_text("starts again at the first stage")
    await expect(dialog).to_contain_text("will runAmount40CurrencyEUR")
    await expect(dialog).to_contain_text("not the agentLeft960")
    await confirm(finance)
    await expect(finance.get_by_text("Your edit is recorded")).to_be_visible()

    await expect(lead.locator(".review")).to_contain_text("not the agentLeft960")
    await expect(lead.locator(".heading .facts")).to_contain_text("Stage1 of 2")


async def test_every_approving_dialog_shows_the_same_grounds_on_a_small_phone(
    desk, serve, token, node_modules
):
    await start_with_tool(desk, serve)
    async with ToolsClient(token=token(for_tools=True)) as tools:
        arguments = {"amount": 12500, "currency": "EU\u200bR"}
        await tools.call("refund", arguments, session_id="s", tool_call_id="c")
    phone = {"width": 320, "height": 640}
    page, behind = [await desk.open(user, viewport=phone) for user in ("leads-1", "leads-2")]
    dialog, bulk = page.get_by_role("dialog"), behind.get_by_role("dialog")
    grounds = re.compile("1 more approval.*invisible.*Amount12500.*Refunded12500.*Left-11500")
    await behind.get_by_label("Select all").check()
    await press(behind, "Approve selected")
    await expect(bulk).to_contain_text(grounds)
    await page.locator(".row a").click()
    await press(page, "Approve")
    await expect(dialog).to_contain_text(grounds)
    await check_screen(page, node_modules)

    (review,) = (await desk.call("GET", "/items"))["items"]
    erasure = {"node_exec_id": review["node_exec_id"], "reason": "They asked"}
    await behind.route(re.compile("/items"), lambda route: route.abort())
    await as_admin(desk, "POST", "/api/erasures", erasure)
    await expect(dialog).to_have_count(0)
    await expect(page.locator("body")).not_to_contain_text("12500")
    # This page has missed the news, and finds only that the review no longer waits.
    await unroute(behind, re.compile("/items"))
    await expect(bulk).to_have_count(0, timeout=30_000)
    await expect(behind.locator("body")).not_to_contain_text("12500")
