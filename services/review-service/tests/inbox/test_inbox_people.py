"""Names, settings, deputies and sending back, by keyboard on a narrow phone."""

import re
from datetime import UTC, datetime, timedelta

from playwright.async_api import expect

from inbox_desk import choose, confirm
from keyboard_desk import activate, answer, button, type_in
from operator_desk import (
    NARROW_AND_DARK,
    as_admin,
    check_both_looks,
    losing_answers,
    open_dialog,
    send,
)
from slack_stand_in import Slack
from tests.harness import free_port

POLICIES = """
[[policy]]
name = "refunds"
nodes = ["refund"]
reviewers = ["group:finance"]
allow_delegation = true
allow_grants = true
"""
ANN = {"name": "Ann <i>Lee</i>", "email": "ann@example.org", "email_verified": True}


async def open_phone(desk, user, path, **claims):
    page = await desk.new_page(**NARROW_AND_DARK)
    await page.goto(f"{desk.url}{path}#token={desk.token(user, **claims)}")
    return page


async def test_a_person_chooses_their_messages_and_links_slack(desk, serve, node_modules):
    slack = Slack()
    slack.url = await serve(slack.app)
    mail = f'[messages]\nmail = "smtp://127.0.0.1:{free_port()}?from=handrail@example.org"\n'
    await desk.start(POLICIES + mail + slack.table, live=False)
    page = await open_phone(desk, "finance-1", "/", **ANN)
    await activate(button(page, "More"))
    await activate(page.get_by_role("link", name="My settings"))
    await expect(page.get_by_text("Mail goes to ann@example.org")).to_be_visible()
    await activate(button(page, "Slack"))
    await expect(page.get_by_role("alert")).to_contain_text("Link your Slack account first")
    await activate(button(page, "Nothing"))
    await expect(page.get_by_text("You get no messages.")).to_be_visible()

    await activate(button(page, "Link Slack"))
    code = await page.locator(".copied").text_content()
    await check_both_looks(page, node_modules, with_sidebar=True)
    await slack.say("UANN", code)
    await expect(button(page, "Slack")).to_have_attribute("aria-pressed", "true")
    await expect(page.locator(".copied")).to_have_count(0)
    await activate(button(page, "Unlink"))
    await expect(page.get_by_text("Your Slack account is not linked")).to_be_visible()


async def test_a_deputy_sends_back_and_then_approves_the_next_try(desk, node_modules):
    await desk.start(POLICIES)
    await desk.ask("first")
    admin = await desk.open("admin", "/reviews/first")
    await expect(admin.get_by_text("Nobody who may decide this is known")).to_be_visible()
    deputy = await open_phone(desk, "sales-1", "/", name="Bo Berg")
    await expect(deputy.get_by_text("Nothing needs you")).to_be_visible()

    ann = await open_phone(desk, "finance-1", "/settings", **ANN)
    await activate(button(ann, "Name a deputy"))
    dialog = ann.get_by_role("dialog")
    await type_in(dialog.get_by_label("user id"), "sales-")
    await expect(dialog).to_contain_text("knows no name for this id")
    await ann.keyboard.type("1 ")
    await expect(dialog).to_contain_text("That is Bo Berg sales-1")
    await dialog.get_by_label("Last day").fill(f"{datetime.now(UTC) + timedelta(days=7):%F}")
    await check_both_looks(ann, node_modules)
    await answer(dialog, "Delegate")
    await expect(ann.get_by_text("Bo Berg sales-1 stands in for you until")).to_be_visible()

    await deputy.goto(f"{desk.url}/reviews/first")
    in_her_place = "in the place of Ann <i>Lee</i> finance-1"
    await expect(deputy.locator(".sheet")).to_contain_text(f"You decide {in_her_place}")
    await check_both_looks(deputy, node_modules)
    await activate(button(deputy, "Send back"))
    dialog = deputy.get_by_role("dialog")
    await expect(dialog).to_contain_text("A-1042")
    await answer(dialog, "Send back")
    await expect(dialog.get_by_role("alert")).to_have_text("Say what the agent should change.")
    await type_in(dialog.get_by_label("What should change"), "Only half")
    await check_both_looks(deputy, node_modules)
    await answer(dialog, "Send back")
    await expect(deputy.locator(".heading .badge")).to_have_text("Sent back")
    await expect(admin.locator(".steps").first).to_contain_text(
        f"Bo Berg sales-1 sent it back {in_her_place}"
    )
    await admin.get_by_text("Audit trail").click()
    await expect(admin.locator(".fold .steps")).to_contain_text(f"{in_her_place}: send back")

    await desk.ask("second", {"order_id": "A-1042", "amount": 50})
    await activate(deputy.get_by_role("link", name="Back to the list"))
    await activate(deputy.locator(".row a"))
    await expect(deputy.locator(".section", has_text="This is another try")).to_contain_text(
        re.compile("Sent back by Bo Berg.*Only half.*Amount.*100.*50")
    )
    await check_both_looks(deputy, node_modules)
    await activate(button(deputy, "Approve"))
    await expect(dialog).to_contain_text(re.compile(f"You decide {in_her_place}.*Only half"))
    await expect(dialog.get_by_role("combobox")).to_have_count(0)
    await answer(dialog, "Approve")
    await expect(deputy.locator(".heading .badge")).to_have_text("Approved")

    await activate(button(ann, "End"))
    await answer(ann.get_by_role("dialog"), "End it")
    await expect(ann.get_by_text("While you are away")).to_be_visible()


async def test_a_name_is_asked_for_again_if_its_answer_was_lost(desk):
    await desk.start(POLICIES, live=False)
    await send(desk, desk.token("customer-1", name="Cy Young"), "PUT", "/api/people/self")
    page = await desk.open("finance-1", state="Not live")
    async with (
        losing_answers(page, "/api/people/names", lambda sent: "customer" in sent.post_data),
        page.expect_event("requestfailed", lambda sent: "/names" in sent.url),
    ):
        await desk.ask("r")
    await expect(page.locator(".row")).to_contain_text("for Cy Young customer-1")


async def test_an_admin_sees_and_removes_people(desk, token, node_modules):
    await desk.start(POLICIES)
    await send(desk, desk.token("finance-1", **ANN), "PUT", "/api/people/self")
    await desk.ask("r1")
    await desk.decide("finance-1", "r1", grant={"max_uses": 5, "expires_in": 3600})
    await send(desk, token("finance-1", groups=["sales"], **ANN), "PUT", "/api/people/self")
    page = await desk.open("admin", "/grants")
    await expect(page.locator(".entry")).to_contain_text(re.compile("Revoke.*Suspended.*Ann"))

    await page.get_by_role("link", name="People").click()
    await expect(page.locator(".key")).to_have_count(2)
    await check_both_looks(page, node_modules)
    await page.get_by_label("Filter").fill("SALES")
    await expect(page.locator(".key")).to_have_text(
        [re.compile("Ann <i>Lee</i> finance-1Groups: sales.*ann@example.org")]
    )
    await open_dialog(page, page, "Remove")
    await confirm(page, "Remove")
    await expect(page.get_by_text("Nobody matches")).to_be_visible()
    assert await as_admin(desk, "GET", "/api/review/grants?all=true") == []

    await page.get_by_role("link", name="Agents").click()
    dialog = await open_dialog(page, page, "New key")
    await dialog.get_by_label("Agent", exact=True).fill("mailer")
    await dialog.get_by_label("Connections it may use").fill("mail, tracker")
    await choose(dialog, "Create key")
    await expect(dialog).to_contain_text("act with the accounts connected to mail, tracker")
