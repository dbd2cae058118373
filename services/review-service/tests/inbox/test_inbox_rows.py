"""A long list is rows with identities: found, edited, removed and merged one by one."""

import re

from playwright.async_api import expect

from inbox_desk import confirm, count_elements, press

ROWS = [{"payee": f"payee-{n}", "amount": 12500.5, "memo": "May"} for n in range(1, 301)]
ROWS[276] = ROWS[276] | {"payee": "Núñez"}
PAYMENT = {"order_id": "A", "amount": 900, "rows": ROWS}
COUNT_CHANGES = """() => {
    window.changed = new Set();
    new MutationObserver((all) => all.forEach(({target}) =>
        changed.add((target.closest ? target : target.parentElement)?.closest(".item"))))
    .observe(document.querySelector(".items"), {subtree: true, childList: true, attributes: true});
}"""


async def test_many_rows_are_searched_and_edited_by_keyboard_beside_a_colleague(desk):
    await desk.start()
    await desk.ask("r", PAYMENT)
    page = await desk.open("finance-1", "/reviews/r")
    keys, find = page.keyboard, page.get_by_label("Find among 300 items")
    await find.fill("nunez")
    await expect(page.locator(".payload")).to_contain_text("1 foundItem 277PayeeNúñez")
    await expect(page.locator(".payload .thousands")).to_have_text(["500"])
    await find.press("Escape")

    await keys.press("e")
    await expect(page.get_by_label("Order id")).to_be_focused()
    for _ in range(2):
        await keys.press("Tab")
    await keys.type("nunez")
    await keys.press("Tab")
    await expect(page.get_by_label("Payee")).to_be_focused()
    await keys.press("Control+a")
    await keys.type("Ortiz")
    await keys.press("Tab")
    await expect(page.get_by_label("Payee")).to_have_value("Ortiz")
    await expect(page.locator(":focus")).to_have_attribute("inputmode", "decimal")
    await find.fill("")

    rows = page.locator(".item")
    await page.get_by_role("button", name="Remove item 2", exact=True).dblclick()
    await expect(page.locator(".gone")).to_have_text([re.compile("payee-2 ")])
    await page.get_by_role("button", name="Remove item 2", exact=True).press("Enter")
    await expect(page.locator(".gone")).to_have_count(2)
    await keys.press("Enter")
    await expect(page.locator(".gone")).to_have_count(1)
    await expect(page.get_by_text("Written as JSON")).to_have_count(0)
    assert await count_elements(page) < 1500

    memo = rows.nth(3).get_by_label("Memo")
    await memo.fill("Ju")
    await page.evaluate(COUNT_CHANGES)
    await keys.type("n")
    assert await page.evaluate("changed.size") <= 1
    added = [{"payee": f"new-{n}", "amount": 1, "memo": ""} for n in range(30)]
    theirs = [*added, ROWS[0] | {"amount": 9000}, *ROWS[1:]]
    await desk.decide("finance-2", "r", reviewed_data=PAYMENT | {"rows": theirs})
    await expect(page.get_by_role("alert")).to_contain_text("finance-2 changed")
    await expect(page.locator(":focus")).to_be_in_viewport()
    await keys.type("e")

    await page.reload()
    await press(page, "Review changes")
    mine = page.locator("dialog .changes").first.locator("> dl > div")
    await expect(mine).to_have_text([re.compile(each) for each in ("payee-2A", "June", "Ortiz")])
    await page.get_by_role("dialog").get_by_label("Find among").press("Enter")
    assert (await desk.review("r"))["payload"]["rows"] == theirs
    await confirm(page)
    theirs[33], theirs[306] = ROWS[3] | {"memo": "June"}, ROWS[276] | {"payee": "Ortiz"}
    del theirs[31]
    assert (await desk.review("r"))["payload"]["rows"] == theirs
