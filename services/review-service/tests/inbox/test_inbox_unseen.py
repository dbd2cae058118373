"""No key, click, reload or colleague approves what the person has not seen."""

import asyncio
import re

from playwright.async_api import expect

from inbox_desk import choose, confirm, press, visit

ROWS = [{"payee": f"payee-{n}", "amount": n, "memo": "May"} for n in range(1, 201)]
PAYMENT = {"order_id": "A", "amount": 900, "rows": ROWS, "to": {"iban": "DE89"}, "currency": "KWD"}


def amount_in_row(page, number):
    return page.locator(f"""[data-path='["rows",{number - 1},"amount"]']""")


async def test_a_field_keeps_its_focus_text_and_question_through_edits_and_reloads(desk):
    await desk.start()
    await desk.ask("r", PAYMENT)
    page = await desk.open("finance-1", "/reviews/r")
    notice = page.get_by_role("alert").filter(has_text="finance-2 changed")
    await press(page, "Edit")
    await page.locator(".editor .more").click()

    # The colleague removes a row as well, so the field moves up by one.
    await amount_in_row(page, 25).fill("25,")
    theirs = PAYMENT | {"rows": [ROWS[0] | {"amount": 9000}, *ROWS[2:]]}
    await desk.decide("finance-2", "r", reviewed_data=theirs)
    await expect(notice).to_contain_text("9000")
    field = amount_in_row(page, 24)
    await expect(field).to_be_focused()
    await expect(field).to_have_value("25,")
    for each in (field, notice):
        await expect(each).to_be_in_viewport()
    await expect(amount_in_row(page, 40)).to_be_attached()

    await field.clear()
    await page.keyboard.type("1,200")
    await page.reload()
    await press(page, "Review changes")
    await expect(field).to_be_focused()
    await desk.decide("finance-2", "r", reviewed_data=theirs | {"currency": "EUR"})
    await expect(page.get_by_label("Currency")).to_have_value("EUR")
    await expect(field).to_be_focused()
    await press(page, "1200 whole")

    await press(page, "JSON")
    box = page.get_by_label("The request as JSON")
    caret = (await box.input_value()).index("DE89") + 4
    await box.evaluate("(box, at) => { box.focus(); box.setSelectionRange(at, at) }", caret)
    theirs |= {"order_id": "A-longer", "currency": "USD"}
    await desk.decide("finance-2", "r", reviewed_data=theirs)
    await expect(box).to_have_value(re.compile("A-longer"))
    await page.keyboard.type("37")
    await press(page, "Review changes")
    await confirm(page)
    theirs["rows"][23] = ROWS[24] | {"amount": 1200}
    assert (await desk.review("r"))["payload"] == theirs | {"to": {"iban": "DE8937"}}


async def test_a_long_value_hides_no_field_after_it(desk):
    await desk.start()
    await desk.ask("r", PAYMENT)
    rows = [row | {"amount": 0, "memo": "June"} for row in ROWS]
    edited = PAYMENT | {"rows": rows, "to": {"iban": "GB33"}}
    await desk.decide("finance-2", "r", reviewed_data=edited)
    page = await desk.open("finance-1", "/reviews/r")
    last_fields = re.compile("not shown.*IbanGB33CurrencyKWD")
    await expect(page.locator(".payload")).to_contain_text(last_fields)
    await expect(page.locator(".changes")).to_contain_text(re.compile("not shown.*DE89.*GB33"))
    await press(page, "JSON")
    await expect(page.locator(".payload")).to_contain_text(
        re.compile('not shown.*GB33.*"KWD"', re.S)
    )
    await page.get_by_label("Select all").check()
    for name in ("Approve", "Approve selected"):
        await press(page, name)
        await expect(page.get_by_role("dialog")).to_contain_text(last_fields)
        await page.keyboard.press("Escape")

    command = "true\n" * 30 + "rm -rf build"
    rows = [row | {"bank": {"iban": "DE89"}} for row in ROWS]
    steps = [{"rows": rows, "script": "true\n" * 2000}, {"command": command}]
    await desk.ask("nested", {"job": {"steps": steps, "host": "live"}}, "run", user_id="finance-1")
    await visit(page, "/reviews/nested")
    await expect(page.locator(".payload")).to_contain_text(re.compile("rm -rf buildHostlive"))
    await expect(page.locator(".payload .more")).to_have_text(
        [re.compile("more items"), re.compile("more lines")]
    )


async def test_stray_keys_approve_nothing_and_a_dialog_is_read_by_keyboard(desk):
    await desk.start()
    await desk.ask("r", PAYMENT | {"amount": 100})
    page = await desk.open("support-1", "/reviews/r")
    dialog, details = page.get_by_role("dialog"), page.locator(".dialog-body")
    votes = []
    page.on("request", lambda request: "/action" in request.url and votes.append(request))
    await expect(page.locator(".payload")).to_be_visible()

    await page.keyboard.type("a l\n")
    await expect(details).not_to_have_js_property("scrollTop", 0)
    await page.get_by_label("Approve", exact=True).select_option("bounded")
    await page.get_by_label("Most uses").press("Enter")
    await details.evaluate("details => details.scrollTo(0, 0)")
    await dialog.get_by_role("button", name="Cancel").press("PageDown")
    await expect(details).not_to_have_js_property("scrollTop", 0)
    assert votes == []

    await expect(dialog).not_to_contain_class("settling")
    await page.keyboard.press("Control+Enter")
    await expect(page.locator("#toasts")).to_have_text("Approved")


async def test_a_note_stays_with_its_reviews_and_a_sent_vote_is_not_passed_off_as_cancelled(desk):
    await desk.start()
    for id in "cba":
        await desk.ask(id)
    page = await desk.open("support-1")
    dialog, boxes = page.get_by_role("dialog"), page.locator(".row input")
    await boxes.first.check()
    await press(page, "Approve selected")
    await dialog.get_by_label("Note").fill("Only for the first")
    await confirm(page, "Cancel")
    await press(page, "Approve selected")
    await expect(dialog.get_by_label("Note")).to_have_value("Only for the first")
    await confirm(page, "Cancel")
    await boxes.nth(1).check()
    await press(page, "Approve selected")
    await expect(dialog.get_by_label("Note")).to_have_value("")
    await confirm(page, "Approve 2")
    assert (await desk.review("b"))["review_message"] is None

    await page.locator(".row a").click()
    await press(page, "Approve")
    await page.go_back()
    await expect(dialog).to_have_count(0)

    may_arrive = asyncio.Event()

    async def hold(route):
        await may_arrive.wait()
        await route.continue_()

    await page.route("**/action*", hold)
    await page.go_forward()
    await press(page, "Approve")
    await choose(dialog, "Approve")
    await choose(dialog, "Cancel")
    await expect(dialog).to_contain_text("can no longer be cancelled")
    for _ in range(3):
        await page.keyboard.press("Escape")
    await page.go_back()
    await expect(dialog).to_contain_text("can no longer be cancelled")
    may_arrive.set()
    await expect(page.locator("#toasts")).to_have_text("Approved")
    await expect(dialog).to_have_count(0)
