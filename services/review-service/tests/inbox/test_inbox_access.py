"""The inbox is usable by everyone: axe-core in light and dark, and a phone with large text."""

import pytest
from playwright.async_api import expect

from inbox_desk import check_screen, confirm, press, set_text_size, visit
from operator_desk import check_both_looks


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 320)])
async def test_every_screen_is_clean_under_axe_and_fits(desk, node_modules, scheme, width):
    await desk.start()
    payload = {"order_id": "A\u200b" + "w" * 1600, "amount": 900, "tags": ["a"]}
    await desk.ask("large", payload, context={"request": "Please"}, expires_in=600)
    await desk.decide("finance-2", "large", reviewed_data=payload | {"amount": 800}, message="Less")
    await desk.ask("own", {"amount": 5}, "mail", user_id="finance-1")
    page = await desk.new_page(color_scheme=scheme, viewport={"width": width, "height": 760})

    if width == 320:
        await set_text_size(page, 24)

    async def check(selector):
        await expect(page.locator(selector).first).to_be_visible()
        await check_screen(page, node_modules, with_sidebar=selector == ".row")

    await page.goto(desk.url)
    await check(".welcome")
    await page.goto(f"{desk.url}/#token={desk.token('finance-1')}")
    await expect(page.locator(".row")).to_have_count(2)
    await page.get_by_label("Select all").check()
    await check(".row")
    await page.locator(".row a").last.click()
    await check(".changes")
    await press(page, "Edit")
    await page.get_by_label("Amount").fill("many")
    await check(".problem")
    await page.get_by_label("Amount").fill("700")
    await press(page, "Review changes")
    await check("dialog")

    await press(page, "Cancel")
    await visit(page, "/reviews/own")
    await check(".timeline summary")
    await press(page, "Approve")
    await page.get_by_label("Approve", exact=True).select_option("bounded")
    await check("dialog fieldset")
    await confirm(page)
    for path, selector in [("/history", ".row"), ("/grants", ".entry"), ("/runs", ".row")]:
        await visit(page, path)
        await check(selector)
    await visit(page, "/history?agent=refund-desk")
    await page.get_by_text("Filters and download").click()
    await check(".filters")


async def test_each_person_is_offered_their_own_places_and_a_phone_cuts_none_off(
    desk, node_modules
):
    await desk.start()
    everyones = ["Inbox", "History", "Runs", "Standing approvals"]
    admins = [*everyones, "Unknown outcomes", "Agents", "Budgets", "Reports", "People"]
    own = ["Connections", "My settings"]
    for user, places in [("support-1", everyones + own), ("admin", admins + own)]:
        page = await desk.open(user, viewport={"width": 360, "height": 640})
        links = page.get_by_role("navigation").get_by_role("link")
        await expect(links).to_have_text(places[:3])
        await press(page, "More")
        await expect(links).to_have_text(places)
        for link in await links.all():
            await expect(link).to_be_in_viewport(ratio=1)
        await links.nth(3).press("Enter")
        await expect(page.get_by_role("heading", level=1)).to_have_text("Standing approvals")
        await expect(page.get_by_role("button", name="More")).to_be_focused()
    await press(page, "More")
    await check_both_looks(page, node_modules, with_sidebar=True)
