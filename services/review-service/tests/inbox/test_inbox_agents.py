"""The Agents page, personal keys, and stops."""

import re

from playwright.async_api import expect

from inbox_desk import confirm, press
from operator_desk import (
    as_admin,
    check_both_looks,
    listed,
    losing_answers,
    open_dialog,
    send,
)


def card(page, agent):
    return page.locator(".agent", has=page.get_by_role("heading", name=agent, exact=True))


async def shown_key(page):
    secret = page.get_by_role("dialog").locator(".copied").first
    await expect(secret).to_have_text(re.compile("^hr_"))
    return await secret.inner_text()


async def close(page):
    await page.keyboard.press("Escape")
    await expect(page.get_by_role("dialog")).to_have_count(0)


async def test_a_key_is_shown_once_and_then_used_and_revoked(desk, node_modules):
    await desk.start()
    page = await desk.open("admin", "/agents", permissions=["clipboard-read", "clipboard-write"])
    await expect(page.get_by_text("No agents yet")).to_be_visible()
    dialog = await open_dialog(page, page, "New key")
    await dialog.get_by_label("Agent").fill("süpport")
    await press(dialog, "Create key")
    await expect(dialog.get_by_role("alert")).to_contain_text("letters without accents")
    await dialog.get_by_label("Agent").fill(" support ")
    await dialog.get_by_label("Steps and tools").fill("refund mail")
    await press(dialog, "Create key")
    await expect(dialog.get_by_role("alert")).to_contain_text("is refund mail one name, or several")
    await dialog.get_by_label("Steps and tools").fill('refund; mail.*,\n"look up", ')
    await check_both_looks(page, node_modules)
    await press(dialog, "Create key")
    secret = await shown_key(page)
    await press(dialog, "Copy key")
    await expect(dialog.get_by_role("status")).to_have_text("Copied")
    assert await page.evaluate("navigator.clipboard.readText()") == secret
    await check_both_looks(page, node_modules)
    await close(page)
    assert secret not in await page.content()

    await card(page, "support").get_by_text("1 active key").click()
    await expect(card(page, "support")).to_contain_text("Never used")
    own = (await send(desk, secret, "GET", "/api/keys/self")).json()
    assert (own["agent"], own["nodes"]) == ("support", ["refund", "mail.*", "look up"])
    await expect(card(page, "support")).to_contain_text("Last used just now")
    await desk.ask("r1", agent="support")
    await expect(card(page, "support")).to_contain_text("1 review waiting")
    await check_both_looks(page, node_modules)

    await open_dialog(page, page, "Revoke")
    await check_both_looks(page, node_modules)
    async with losing_answers(page, "/api/keys/"):
        await confirm(page, "Revoke")
    await expect(card(page, "support")).to_contain_text("No active key")
    assert (await send(desk, secret, "GET", "/api/keys/self")).status_code == 401
    await page.get_by_label("Find an agent").fill("billing")
    await expect(page.get_by_text("No agent has that in its name")).to_be_visible()


async def test_a_key_whose_answer_was_lost_is_revoked_by_the_next_try(desk):
    await desk.start(live=False)
    older = await as_admin(desk, "POST", "/api/keys", {"agent": "support"})
    page = await desk.open("admin", "/agents", state="Not live")
    dialog = await open_dialog(page, page, "New key")
    await dialog.get_by_label("Agent").fill("support")
    async with losing_answers(page, "/api/keys"):
        await press(dialog, "Create key")
        await expect(dialog.get_by_role("alert")).to_contain_text("The key was made, but")
    await press(dialog, "Create key")
    shown = (await send(desk, await shown_key(page), "GET", "/api/keys/self")).json()
    keys = await listed(desk, "/api/keys")
    assert len(keys) == 3
    assert [key["id"] for key in keys if not key["revoked_at"]] == [shown["id"], older["id"]]


async def test_a_user_manages_their_own_keys(desk, node_modules):
    await desk.start(HANDRAIL_PERSONAL_KEY_NODES="claude-code.*,codex.*")
    await as_admin(desk, "POST", "/api/keys", {"agent": "desktop", "personal": True})
    page, admin = await desk.open("support-1", "/keys"), await desk.open("admin", "/agents")
    await expect(page.get_by_text("No keys yet")).to_be_visible()
    dialog = await open_dialog(page, page, "New key")
    await dialog.get_by_label("Name").fill("laptop")
    await check_both_looks(page, node_modules)
    await press(dialog, "Create key")
    secret = await shown_key(page)
    await press(dialog, "Codex")
    assert (await dialog.locator(".copied").last.inner_text()).splitlines() == [
        f"export HANDRAIL_REVIEW_URL={desk.url}",
        f"export HANDRAIL_KEY={secret}",
        "handrail-hook codex --setup",
    ]
    await check_both_looks(page, node_modules)
    await close(page)
    await expect(page.locator(".key")).to_have_text([re.compile("^laptop.*codex.*for you")])
    await check_both_looks(page, node_modules)

    await expect(card(admin, "support-1/laptop")).to_contain_text("1 active key")
    await open_dialog(page, page, "Revoke")
    await confirm(page, "Revoke")
    await expect(card(admin, "support-1/laptop")).to_contain_text("No active key")
