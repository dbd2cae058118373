"""The Agents page, personal keys, and stops."""

import re
import sys
from pathlib import Path

from playwright.async_api import expect

from inbox_desk import choose, confirm, unroute
from operator_desk import (
    as_admin,
    check_both_looks,
    listed,
    losing_answers,
    open_as_auditor,
    open_dialog,
    send,
)

TAP_CLOSE_AS_IT_APPEARS = """() => new MutationObserver(() => {
    const button = document.querySelector("dialog:has(.copied) .dialog-actions button");
    window.wasTapped ||= Boolean(button);
    button?.dispatchEvent(new MouseEvent("click", {bubbles: true, cancelable: true, detail: 2}));
}).observe(document.body, {childList: true})"""


def card(page, agent):
    return page.locator(".agent", has=page.get_by_role("heading", name=agent, exact=True))


async def shown_key(page):
    secret = page.get_by_role("dialog").locator(".copied").first
    await expect(secret).to_have_text(re.compile("^hr_"))
    return await secret.inner_text()


async def close(page):
    await page.keyboard.press("Escape")
    await expect(page.locator("dialog")).to_have_count(0)


async def test_a_key_is_shown_once_and_then_used_and_revoked(desk, node_modules):
    await desk.start()
    page = await desk.open("admin", "/agents")
    await page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    await expect(page.get_by_text("No agents yet")).to_be_visible()
    dialog = await open_dialog(page, page, "New key")
    await dialog.get_by_label("Agent").fill("süpport")
    await choose(dialog, "Create key")
    await expect(dialog.get_by_role("alert")).to_contain_text("letters without accents")
    await dialog.get_by_label("Agent").fill(" support ")
    await dialog.get_by_label("Steps and tools").fill("refund mail")
    await choose(dialog, "Create key")
    await expect(dialog.get_by_role("alert")).to_contain_text("is refund mail one name, or several")
    await dialog.get_by_label("Steps and tools").fill('refund; mail.*,\n"look up", ')
    await check_both_looks(page, node_modules)
    await choose(dialog, "Create key")
    secret = await shown_key(page)
    await choose(dialog, "Copy key")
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


async def test_a_key_whose_answer_was_lost_is_replaced_and_survives_a_double_tap(desk):
    await desk.start(live=False)
    older = await as_admin(desk, "POST", "/api/keys", {"agent": "support"})
    page = await desk.open("admin", "/agents", state="Not live")
    dialog = await open_dialog(page, page, "New key")
    await dialog.get_by_label("Agent").fill("support")
    async with losing_answers(page, "/api/keys"):
        await choose(dialog, "Create key")
        await expect(dialog.get_by_role("alert")).to_contain_text("The key was made, but")
    await page.evaluate(TAP_CLOSE_AS_IT_APPEARS)
    await choose(dialog, "Create key")
    shown = (await send(desk, await shown_key(page), "GET", "/api/keys/self")).json()
    assert await page.evaluate("wasTapped")
    keys = await listed(desk, "/api/keys")
    assert len(keys) == 3
    assert [key["id"] for key in keys if not key["revoked_at"]] == [shown["id"], older["id"]]


async def test_a_stop_says_what_it_withdraws_and_others_see_it(desk, token, node_modules):
    await desk.start()
    for number in range(6):
        await desk.ask(f"r{number}", {"order_id": f"A-{number}", "amount": 10}, agent="support")
    await desk.ask("other", agent="billing")
    admin, reviewer = await desk.open("admin", "/agents"), await desk.open("support-1")
    for name in ("Agents", "Reports", "My keys"):
        await expect(reviewer.get_by_role("link", name=name)).to_have_count(0)

    dialog = await open_dialog(card(admin, "support"), admin, "Stop")
    await expect(dialog).to_contain_text(re.compile("6 waiting reviews will be.*A-5.*and 2 more"))
    await desk.decide("support-1", "r5")
    await expect(dialog).to_contain_text("5 waiting reviews will be withdrawn")
    await dialog.get_by_label("Reason").fill("  ")
    await choose(dialog, "Stop")
    await expect(dialog.get_by_role("alert")).to_contain_text("Give a reason")
    await dialog.get_by_label("Reason").fill("<b>It refunds twice</b>")
    await check_both_looks(admin, node_modules)
    async with losing_answers(admin, "/api/stops"):
        await confirm(admin, "Stop")
    assert [stop["agent"] for stop in await listed(desk, "/api/stops")] == ["support"]
    await expect(card(admin, "support").locator(".badge")).to_have_text("Stopped")
    await check_both_looks(admin, node_modules)

    banner = reviewer.locator(".banners")
    await expect(banner).to_contain_text("Stopped: the agent support. <b>It refunds twice</b>")
    await expect(banner.get_by_role("button")).to_have_count(0)
    await expect(reviewer.locator(".row")).to_have_count(1)
    auditor = await open_as_auditor(desk, token, "/agents")
    await card(auditor, "support").get_by_text("No active key").click()
    await expect(auditor.locator(".stage")).to_contain_text("by admin")
    await expect(auditor.locator("main").get_by_role("button")).to_have_count(0)

    await reviewer.route("**/api/stops*", lambda route: route.abort())
    await expect(banner).to_contain_text("This may be out of date")
    await unroute(reviewer, "**/api/stops*")
    await open_dialog(card(admin, "support"), admin, "Lift")
    await check_both_looks(admin, node_modules)
    await confirm(admin, "Lift")
    await expect(banner).to_have_text("")

    dialog = await open_dialog(admin, admin, "Stop everything")
    await expect(dialog).to_contain_text("1 waiting review will be withdrawn")
    await dialog.get_by_label("Reason").fill("Audit")
    await confirm(admin, "Stop everything")
    await expect(banner).to_contain_text("Stopped: everything")
    assert (await desk.review("other"))["resolution"] == "cancelled"


async def test_a_users_own_stop_is_theirs_to_lift_and_no_banner_for_admins(desk):
    await desk.start()
    await desk.ask("r", agent="support", user_id="support-1", graph_exec_id="other")
    stop = {"user_id": "support-1", "graph_exec_id": "run-1", "reason": "Wrong customer"}
    assert (await send(desk, desk.token("support-1"), "POST", "/api/stops", stop)).is_success
    admin, owner = await desk.open("admin", "/agents"), await desk.open("support-1", "/agents")
    await expect(admin.locator(".stage")).to_contain_text("Stopped: the run run-1 for support-1")
    await expect(admin.locator(".banners")).to_have_text("")
    await expect(owner.locator(".banners")).to_contain_text("Stopped: the run run-1 for you")
    await expect(owner.get_by_role("heading", name="Agents")).to_have_count(0)

    await open_dialog(owner.locator(".banners"), owner, "Lift")
    async with losing_answers(owner, "/api/stops/"):
        await confirm(owner, "Lift")
    await expect(admin.get_by_text("Stops in force")).to_be_hidden()

    await admin.route("**/api/agents*", lambda route: route.abort())
    await expect(admin.get_by_role("alert")).to_contain_text("This may be out of date")
    await admin.get_by_role("link", name="1 review waiting").click()
    await expect(admin.locator(".row")).to_have_count(1)


async def test_a_user_manages_their_own_keys(desk, run, node_modules):
    await desk.start(HANDRAIL_PERSONAL_KEY_NODES="claude-code.*,codex.*")
    await as_admin(desk, "POST", "/api/keys", {"agent": "desktop", "personal": True})
    page, admin = await desk.open("support-1", "/keys"), await desk.open("admin", "/agents")
    await expect(page.get_by_text("No keys yet")).to_be_visible()
    dialog = await open_dialog(page, page, "New key")
    await dialog.get_by_label("Name").fill("laptop")
    await check_both_looks(page, node_modules)
    await choose(dialog, "Create key")
    secret = await shown_key(page)
    await choose(dialog, "Codex")
    commands = await dialog.locator(".copied").last.inner_text()
    Path(".handrail-key").write_text(secret)
    surroundings = f'HOME=$PWD; PATH="{Path(sys.executable).parent}:$PATH"'
    printed = await run("bash", "-ec", f"{surroundings}\n{commands}")
    assert re.search(f"{desk.url} .*/.handrail-key .* codex ", printed.stdout)
    await check_both_looks(page, node_modules)
    await close(page)
    await expect(page.locator(".key")).to_have_text([re.compile("^laptop.*codex.*for you")])
    await check_both_looks(page, node_modules)

    await expect(card(admin, "support-1/laptop")).to_contain_text("1 active key")
    await open_dialog(page, page, "Revoke")
    await confirm(page, "Revoke")
    await expect(card(admin, "support-1/laptop")).to_contain_text("No active key")
