"""Budgets, and what else a decision rests on: marks, the account used, and a changed tool."""

import re

from playwright.async_api import expect

from inbox_desk import choose, confirm, press
from operator_desk import check_both_looks, open_as_auditor, open_dialog

POLICIES = """
[[total]]
name = "refunded"
nodes = ["refund"]
sum = "data.amount"
per = ["agent"]
limit = 2000
unit = "EUR"
period = "day"
tz = "Europe/Berlin"

[[total]]
name = "mails_sent"
nodes = ["mail"]
sum = "1"
window = "12h"

[[mark]]
name = "read_outside"
nodes = ["fetch_page"]

[[policy]]
name = "needs-finance"
nodes = ["refund"]
when = "over.refunded || marks.read_outside"
reviewers = ["group:finance"]

[[policy]]
name = "other-refunds"
nodes = ["refund", "fetch_page", "mail"]
action = "allow"
"""


async def test_a_budget_reads_the_same_on_its_page_and_on_a_review(desk, token, node_modules):
    await desk.start(POLICIES)
    refunds = [("support", 1500.1), ("support", 600.2), ("<b>returns</b>", 1140)]
    for number, (agent, amount) in enumerate(refunds):
        await desk.ask(f"r{number}", {"order_id": "A-1", "amount": amount}, agent=agent)
    over = "Over the limit.*Spent1,?500.10 EUR.*600.20 EUR.*now2,?100.30 EUR.*Over by100.30 EUR"

    auditor = await open_as_auditor(desk, token, "/budgets")
    refunded = auditor.locator(".part", has_text="Refunded")
    await expect(refunded).to_contain_text(
        re.compile(
            r"At most 2,?000 EUR each calendar day \(Europe/Berlin\), for each agent\. It st"
        )
    )
    support = refunded.locator(".budget", has_text="Agent: support")
    await expect(support).to_contain_text(re.compile(over))
    await expect(refunded).to_contain_text(re.compile("<b>returns</b>57% used.*Left860 EUR"))
    await expect(auditor.get_by_text("No limit. Counted in any 12 hours.")).to_be_visible()
    await check_both_looks(auditor, node_modules)

    page = await desk.open("finance-1", "/reviews/r1")
    await expect(page.get_by_role("link", name="Budgets")).to_have_count(0)
    budget = page.locator(".budget")
    await expect(budget).to_contain_text(re.compile(f"Agent: support{over}At most 2,?000 EUR each"))
    await expect(await open_dialog(page, page, "Approve")).to_contain_text(re.compile(over))
    await page.keyboard.press("Escape")
    await desk.ask("within", node="wire", user_id="finance-1", block_name="Only a test")
    await expect(page.locator(".row input")).to_have_count(2)
    await page.get_by_label("Select all").check()
    await expect(await open_dialog(page, page, "Approve selected")).to_contain_text(
        re.compile(f"1 of these counts towards a budget.*Only a test · Action: Wire.*{over}")
    )
    await check_both_looks(page, node_modules)
    await desk.decide("finance-2", "r1", approved=False)
    await auditor.evaluate("dispatchEvent(new Event('online'))")  # Or it looks again in 10 s.
    await expect(support).to_contain_text("Left499.90 EUR")


async def test_an_amount_that_is_no_number_is_warned_of_and_then_leaves_nothing_left(desk, token):
    await desk.start(POLICIES)
    await desk.ask("paid", agent="support")
    for name in ("mended", "vague"):
        await desk.ask(name, {"amount": "1,900"}, agent="support", edit_schema=None)
    warning = "This amount cannot be counted"
    page = await desk.open("finance-1", "/reviews/mended")
    await expect(page.locator(".sheet")).to_contain_text(warning)
    await page.get_by_label("Select all").check()
    dialog = await open_dialog(page, page, "Approve selected")
    await expect(dialog).to_contain_text(re.compile(f"2 of these cannot be counted.*{warning}"))
    await page.keyboard.press("Escape")
    await page.get_by_label("Select all").uncheck()
    await press(page, "Edit")
    for typed, is_warned_of in (("1.900,00", True), ("1900", False)):
        await page.get_by_label("Amount").fill(typed)
        await page.keyboard.press("Control+Enter")
        await expect(dialog.locator(".budget")).to_be_visible()
        await expect(dialog.get_by_text(warning)).to_have_count(int(is_warned_of))
        await page.keyboard.press("Escape")

    await desk.decide("finance-2", "vague")
    await desk.ask("small", agent="support")
    unknown = re.compile(
        "Agent: supportTotal unknownSpentAt least 100 EUR.*LeftUnknown"
        "The amount of 1 approved request is not a number, so this total is unknown until "
    )
    auditor = await open_as_auditor(desk, token, "/budgets")
    await expect(auditor.locator(".budget", has_text="support")).to_contain_text(unknown)
    await expect(auditor.get_by_text("This leaves out 1 approved request")).to_be_visible()
    await auditor.goto(f"{desk.url}/reviews/small")
    await expect(auditor.locator(".budget")).to_contain_text(unknown)
    await expect(auditor.get_by_text(warning)).to_have_count(0)


async def test_every_dialog_shows_marks_and_accounts_and_a_changed_tool_bars_it(desk, node_modules):
    await desk.start(POLICIES)
    await desk.ask("read", {"url": "https://example.org"}, "fetch_page")
    account = {"name": "bank", "account": "ann@example.org"}
    await desk.ask("r1", connection=account, resume_queue="tool-runner")
    await desk.ask("r2")
    grounds = re.compile(
        "Marked “Read outside”. Set by a call of fetch_page just now, in this run.*"
        "the account ann@example.org that customer-1 connected to bank"
    )
    page = await desk.open("finance-1", "/reviews/r1")
    await expect(page.locator(".sheet")).to_contain_text(grounds)
    dialog = await open_dialog(page, page, "Approve")
    await expect(dialog).to_contain_text(grounds)
    await check_both_looks(page, node_modules)

    await desk.call("POST", "/items/r1/tool", {"changed": True})
    await expect(dialog).to_contain_text("cannot be approved, since its tool has changed")
    await expect(dialog.get_by_role("button", name="Approve")).to_be_disabled()
    await choose(dialog, "Cancel")
    await expect(page.locator(".sheet")).to_contain_text("The tool has changed, so this cannot")
    await expect(page.locator(".review .actions button")).to_have_text(["Send back", "Reject"])
    await check_both_looks(page, node_modules)
    await page.get_by_label("Select all").check()
    await open_dialog(page, page, "Approve selected")
    await expect(dialog).to_contain_text(re.compile("Left out.*tool has changed.*Marked “Read"))
    await confirm(page, "Approve 1")
    assert (await desk.review("r1"))["status"] == "WAITING"

    await desk.call("POST", "/items/r1/tool", {"changed": False})
    await page.get_by_label("Select all").check()
    await expect(page.locator(".row")).not_to_contain_text("The tool has changed")
    await open_dialog(page, page, "Approve selected")
    await expect(dialog).to_contain_text(grounds)
    await confirm(page, "Approve 1")
    assert (await desk.review("r1"))["status"] == "APPROVED"
