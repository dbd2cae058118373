"""An admin's whole job with no pointer, behind https and a path prefix."""

import csv
from pathlib import Path

import pytest
from playwright.async_api import expect

from inbox_desk import POLICIES
from operator_desk import listed

MOST_TAB_STOPS = 60
HAS_FOCUS = "element => element === document.activeElement"
HAS_RING = "element => getComputedStyle(element).outlineStyle !== 'none'"


async def tab_to(control):
    await expect(control).to_be_visible()
    for _ in range(MOST_TAB_STOPS):
        if await control.evaluate(HAS_FOCUS):
            return
        await control.page.keyboard.press("Tab")
    pytest.fail(f"Tab does not reach {control}")


async def activate(control):
    await tab_to(control)
    assert await control.evaluate(HAS_RING)
    await control.page.keyboard.press("Enter")


async def type_in(field, text):
    await tab_to(field)
    await field.page.keyboard.type(text)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


async def answer(dialog, name):
    """Press a dialog's button, once a second Enter no longer counts as a slip."""
    await expect(dialog).not_to_contain_class("settling")
    await activate(button(dialog, name))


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
