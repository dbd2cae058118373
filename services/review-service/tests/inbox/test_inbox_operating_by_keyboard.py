"""An admin's whole job with no pointer, behind https and a path prefix."""

import csv
from pathlib import Path

from playwright.async_api import expect

from inbox_desk import POLICIES
from keyboard_desk import activate, answer, button, tab_to, type_in
from operator_desk import listed


async def test_an_admin_needs_no_pointer_and_never_loses_their_place(desk):
    await desk.start_behind_https(POLICIES)
    await desk.ask("r1", agent="support")
    page = await desk.open("admin")
    dialog, agent = page.get_by_role("dialog"), page.locator(".agent")

    await activate(page.get_by_role("link", name="Agents"))
    await activate(agent.locator("summary"))
    await activate(button(agent, "Add a key"))
    await answer(dialog, "Create key")
    await expect(dialog).to_contain_text("Copy it now")
    await expect(button(dialog, "Copy key")).to_be_focused()
    await answer(dialog, "Close")
    await expect(button(agent, "Add a key")).to_be_focused()
    await activate(button(agent, "Revoke"))
    await answer(dialog, "Revoke")
    await expect(agent.locator(".key .badge")).to_have_text("Revoked")
    await expect(agent.locator(":focus")).to_have_count(1)

    await activate(button(agent, "Stop"))
    await page.keyboard.type("It refunds twice")
    await answer(dialog, "Stop")
    await expect(button(agent, "Lift")).to_be_focused()
    await activate(button(page.locator(".stage .divided"), "Lift"))
    await answer(dialog, "Lift")
    await expect(button(agent, "Stop")).to_be_visible()
    await expect(page.locator(".stage :focus")).to_have_count(1)
    assert await listed(desk, "/api/stops") == []

    await desk.ask("r2", agent="billing")
    await activate(page.get_by_role("link", name="Reports"))
    await expect(page.locator(".headline b").first).to_have_text("2")
    await expect(page.get_by_role("option", name="support", exact=True)).to_be_attached()
    await type_in(page.get_by_role("combobox", name="Agent"), "s")
    await expect(page.locator(".headline b").first).to_have_text("1")
    async with page.expect_download() as download:
        await activate(button(page, "Download CSV"))
    lines = Path(await (await download.value).path()).read_text("utf-8-sig").splitlines()
    assert [(row["node_exec_id"], row["resolution"]) for row in csv.DictReader(lines)] == [
        ("r1", "cancelled")
    ]
    await activate(page.get_by_text("Show as a table").first)
    await tab_to(page.get_by_role("group", name="Decisions over time, as a table"))

    await activate(button(page, "Erasures"))
    await activate(button(page, "Erase a review"))
    await page.keyboard.type(f"{desk.url}/reviews/r2")
    await answer(dialog, "Continue")
    await type_in(dialog.get_by_label("Reason"), "A card number")
    await type_in(dialog.get_by_label("to confirm"), "erase")
    await answer(dialog, "Erase")
    await expect(page.locator(".entry")).to_contain_text("Erased 1 review")
    await expect(button(page, "Erase a review")).to_be_focused()
    assert (await desk.review("r2"))["erased"]
