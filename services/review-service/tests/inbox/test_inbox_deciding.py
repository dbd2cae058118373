"""Deciding in a real browser, alone and beside other reviewers."""

import re

from playwright.async_api import expect

from inbox_desk import choose, confirm, press, visit

LARGE = {"order_id": "A-1042", "amount": 900}


async def test_keyboard_alone_approves_rejects_and_decides_in_bulk(desk):
    await desk.start(HANDRAIL_MAX_MESSAGE_LENGTH=9)
    page = await desk.open("support-1")
    await expect(page.get_by_text("Nothing needs you")).to_be_visible()
    for id in "edcba":
        await desk.ask(id, {"order_id": f"order-{id}", "amount": 10})
    await expect(page.locator(".row")).to_have_count(5)
    await expect(page).to_have_title("(5) Inbox · Handrail")

    async def keys(*names):
        for name in names:
            await page.keyboard.press(name)

    await keys("j", "a", "Control+Enter")
    await expect(page.locator(".row")).to_have_count(4)
    await expect(page.get_by_role("dialog")).to_have_count(0)
    await keys("j", "r")
    await page.keyboard.type("too early!")
    await keys("Control+Enter")
    await expect(page.get_by_role("dialog")).to_contain_text("over 9 characters")
    await keys("Backspace", "Control+Enter")
    await expect(page.get_by_role("dialog")).to_have_count(0)
    await keys("j", "x", "j", "j", "x", "a")
    await expect(page.get_by_role("dialog")).to_contain_text(re.compile("order-c.*order-e"))
    async with page.expect_request("**/action*") as sent:
        await keys("Control+Enter")
    await expect(page.locator(".row")).to_have_count(1)

    found = {id: await desk.review(id) for id in "abcde"}
    statuses = [review["status"] for review in found.values()]
    assert statuses == ["APPROVED", "REJECTED", "APPROVED", "WAITING", "APPROVED"]
    assert found["b"]["review_message"] == "too early"
    digests = [item["digest"] for item in (await sent.value).post_data_json["reviews"]]
    assert digests == [found["c"]["digest"], found["e"]["digest"]]

    await page.get_by_role("link", name="History").click()
    await expect(page.locator(".row")).to_have_count(5)
    await page.get_by_label("Search history").fill("ORDER-C")
    await expect(page.locator(".row")).to_have_count(1)
    await page.locator(".row a").click()
    await desk.call("POST", "/items/c/outcome", {"status": "failed", "message": "Card closed"})
    await expect(page.locator(".review")).to_contain_text("It failedCard closed")


async def test_what_others_do_meanwhile_is_said_and_what_i_typed_is_kept(desk):
    await desk.start()
    await desk.ask("r", LARGE)
    page = await desk.open("finance-1", "/reviews/r")
    dialog = page.get_by_role("dialog")
    await press(page, "Edit")
    await page.get_by_label("Amount").fill("700")
    await press(page, "Review changes")
    await page.get_by_label("Note").fill("Frame only")

    await desk.decide("finance-2", "r", reviewed_data=LARGE | {"order_id": "B-7"})
    await expect(dialog).to_contain_text("changed by someone else")
    await expect(dialog.get_by_role("button", name="Approve")).to_be_disabled()
    await choose(dialog, "Cancel")
    await page.reload()
    await expect(page.get_by_role("alert")).to_contain_text(re.compile("finance-2 changed.*B-7"))
    await expect(page.get_by_label("Amount")).to_have_value("700")
    await press(page, "Review changes")
    await expect(page.get_by_label("Note")).to_have_value("Frame only")
    await expect(dialog.locator(".changes").first).to_have_text("Amountwas 900becomes 700")
    await confirm(page)
    assert (await desk.review("r"))["payload"] == {"order_id": "B-7", "amount": 700}
    await expect(page.get_by_role("alert")).to_have_count(0)

    await press(page, "Edit")
    await page.get_by_label("Amount").fill("650")
    await desk.decide("finance-2", "r", approved=False)
    await expect(page.get_by_role("alert")).to_contain_text("Rejected by finance-2")
    await expect(page.get_by_label("Amount")).to_have_value("650")


async def test_a_page_that_has_heard_nothing_cannot_approve_a_changed_payload(desk):
    await desk.start(live=False)
    await desk.ask("r", LARGE)
    await desk.ask("s", LARGE)
    page = await desk.open("finance-1", state="Not live")
    await expect(page.locator(".row")).to_have_count(2)
    await page.route("**/api/review/items**", lambda route: route.abort())
    await page.get_by_label("Select all").check()
    await press(page, "Approve selected")

    await desk.decide("finance-2", "r", reviewed_data=LARGE | {"amount": 9000})
    async with page.expect_response("**/action*") as answer:
        await choose(page.get_by_role("dialog"), "Approve 2")

    assert (await answer.value).status == 409
    await expect(page.get_by_role("dialog").get_by_role("alert")).to_be_visible()
    await expect(page.get_by_text("This list may be out of date")).to_be_visible()
    assert (await desk.review("r"))["status"] == "WAITING"
    assert (await desk.review("s"))["votes"] == []


async def test_works_without_the_gateway_says_so_and_goes_live_when_it_returns(desk):
    await desk.start(live=False)
    page = await desk.open("support-1", state="Not live")
    await desk.ask("r")
    await page.locator(".row a").click()
    await press(page, "Approve")
    await confirm(page)
    assert (await desk.review("r"))["status"] == "APPROVED"

    await desk.start_gateway()
    await expect(page.locator(".liveness")).to_have_text("Live")
    await desk.stop_gateway()
    await expect(page.locator(".liveness")).to_have_text("Not live")


async def test_a_standing_approval_is_given_used_seen_and_revoked(desk):
    await desk.start()
    await desk.ask("first", {"order_id": "A", "amount": 10})
    page = await desk.open("support-1", "/reviews/first")
    await press(page, "Approve")
    await page.get_by_label("Approve", exact=True).select_option("Also later ones, within limits")
    await page.get_by_label("Highest amount").fill("20")
    await page.get_by_label("Most uses").fill("3")
    await confirm(page)

    async def status_of(id, amount):
        review = await desk.ask(id, {"order_id": "A", "amount": amount}, graph_exec_id="run-2")
        return review["status"]

    assert [await status_of("in", 20), await status_of("over", 21)] == ["APPROVED", "WAITING"]
    await page.get_by_role("link", name="Standing approvals").click()
    await expect(page.locator(".entry")).to_contain_text(re.compile("amount is at most 20.*1 of 3"))
    await press(page, "Revoke")
    await expect(page.get_by_role("dialog")).to_contain_text("requests of refund for customer-1")
    await confirm(page, "Revoke")
    await expect(page.get_by_text("No standing approvals")).to_be_visible()
    assert await status_of("late", 20) == "WAITING"

    await visit(page, "/reviews/late")
    await press(page, "Approve")
    await page.get_by_label("Approve", exact=True).select_option("Also later ones in this run")
    await expect(page.get_by_role("dialog")).to_contain_text("every later refund in this run")
    await confirm(page)
    assert await status_of("same-run", 400) == "APPROVED"
