"""The Runs page: finding a run, and following it."""

import re
from datetime import UTC, datetime, timedelta
from functools import partial

from playwright.async_api import expect

import history_desk
from inbox_desk import POLICIES, confirm, count_elements, press, unroute

OWN = {"user_id": "support-1", "graph_id": "refund-desk"}
run_event = partial(history_desk.run_event, **OWN)
step_event = partial(history_desk.step_event, **OWN)
SHOWN_TO_FINANCE = POLICIES.replace("quorum = 2", "show_run = true")


async def test_yesterdays_run_is_found_under_its_agent_with_its_steps_in_order(desk):
    await desk.start()
    yesterday = (datetime.now(UTC) - timedelta(days=1)).isoformat()
    calls = {"graph_id": "chat", "agent": "Night shift"}
    call = partial(step_event, run="old", add_time=yesterday, **calls)
    await desk.publish(
        call("z", node_id="look_up"),
        call("a", "COMPLETED", node_id="check_stock"),
        call("z", "COMPLETED", node_id="look_up"),
        call("r", "REVIEW", node_id="send_mail"),
        run_event("FAILED", "new"),
        run_event(run="theirs", user_id="customer-2"),
    )
    await desk.ask("r", {}, "send_mail", user_id="support-1", graph_exec_id="old", **calls)
    await desk.decide("support-1", "r", approved=False)
    page = await desk.open("support-1", "/runs", timezone_id="UTC")
    titles = page.locator(".row .title")

    await expect(titles).to_have_text(["refund-desk", "Night shift"])
    await page.get_by_label("State").select_option("Failed")
    await expect(titles).to_have_text(["refund-desk"])
    await page.get_by_label("Agent").fill("NIGHT SHIFT ")
    await expect(page.get_by_text("No run fits")).to_be_visible()
    await page.get_by_label("State").select_option("Any state")
    await expect(titles).to_have_text(["Night shift"])
    await page.get_by_label("Agent").press("Escape")
    await expect(titles).to_have_count(2)
    await page.get_by_label("Started").select_option("Yesterday")
    await page.reload()
    await expect(titles).to_have_text(["Night shift"])

    await page.keyboard.press("j")
    steps = ["Look up Finished", "Check stock Finished", "Send mail Rejected"]
    await expect(page.locator(".timeline summary")).to_have_text(steps)
    await expect(page.get_by_text("Waiting for review").filter(visible=True)).to_have_count(0)


async def test_a_run_goes_on_live_for_its_owner_and_for_a_reviewer_whom_it_is_shown(desk):
    await desk.start(SHOWN_TO_FINANCE)
    await desk.publish(run_event(run="run"), step_event("s1", "COMPLETED", node_id="look_up"))
    await desk.ask("r", {"order_id": "A", "amount": 900}, user_id="support-1", graph_exec_id="run")
    address = "/runs?id=run&user_id=support-1"
    owner, reviewer = pages = [await desk.open(who, address) for who in ("support-1", "finance-1")]

    async def both_show(*steps):
        for page in pages:
            await expect(page.locator(".timeline summary")).to_have_text(steps)

    await both_show("Look up Finished", "Refund Waiting for review")
    stranger = await desk.open("support-2", address)
    await expect(stranger.get_by_text("No such run")).to_be_visible()

    # The owner's page needs only its socket from here on.
    await owner.route("**/api/runs/run*", lambda route: route.abort())
    await expect(owner.get_by_text("This may be out of date")).to_be_visible()
    await desk.decide("finance-1", "r")
    await desk.publish(step_event("r", "COMPLETED", node_id="refund"), step_event("s3"))
    await both_show("Look up Finished", "Refund Finished", "Send Running")

    await unroute(owner, "**/api/runs/run*")
    await desk.stop_gateway()
    await desk.publish(step_event("s3", "FAILED"), run_event("FAILED"))
    await both_show("Look up Finished", "Refund Finished", "Send Failed")
    await expect(reviewer.locator(".run .badge")).to_have_text("Failed")
    await expect(owner.get_by_text("This may be out of date")).to_have_count(0)


async def test_only_its_owner_is_offered_to_stop_a_run_and_its_reviewer_sees_it_end(desk):
    await desk.start(SHOWN_TO_FINANCE)
    await desk.publish(run_event())
    await desk.ask("r", {"order_id": "A", "amount": 900}, user_id="support-1", graph_exec_id="run")
    await desk.ask("elsewhere", user_id="support-1")
    address = "/runs?id=run&user_id=support-1"
    owner, reviewer = [await desk.open(who, address) for who in ("support-1", "finance-1")]
    await expect(reviewer.locator(".timeline summary")).to_have_text("Refund Waiting for review")
    await expect(reviewer.get_by_role("button", name="Stop")).to_have_count(0)

    await press(owner, "Stop this run")
    await expect(owner.get_by_role("dialog")).to_contain_text("1 waiting review will be withdrawn")
    await owner.get_by_label("Reason").fill("Wrong customer")
    await confirm(owner, "Stop")
    await expect(reviewer.locator(".timeline summary")).to_have_text("Refund Cancelled")
    await expect(owner.locator(".bar .badge")).to_have_text("Stopped")
    assert (await desk.review("elsewhere"))["status"] == "WAITING"


async def test_a_run_of_a_thousand_steps_is_whole_in_a_small_document(desk):
    await desk.start()
    await desk.publish(run_event())
    await desk.publish(*(step_event(f"s{n}", node_id=f"step-{n}") for n in range(1000)))
    page = await desk.open("support-1", "/runs?id=run&user_id=support-1")
    steps = page.locator(".timeline summary")
    await expect(page.locator(".step-tools")).to_contain_text("1,000 steps")
    await expect(steps.first).to_have_text("step-0 Running")
    assert await count_elements(page) < 1500

    await press(page, "Latest")
    await expect(steps.last).to_have_text("step-999 Running")
    await desk.publish(step_event("last", node_id="the_end"))
    await expect(page.get_by_text("The end")).to_be_in_viewport()
    assert await count_elements(page) < 1500

    await page.get_by_label("Find a step").fill("step-56")
    await expect(steps).to_have_text([re.compile("step-56")] * 11)
    await expect(steps.first).to_be_in_viewport()
