"""Editing in a real browser: what will run is what the person saw and meant."""

import re
from pathlib import Path

from playwright.async_api import expect

from handrail.tools import ToolsClient
from handrail_tools.app import create_app
from handrail_tools.settings import ToolsSettings
from inbox_desk import check_screen, choose, confirm, press, visit
from tests.harness import eventually

TOOLS = '''
import json
from decimal import Decimal
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, field_validator

from handrail.tools import ToolError, tool

class Line(BaseModel):
    sku: str
    qty: Annotated[int, Field(title="Quantity")] = 1

    @field_validator("sku")
    def is_known(cls, sku):
        if sku == "gone":
            raise ValueError("We no longer sell that")
        return sku

AMOUNT = Field(gt=0, decimal_places=2, description="In euros")

@tool
def pay(amount: Annotated[Decimal, AMOUNT], lines: list[Line] = []):
    """Pay an invoice."""
    ran = [str(amount), [line.model_dump() for line in lines]]
    Path("ran.json").write_text(json.dumps(ran))

@pay.facts
def pay_facts(amount):
    if amount == 13:
        raise ToolError("The bank is closed today")
    return {"left": str(5000 - amount)}
'''
CONFIG = """
tools = ["paying_tool.py"]

[[policy]]
name = "never"
nodes = ["pay"]
when = "data.amount > 9000"
action = "deny"

[[policy]]
name = "large"
nodes = ["pay"]
when = "data.amount > 2000"
reviewers = ["group:finance"]
quorum = 2

[[policy]]
name = "small"
nodes = ["pay"]
reviewers = ["group:support"]
allow_grants = true
"""
MAIL = "Dear Ann,\r\n\r\n" + "We have looked into your order again. " * 120 + "It ships on Monday."
LARGE = {"order_id": "A-1042", "amount": 900}


async def start_with_tools(desk, serve):
    runner = desk.environment["HANDRAIL_TOOLS_URL"]
    Path("paying_tool.py").write_text(TOOLS)
    await desk.start(CONFIG, HANDRAIL_TOOLS_INTERNAL_URL=runner)
    await serve(create_app(ToolsSettings.from_environment(desk.variables())), at=runner)


async def test_an_edit_is_read_rightly_or_refused_beside_its_field(
    desk, serve, token, node_modules
):
    await start_with_tools(desk, serve)
    async with ToolsClient(token=token(for_tools=True)) as tools:
        await tools.call("pay", {"amount": "20"}, session_id="s", tool_call_id="c")
    page = await desk.open("support-1", viewport={"width": 360, "height": 760})
    await page.locator(".row a").click()
    await press(page, "Edit")
    amount, outlook = page.get_by_role("textbox", name="Amount"), page.locator(".outlook")
    await expect(amount).to_have_accessible_description("In euros. Must be more than 0.")

    for typed, said in [
        ("40,5", "Read as 40.5"),
        ("-5", "This must be more than 0."),
        ("1 200", "Read as 1200"),
        ("0.125", "This must have no more than 2 decimal places."),
        ("1.200", "can be read in two ways"),
    ]:
        await amount.fill(typed)
        await expect(amount).to_have_accessible_description(re.compile(re.escape(said)))
    await check_screen(page, node_modules)
    await press(page, "Review changes")
    await expect(amount).to_be_focused()
    await page.reload()
    await press(page, "1200 whole")
    await expect(outlook).to_contain_text(re.compile("can be approved.*Left3800"))

    for typed, said in [
        ("13", "The bank is closed today."),
        ("9500", "The policy “never” does not allow this."),
        ("2500", "moves this to the policy “large”, which needs 2 approvals"),
    ]:
        await amount.fill(typed)
        await expect(outlook).to_contain_text(said)

    await amount.fill("1,200.50")
    await press(page, "Add an item")
    await expect(page.get_by_label("Quantity")).to_have_value("1")
    await press(page, "Review changes")
    await expect(page.get_by_label("Sku")).to_have_accessible_description("Fill this in.")
    await page.get_by_label("Sku").fill("gone")
    await expect(page.get_by_role("alert")).to_have_text("We no longer sell that.")
    await page.get_by_label("Sku").fill("bell")
    await page.get_by_label("Quantity").fill("")
    await expect(outlook).to_contain_text("also changes thisLines \u203a Item 1 \u203a Quantity")
    await press(page, "Review changes")
    await expect(page.locator("dialog .changes")).to_contain_text("SkubellQuantity1")
    await check_screen(page, node_modules)
    await confirm(page)

    ran = Path("ran.json")
    await eventually(lambda: ran.exists() and ran.read_text())
    assert ran.read_text() == '["1200.50", [{"sku": "bell", "qty": 1}]]'


async def test_a_standing_approval_names_its_agent_and_limits_a_decimal(desk):
    await desk.start()
    decimal = {"properties": {"amount": {"anyOf": [{"type": "number"}, {"type": "string"}]}}}
    page = await desk.open("support-1")

    async def ask(id, amount, agent, schema):
        data = {"amount": amount} if schema else {"amount": 1, "fees": {"total": amount}}
        fields = {"graph_id": "chat", "agent": agent, "edit_schema": schema}
        return (await desk.ask(id + agent, data, **fields))["status"]

    for agent, schema, label in [("ann", decimal, "amount"), ("bob", None, "fees total")]:
        await ask("first", "20", agent, schema)
        await visit(page, f"/reviews/first{agent}")
        await press(page, "Approve")
        await page.get_by_label("Approve", exact=True).select_option("bounded")
        await expect(page.get_by_role("dialog")).to_contain_text(f"requests from {agent} for")
        await expect(page.get_by_label(f"Highest {label}")).to_have_value("20")
        await page.get_by_label(f"Highest {label}").fill("20,50")
        await confirm(page)
        assert await ask("within", "20.50", agent, schema) == "APPROVED"
        assert await ask("over", "20.51", agent, schema) == "WAITING"
        assert await ask("within", "20", f"not-{agent}", schema) == "WAITING"


async def test_each_approver_sees_the_one_word_and_the_one_row_that_changed(desk):
    rows = [{"sku": f"part-{n}", "n": n} for n in range(1, 201)]
    payload = LARGE | {"body": MAIL, "rows": rows}
    await desk.start()
    await desk.ask("r", payload)
    first = await desk.open("finance-1", "/reviews/r")
    second = await desk.open("finance-2", "/reviews/r")
    await press(first, "Edit")
    body = first.get_by_label("Body")
    await body.fill((await body.input_value()).replace("Monday", "Friday"))
    await press(first, "Remove item 1")

    for page, action in [(first, "Review changes"), (second, "Approve")]:
        await press(page, action)
        changes = page.locator("dialog .changes > dl > div")
        await expect(changes).to_have_count(2)
        await expect(changes.first).to_contain_text(
            re.compile("….*It ships on +removed: Monday added: Friday.")
        )
        await expect(changes.last).to_have_text("Rows \u203a Item 1Removed Skupart-1N1")
        await confirm(page)
        await expect(second.locator(".review")).to_contain_text("finance-1 edited Body, Rows")

    edited = payload | {"body": MAIL.replace("Monday", "Friday"), "rows": rows[1:]}
    assert (await desk.review("r"))["payload"] == edited


async def test_text_keeps_its_untouched_bytes_and_a_list_gains_its_own_kind(desk):
    text = "Hi\u00a0Ann 👩\u200d👩\u200d👧 ❤\ufe0f\r\nmixed\nends\rstay\r\nhere"
    payload = {"txt": text, "people": [{"name": "Ann", "age": 40}]}
    await desk.start()
    await desk.ask("r", payload, "mail", edit_schema={"properties": {"txt": {"title": "Greeting"}}})
    page = await desk.open("customer-1", "/reviews/r")
    await expect(page.locator(".payload dt").first).to_have_text("Greeting")
    await expect(page.locator(".payload mark")).to_have_text(
        ["no-break space", "CR", "U+000D", "CR"]
    )
    await press(page, "Edit")
    box = page.get_by_label("Greeting")
    await box.fill((await box.input_value()).replace("Hi", "Hello").replace("here", "put"))
    await press(page, "Add an item")
    await page.keyboard.type("Bob")
    await page.get_by_label("Age", exact=True).last.fill("7")
    await press(page, "Review changes")
    await confirm(page)

    assert (await desk.review("r"))["payload"] == {
        "txt": text.replace("Hi", "Hello").replace("here", "put"),
        "people": [{"name": "Ann", "age": 40}, {"name": "Bob", "age": 7}],
    }


async def test_nothing_is_sent_that_the_person_did_not_see_and_mean(desk):
    await desk.start()
    for id in "ab":
        await desk.ask(id)
    page = await desk.open("support-1", "/reviews/a")
    dialog = page.get_by_role("dialog")
    await press(page, "Reject")
    await page.keyboard.type("This is fraud")
    await choose(dialog, "Cancel")

    # With the clock held still, every second press comes too soon.
    await page.evaluate("void (performance.now = () => Infinity)")
    await page.get_by_role("button", name="Approve", exact=True).press("Enter")
    await dialog.get_by_role("button", name="Approve").press("Enter")
    await choose(dialog, "Approve")
    await choose(dialog, "Cancel")
    await expect(page.get_by_label("Note")).to_have_value("")
    assert (await desk.review("a"))["votes"] == []
    await page.reload()
    await press(page, "Approve")
    await confirm(page)
    assert (await desk.review("a"))["review_message"] is None

    await visit(page, "/reviews/b")
    await press(page, "Edit")
    await page.get_by_label("Amount").fill("a lot")
    await press(page, "Reject")
    await expect(dialog).to_contain_text("What you typed in the form is not sent")
    await confirm(page, "Reject")
    review = await desk.review("b")
    assert (review["status"], review["was_edited"]) == ("REJECTED", False)


async def test_a_second_tap_does_not_confirm_a_dialog_that_has_just_failed(desk):
    await desk.start()
    await desk.ask("r")
    page = await desk.open("support-1", "/reviews/r", has_touch=True)
    dialog, votes = page.get_by_role("dialog"), []

    async def fail(route):
        votes.append(route.request)
        await page.evaluate("void (performance.now = () => Infinity)")
        await route.abort()

    await page.route("**/action*", fail)
    await press(page, "Approve")
    approve = dialog.get_by_role("button", name="Approve")
    await approve.tap()
    await expect(dialog).to_contain_text("not recorded so far")
    await approve.tap()
    await approve.press("Enter")
    await eventually(lambda: len(votes) > 1)
    await expect(approve).to_be_enabled()
    assert len(votes) == 2


async def test_an_open_form_takes_in_a_colleagues_edit_and_keeps_mine(desk):
    await desk.start()
    await desk.ask("r", LARGE)
    page = await desk.open("finance-1", "/reviews/r")
    await press(page, "Edit")
    order, amount = page.get_by_label("Order id"), page.get_by_label("Amount")
    await order.fill("B-")
    await desk.decide("finance-2", "r", reviewed_data=LARGE | {"amount": 800}, message="Too much")

    await expect(amount).to_have_value("800")
    await expect(page.get_by_role("alert")).to_contain_text("finance-2 changed this request")
    await page.keyboard.type("7")
    await amount.fill("900")
    await press(page, "Review changes")
    await expect(page.get_by_role("dialog")).to_contain_text("sets the earlier approvals aside")
    await confirm(page)

    assert (await desk.review("r"))["payload"] == {"order_id": "B-7", "amount": 900}
    await expect(page.locator(".review")).to_contain_text(
        re.compile("finance-2 edited AmountToo much.*finance-1 edited Order id, Amount")
    )


async def test_the_truth_is_told_of_an_edit_that_moves_on_and_of_a_lost_answer(desk):
    await desk.start()
    for id in ("moved", "late"):
        await desk.ask(id)
    page = await desk.open("support-1", "/reviews/moved")
    dialog, toasts = page.get_by_role("dialog"), page.locator("#toasts")

    async def lose_the_answer(route):
        await route.fetch()
        await route.abort()

    await page.route("**/action*", lose_the_answer)
    await press(page, "Edit")
    await page.get_by_label("Amount").fill("900")
    await press(page, "Review changes")
    await expect(dialog).to_contain_text("moves this to the policy “large-refunds”")
    await page.get_by_label("Note").fill("They paid more")
    await confirm(page)
    await expect(toasts).to_have_text("Your edit is recorded. Others must approve it.")
    await expect(page.locator(".review")).to_contain_text("support-1 edited AmountThey paid more")
    await expect(page.locator(".heading .facts")).to_contain_text("Waiting forthe finance group")

    await visit(page, "/reviews/late")
    await page.route("**/action*", lambda route: route.abort())
    await press(page, "Approve")
    await choose(dialog, "Approve")
    await expect(dialog).to_contain_text("not recorded so far")
    await desk.decide("support-1", "late")
    await expect(dialog).to_have_count(0)
    await expect(page.locator(".actions").last).to_contain_text("Approved by support-1")
    await expect(page.get_by_role("alert")).to_have_count(0)

    await page.route("**/api/review/items/late*", lambda route: route.abort())
    await expect(page.locator(".review")).to_contain_text("This may be out of date")
