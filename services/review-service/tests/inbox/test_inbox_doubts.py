"""What may run twice, may have run, or ended otherwise than the person meant is said to be so."""

import re

import pytest
from playwright.async_api import expect

from handrail_service.storage.connecting import connect
from history_desk import run_event
from inbox_desk import check_screen, choose, confirm, press, visit
from operator_desk import as_admin, check_both_looks

SMALL_PHONE = {"width": 320, "height": 640}
REPEAT, RESTORED = "An equal call has just run", "May already have run"
HALTED = {"code": "restored", "detail": "Nothing is approved until an admin confirms the restore."}


@pytest.fixture
async def update_reviews(database_url):
    connection = await connect(database_url)
    yield lambda change: connection.execute(f"UPDATE handrail_review.reviews SET {change}")
    await connection.close()


async def test_what_may_run_twice_is_marked_wherever_it_can_be_approved(
    desk, update_reviews, node_modules
):
    await desk.start()
    await desk.ask("earlier", {"order_id": "A-1", "amount": 5})
    await desk.decide("support-2", "earlier")
    await desk.ask("restored")
    await update_reviews("may_have_run = node_exec_id = 'restored'")
    await desk.ask("again", {"order_id": "A-1", "amount": 5}, repeat_of="earlier")
    page = await desk.open("support-1", viewport=SMALL_PHONE)
    dialog = page.get_by_role("dialog")
    await expect(page.locator(".row .badge")).to_have_text([REPEAT, RESTORED])
    await check_screen(page, node_modules)
    await page.get_by_label("Select all").check()
    await press(page, "Approve selected")
    await expect(dialog).to_contain_text(re.compile(f"2 of these.*{REPEAT}.*{RESTORED}"))
    await check_screen(page, node_modules)
    await dialog.get_by_role("link", name="See the earlier call").click()
    await expect(dialog).to_have_count(0)
    await expect(page.locator(".review .actions")).to_contain_text("Approved by support-2")

    for id, warning in [("again", REPEAT), ("restored", RESTORED)]:
        await visit(page, f"/reviews/{id}")
        await expect(page.locator(".review")).to_contain_text(warning)
        await check_screen(page, node_modules)
        await press(page, "Approve")
        await expect(dialog).to_contain_text(warning)

    # The refusal is the whole truth, even if nothing else can be read.
    await page.route("**/api/review/**", lambda route: route.fulfill(status=503, json=HALTED))
    await choose(dialog, "Approve")
    await expect(dialog.locator(".dialog-problem")).to_have_text(HALTED["detail"])
    await check_screen(page, node_modules)


async def test_a_vote_that_a_denial_new_grounds_or_a_stop_overtook_says_which(
    desk, serve, update_reviews
):
    await desk.start(live=False)
    await desk.ask("denied")
    await desk.ask("stopped", agent="rogue")
    await serve.stop(desk.url)
    await desk.start('[[policy]]\nname = "no"\nnodes = ["refund"]\naction = "deny"', live=False)
    page = await desk.open("support-1", "/reviews/denied", state="Not live")
    dialog = page.get_by_role("dialog")
    await press(page, "Approve")
    await choose(dialog, "Approve")
    await expect(dialog).to_contain_text("has ended. Rejected by policy")
    await expect(page.locator("#toasts")).to_be_empty()

    await visit(page, "/reviews/stopped")
    for grounds, figure in [("facts", 61), ("totals", 72)]:
        await press(page, "Approve")
        await update_reviews(f"""{grounds} = '{{"spent": {figure}}}'""")
        await expect(dialog).to_contain_text("has new facts or totals", timeout=15_000)
        await expect(dialog.get_by_role("button", name="Approve")).to_be_disabled()
        await confirm(page, "Cancel")
        await expect(page.locator(".review")).to_contain_text(f"Spent{figure}")
    await press(page, "Approve")
    await as_admin(desk, "POST", "/api/stops", {"agent": "rogue", "reason": "It loops"})
    await expect(dialog).to_contain_text("A stop withdrew the request: It loops.")


async def test_a_silent_agents_action_is_unknown_is_settled_once_and_shows_a_late_report(
    desk, update_reviews, node_modules
):
    await desk.start(HANDRAIL_TOOLS_URL=None)
    await desk.ask("r")
    await desk.decide("support-1", "r")
    await desk.call("POST", "/items/r/outcome", {"status": "dispatched"})
    await desk.publish(run_event("FAILED", "run-1", user_id="customer-1", graph_id="refund-desk"))
    await update_reviews("updated_at = updated_at - interval '15 minutes'")

    page = await desk.open("admin-1", "/runs")
    await expect(page.locator(".row")).to_contain_text("Outcome unknown")
    await page.locator(".row a").click()
    await expect(page.locator(".run .badge")).to_have_text("Outcome unknown")
    await page.get_by_role("link", name="History").click()
    await expect(page.locator(".row")).to_contain_text("Outcome unknown")
    await page.locator(".row a").click()
    await expect(page.locator(".review")).to_contain_text("has not reported for 15 minutes")
    await expect(page.get_by_text("Being carried out")).to_have_count(0)
    await check_screen(page, node_modules)

    await page.get_by_role("link", name="Unknown outcomes").click()
    await expect(page.locator(".findings")).to_be_visible()
    await check_both_looks(page, node_modules)
    await press(page, "It did not happen")
    await desk.call("POST", "/items/r/settle", {"status": "failed"}, desk.token("admin-2"))
    await expect(page.get_by_role("dialog")).to_contain_text(re.compile("A-1042.*Reference r"))
    await choose(page.get_by_role("dialog"), "Record")
    await expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("Say how you")
    await page.get_by_label("How do you know?").fill("Not on the statement")
    await choose(page.get_by_role("dialog"), "Record")
    await expect(page.get_by_role("dialog")).to_contain_text("admin-2 has already settled it")
    await confirm(page, "Cancel")

    await desk.call("POST", "/items/r/outcome", {"status": "succeeded", "message": "Paid"})
    await visit(page, "/history")
    await expect(page.locator(".row")).to_contain_text("A late report disagrees")
    await page.locator(".row a").click()
    await expect(page.locator(".review")).to_contain_text(
        re.compile("disagrees: Carried out.*Settled by admin-2.*it was settled: Carried outPaid")
    )
    await check_screen(page, node_modules)
