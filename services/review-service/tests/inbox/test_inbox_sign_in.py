"""Signing in from a real browser, through a real provider, and the whole way to the ledger."""

import asyncio
import re
import sys

from playwright.async_api import expect

from inbox_desk import choose, confirm, press, sign_in, start_provider, unroute
from tests.harness import ROOT

EXAMPLE = ROOT / "examples/refund_desk"


async def test_two_reviewers_edit_and_approve_a_refund_that_reaches_the_ledger_once(
    desk, launch, run, node_modules, tmp_path
):
    oidc = await start_provider(desk, launch, node_modules)
    await desk.start((EXAMPLE / "handrail.toml").read_text(), **oidc)
    owner, first, second = pages = [await desk.new_page() for _ in range(3)]
    for page, user in zip(pages, ["support-1", "finance-1", "finance-2"], strict=True):
        await page.goto(f"{desk.url}/auth/login")
        await sign_in(page, user)
        await expect(page.locator(".liveness")).to_have_text("Live")
        await expect(page.get_by_text("Nothing needs you")).to_be_visible()

    ledger = {"REFUND_DESK_LEDGER": tmp_path / "ledger.sqlite3"}
    ticket = ["--user", "support-1", "--amount", 2000]
    agent = await launch(sys.executable, EXAMPLE / "plain.py", *ticket, **ledger)
    await press(owner, "For others 1")
    for page in pages:
        await page.locator(".row a").click()
    await expect(owner.locator(".timeline")).to_contain_text("Refund Waiting for review")
    await expect(owner.get_by_role("button", name="Approve")).to_have_count(0)

    await press(first, "Edit")
    await first.get_by_label("Amount").fill("1400")
    await press(first, "Review changes")
    await expect(first.locator("dialog .changes")).to_have_text("Amountwas 2000becomes 1400")
    await confirm(first)

    await expect(second.get_by_role("alert")).to_contain_text("finance-1 changed this")
    await expect(second.locator(".heading .facts")).to_contain_text("1 of 2")
    await press(second, "Approve")
    await confirm(second)

    await expect(owner.locator(".section:has(> .timeline) .badge")).to_have_text("Finished")
    await expect(first.locator(".review")).to_contain_text("Carried out")
    assert await agent.wait() == 0
    assert (await run(sys.executable, EXAMPLE / "ledger.py", **ledger)).stdout == "A-1042 1400\n"

    await owner.get_by_role("link", name="Runs", exact=True).click()
    await expect(owner.locator(".row")).to_contain_text(re.compile("refund-desk.*Finished"))
    await owner.locator(".row a").click()
    await expect(owner.locator(".timeline")).to_contain_text("Refund Finished")


async def test_a_link_survives_sign_in_tokens_renew_and_sign_out_is_whole(
    desk, launch, node_modules
):
    # Tokens this short are due for renewal at each request.
    await desk.start(**await start_provider(desk, launch, node_modules, token_seconds=50))
    await desk.ask("a/b é")
    page = await desk.new_page()
    link = f"{desk.url}/reviews/a%2Fb%20%C3%A9"

    await page.goto(link)
    await page.get_by_role("link", name="Sign in").click()
    await press(page, "Refuse")
    await expect(page.get_by_role("alert")).to_have_text("The provider refused: <b>not today</b>")
    await page.get_by_role("link", name="Sign in").click()
    await sign_in(page, "support-1")
    await expect(page.locator(".payload")).to_contain_text("A-1042")
    assert page.url == link
    assert await page.evaluate("document.cookie") == ""

    session = f"{desk.url}/api/session"
    before = (await (await page.request.get(session)).json())["token"]
    at_once = await asyncio.gather(*(page.request.get(session) for _ in range(5)))
    assert before not in [(await answer.json())["token"] for answer in at_once]

    # A provider that limits its rate has not refused the session.
    toggle_busy = f"{desk.environment['HANDRAIL_JWT_ISSUER']}/toggle-busy"
    await desk.http.get(toggle_busy)
    assert (await page.request.get(session)).status == 200
    await desk.http.get(toggle_busy)
    await press(page, "Approve")
    await page.get_by_label("Note").fill("Kept")
    refused = [f"**/api/{path}" for path in ("session", "review/action*")]
    for pattern in refused:
        await page.route(pattern, lambda route: route.fulfill(status=401, json={}))
    await choose(page.get_by_role("dialog"), "Approve")
    await expect(again := page.get_by_role("dialog").get_by_role("link")).to_have_text("Sign in")
    await unroute(page, *refused)
    async with page.expect_event("load"):
        await again.click()
    await press(page, "Approve")
    await expect(page.get_by_label("Note")).to_have_value("Kept")
    await confirm(page)
    assert (await desk.review("a/b é"))["votes"][0]["user_id"] == "support-1"

    other_tab = await page.context.new_page()
    for elsewhere in ["//127.0.0.1:9/", "/%5C127.0.0.1:9/", "http://127.0.0.1:9/"]:
        await other_tab.goto(f"{desk.url}/auth/login?next={elsewhere}")
        assert other_tab.url == f"{desk.url}/"
    await expect(other_tab.locator(".account")).to_be_visible()

    await press(page, "Sign out")
    await press(page, "Leave")
    await expect(other_tab.get_by_role("link", name="Sign in")).to_be_visible()
    await page.get_by_role("link", name="Sign in").click()
    await expect(page.get_by_label("User")).to_be_visible()

    await other_tab.goto(f"{desk.url}/auth/callback?code=theirs&state=theirs")
    await expect(other_tab.get_by_role("alert")).to_contain_text("began in another browser")
    await other_tab.goto(f"{desk.url}/history#token={before}")
    await expect(other_tab.get_by_role("alert")).to_contain_text("Sign-in links are off")
    assert (await page.request.get(session)).status == 401


async def test_a_links_token_leaves_the_address_and_an_ended_session_keeps_the_draft(desk):
    await desk.start()
    await desk.ask("r")
    page = await desk.open("support-1", "/reviews/r")
    devtools = await page.context.new_cdp_session(page)
    visited = (await devtools.send("Page.getNavigationHistory"))["entries"]
    assert [entry["url"] for entry in visited] == ["about:blank", f"{desk.url}/reviews/r"]
    await press(page, "Edit")
    await page.get_by_label("Amount").fill("40")

    await page.context.clear_cookies()
    await page.clock.set_system_time("2100-01-01")
    await expect(page.get_by_text("Your session has ended")).to_be_visible()
    async with page.expect_event("load"):
        await page.goto(f"{desk.url}/reviews/r#token={desk.token('support-1')}")
    await expect(page.get_by_label("Amount")).to_have_value("40")
