"""Lists are found by what people type, stay true, and stay small however long they are."""

import re

from playwright.async_api import expect

from benchmarks.reviews.seeding import seed
from inbox_desk import confirm, count_elements, press, unroute

# In one script, so that a busy machine cannot put half a second between the taps.
DOUBLE_TAP = """() => {
    const buttons = ["[aria-label='Approve selected']", "dialog [type=submit]"];
    for (const [n, button] of buttons.entries())
        document.querySelector(button).dispatchEvent(
            new MouseEvent("click", {bubbles: true, cancelable: true, detail: n + 1}));
}"""
# Within one frame, before the closed dialog has left the document.
CANCEL_AND_PRESS_A = """() => {
    document.querySelector(".dialog-actions button").click();
    document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "a", bubbles: true}));
}"""


def too_many_requests(route):
    return route.fulfill(status=429, body="<h1>Slow down</h1>")


async def test_rows_read_as_words_and_are_found_by_them(desk):
    await desk.start()
    opaque = {"customer_id": "0b9d6c1e-52f3-4f0c-9d4e-3f1a7c2b8e11", "order_id": "A-1042"}
    large = await desk.ask("large", opaque | {"amount": 900, "currency": "EUR"})
    await desk.ask("other", {"order_id": "B-7", "amount": 901})
    vote = {"reviews": [{"node_exec_id": "large", "approved": True, "digest": large["digest"]}]}
    await desk.call("POST", "/action", vote, desk.token("finance-2", name="Zoë Adams"))
    page = await desk.open("finance-1")
    rows = page.locator(".row")
    await expect(rows.last.locator(".summary")).to_have_text(
        "Amount 900 EUR Order A-1042 and 1 more"
    )
    await expect(rows.last).to_contain_text("refund-desk for customer-1")

    for place, label in [("Inbox", "Filter"), ("History", "Search history")]:
        await page.get_by_role("link", name=place).click()
        search = page.get_by_label(label)
        for typed in ["order A-1042", " a-1042\u00a0ORDER", "ZOË adams"]:
            await expect(rows).to_have_count(2)
            await search.fill(typed)
            await expect(rows).to_have_text([re.compile("A-1042")])
            await search.press("Escape")
            await expect(search).to_have_value("")

    await expect(rows).to_have_count(2)
    await page.route("**/items?*q=*", too_many_requests)
    await search.fill("B-7")
    await expect(page.get_by_role("alert")).to_contain_text("This could not be loaded")
    await expect(rows).to_have_count(0)
    await expect(page.get_by_text("No match")).to_have_count(0)
    await unroute(page, "**/items?*q=*")
    await expect(rows).to_have_text([re.compile("B-7")])


async def test_a_coding_agents_row_names_its_files(desk):
    await desk.start()
    path = "/srv/0b9d6c1e-52f3-4f0c-9d4e-3f1a7c2b8e11/shop/packages/storefront/checkout/cart.py"
    patch = f"*** Begin Patch\n*** Update File: {path}\n-a\n*** Delete File: b.py\n*** End Patch\n"
    rows = {
        "File path …/storefront/checkout/cart.py": {"file_path": path},
        "Path …\\" + "n" * 40: {"path": "C:\\shop\\" + "n" * 40},
        "Patch to …/storefront/checkout/cart.py, b.py": {"command": patch},
        "Command *** Begin Patch": {"command": patch + "make deploy"},
    }
    for number, payload in enumerate(reversed(rows.values())):
        await desk.ask(f"r{number}", payload, "tool", user_id="support-1")
    page = await desk.open("support-1")
    await expect(page.locator(".row .summary")).to_contain_text(list(rows))


async def test_open_lists_follow_a_colleague_and_say_when_they_cannot(desk):
    await desk.start()
    history = await desk.open("support-1", "/history")
    grants = await desk.open("support-2", "/grants")
    await expect(history.get_by_text("No history yet")).to_be_visible()
    await expect(grants.get_by_text("No standing approvals")).to_be_visible()

    await desk.ask("r")
    await desk.decide("support-2", "r", auto_approve_future=True)
    await expect(history.locator(".row")).to_contain_text("Approved")
    await expect(grants.locator(".entry")).to_contain_text(re.compile("0 used.*by you"))
    await desk.call("POST", "/items/r/outcome", {"status": "unknown"})
    await expect(history.locator(".row")).to_contain_text("Outcome unknown")

    for page in (history, grants):
        await page.context.set_offline(True)
    for page in (history, grants):
        await expect(page.get_by_role("alert")).to_contain_text("This may be out of date")
    await desk.ask("covered")
    for page in (history, grants):
        await page.context.set_offline(False)
        await expect(page.get_by_role("alert")).to_have_count(0)
    await expect(history.locator(".row")).to_have_count(2)
    await expect(grants.locator(".entry")).to_contain_text("1 used")


async def test_a_rate_limit_on_the_session_signs_nobody_out(desk):
    await desk.start()
    await desk.ask("r")
    page = await desk.new_page()
    await page.goto(f"{desk.url}/#token={desk.token('support-1')}")
    await expect(page.locator(".row")).to_have_count(1)

    await page.route("**/api/session", too_many_requests)
    await page.reload()
    await expect(page.get_by_role("alert")).to_contain_text("HTTP 429")
    await unroute(page, "**/api/session")
    await expect(page.locator(".row")).to_have_count(1)

    # Half a minute before the token expires, each request tries to renew it.
    session = await (await page.request.get(f"{desk.url}/api/session")).json()
    await page.route("**/api/session", too_many_requests)
    async with page.expect_response("**/api/session"):
        await page.clock.set_fixed_time(session["expires_at"] - 30)
        await page.locator(".row a").click()
    await press(page, "Approve")
    await confirm(page)
    assert (await desk.review("r"))["status"] == "APPROVED"
    await expect(page.get_by_role("alert")).to_have_count(0)


async def test_a_bulk_decision_sends_only_what_was_seen_and_meant(desk):
    await desk.start()
    for id in ("edited", "plain"):
        await desk.ask(id, {"order_id": id, "amount": 10})
    page = await desk.open("support-1", "/reviews/edited")
    dialog = page.get_by_role("dialog")
    await press(page, "Edit")
    await page.get_by_label("Amount", exact=True).fill("4")
    await page.get_by_label("Select all").check()

    await press(page, "Reject selected")
    await dialog.get_by_label("Reason").fill("Looks like fraud")
    await page.evaluate(CANCEL_AND_PRESS_A)
    await expect(dialog).to_contain_text(re.compile("Left out.*changes to it that are not sent"))
    await expect(dialog.get_by_label("Note")).to_have_value("")

    async def lose_the_answer(route):
        await route.fetch()
        await route.abort()

    await page.route("**/action*", lose_the_answer)
    await confirm(page, "Approve 1")
    await expect(page.locator("#toasts")).to_have_text("1 request approved.")
    plain = await desk.review("plain")
    assert (plain["status"], plain["review_message"]) == ("APPROVED", None)
    assert (await desk.review("edited"))["votes"] == []
    await expect(page.get_by_label("Amount", exact=True)).to_have_value("4")


async def test_a_double_tap_or_a_colleagues_edit_stops_a_bulk_approval(desk):
    await desk.start()
    for number in range(6):
        await desk.ask(f"r{number}", {"order_id": f"A-{number}", "amount": 900})
    page = await desk.open("finance-1", viewport={"width": 360, "height": 640})
    dialog = page.get_by_role("dialog")
    await expect(page.locator(".row")).to_have_count(6)
    await page.get_by_label("Select all").check()
    await page.evaluate(DOUBLE_TAP)
    await expect(dialog.get_by_role("button", name="Approve 6")).to_be_enabled()

    await desk.decide("finance-2", "r3", reviewed_data={"order_id": "A-3", "amount": 800})
    await expect(dialog).to_contain_text("was changed by someone else")
    await expect(dialog.get_by_role("button", name="Approve 6")).to_be_disabled()
    assert (await desk.review("r0"))["votes"] == []
    await confirm(page, "Cancel")
    await press(page, "Approve selected")
    await expect(dialog.locator(".changes")).to_contain_text(re.compile("900.*800"))
    await confirm(page, "Approve 6")
    await expect(page.locator("#toasts")).to_contain_text(re.compile("1 request approved. 5 req"))


async def test_many_reviews_stay_a_small_document_and_each_limit_is_said(desk, database_url):
    await desk.start(HANDRAIL_MAX_ACTION_ITEMS=20, HANDRAIL_INBOX_MAX_WAITING=250)
    await desk.ask("oldest")
    numbered = {
        "instructions": "to_json('Item ' || n || '.')",
        "created_at": "created_at + n * interval '1 us'",
    }
    await seed(database_url, 249, numbered | {"status": "status", "resolution": "NULL"})
    page = await desk.open("support-1")
    titles = page.locator(".row .title")
    await expect(page).to_have_title("(250) Inbox · Handrail")
    await expect(page.get_by_text("Only the newest")).to_have_count(0)
    assert await count_elements(page) < 1500

    await page.locator(".scroller").evaluate("list => (list.scrollTop = list.scrollHeight)")
    await expect(titles.last).to_have_text("Refund")
    await expect(page.locator(".row").last).to_have_attribute("aria-posinset", "250")
    assert await count_elements(page) < 1500
    await page.keyboard.press("j")
    await expect(page.locator(".row.current")).to_contain_text("Item 249.")
    await expect(page.locator(".row.current")).to_be_in_viewport()

    await page.evaluate("document.querySelectorAll('.row').forEach((row) => (row.old = true))")
    await desk.ask("one-more", block_name="Newest")
    await expect(titles.first).to_have_text("Newest")
    rebuilt = "[...document.querySelectorAll('.row')].filter((row) => !row.old).length"
    assert await page.evaluate(rebuilt) == 1

    await page.reload()
    await expect(page.get_by_text("Only the newest 250 reviews")).to_be_attached()
    await page.get_by_label("Select all").click()
    await expect(page.locator("#toasts")).to_contain_text("At most 20 reviews")
    await page.get_by_label("Filter").fill("item 249")
    await expect(titles).to_have_text(["Item 249."])
    await press(page, "Approve selected")
    await confirm(page, "Approve 1")
    await expect(titles).to_have_count(0)
