"""Erasing someone who is only mentioned, and a run."""

import re

from playwright.async_api import expect

from inbox_desk import choose, confirm
from keyboard_desk import activate, answer, button, tab_to, type_in
from operator_desk import check_both_looks, listed, open_dialog
from tests.harness import eventually


async def test_an_admin_searches_chooses_and_erases(desk, node_modules):
    await desk.start()
    for run in ("chosen", "doubtful", "planted"):
        await desk.ask(run, {"order_id": "For Jane Doe", "amount": 1}, graph_exec_id=run)
    await desk.ask("beside", graph_exec_id="planted")
    await desk.decide("support-1", "doubtful")
    await desk.call("POST", "/items/doubtful/outcome", {"status": "unknown"})
    page = await desk.open("admin", "/reports?view=erasures")
    dialog = page.get_by_role("dialog")

    await activate(button(page, "Erase someone who is mentioned"))
    await type_in(dialog.get_by_label("Their name"), "jane doe")
    await answer(dialog, "Search")
    await expect(page.get_by_text("Found in 3 runs.")).to_be_visible()
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    await expect(page.locator(".found").first).to_contain_text(re.compile("chosen.*a request"))
    await expect(button(page, "Erase 0 runs")).to_be_disabled()
    assert "jane" not in page.url.lower()
    await activate(button(page, "Select all"))
    await tab_to(page.get_by_label("Erase the run planted"))
    await page.keyboard.press("Space")
    await check_both_looks(page, node_modules)
    # The stops are asked for less often than a search that is under way.
    await eventually(lambda: sum("/api/stops" in url for url in asked) > 1)
    assert not any("/api/mentions" in url for url in asked)

    await activate(button(page, "Erase 2 runs"))
    await type_in(dialog.get_by_label("Reason"), "Jane Doe asked")
    await type_in(dialog.get_by_label("to confirm"), "erase")
    await answer(dialog, "Erase")
    await expect(dialog.get_by_role("alert")).to_contain_text("leave out what you searched for")
    assert await listed(desk, "/api/erasures") == []
    await dialog.get_by_label("Reason").fill("Request 12")
    await answer(dialog, "Erase")
    newest = page.locator(".entry").first
    await expect(newest).to_contain_text(
        re.compile("2 runs that.*Erased 1 review.*Spared: doubtful")
    )
    erased = [(await desk.review(id))["erased"] for id in ("chosen", "doubtful", "planted")]
    assert erased == [True, False, False]

    async def erase():
        await dialog.get_by_label("Reason").fill("Request 12")
        await dialog.get_by_label("to confirm").fill("erase")
        await confirm(page, "Erase")

    for what, id in ("Erase a run", "doubtful"), ("Erase a review", "planted"):
        await open_dialog(page, page, what)
        await dialog.get_by_label("Its link or id").fill(id)
        await choose(dialog, "Continue")
        await erase()
    await expect(newest).to_contain_text(re.compile("Erased 1 review.*its run, planted.*by you"))
    assert (await desk.review("planted"))["payload"] is None
    await check_both_looks(page, node_modules)
    await open_dialog(newest, page, "Erase that run")
    await erase()
    await expect(newest).to_contain_text(re.compile("The run planted of customer-1.*Erased 1 rev"))
    assert [(await desk.review(id))["erased"] for id in ("doubtful", "beside")] == [True, True]
