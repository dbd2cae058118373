"""Questions of the history: searches and filters keep their place, and figures lead to reviews."""

import csv
import json
import re
from datetime import UTC, datetime
from pathlib import Path

import asyncpg
from playwright.async_api import expect

from history_desk import run_event
from inbox_desk import confirm, press, visit
from operator_desk import listed, open_as_auditor

MOVE = "UPDATE handrail_review.reviews SET created_at = $1 WHERE node_exec_id <> 'recent'"


async def downloaded(page, button):
    async with page.expect_download() as download:
        await press(page, button)
    return Path(await (await download.value).path()).read_text("utf-8-sig").splitlines()


async def test_searches_are_in_the_address_and_find_what_a_person_means(desk):
    await desk.start()
    await desk.ask("review-25", {"order_id": "A-2001", "amount": 1250, "for": "Núñez"})
    await desk.ask("small", {"order_id": "A-1042", "amount": 25}, graph_exec_id="ticket-77")
    await desk.publish(run_event(run="other", user_id="customer-1"))
    page = await desk.open("admin", "/?for=others")
    rows = page.locator(".row")
    meant = {
        "refund for order A-2001": "A-2001",
        "#A-1042": "A-1042",
        "nunez": "A-2001",
        "amount 25": "A-1042",
        "large-refunds 1,250": "A-2001",
    }
    for place, label in [(None, "Filter"), ("History", "Search history")]:
        if place:
            await page.get_by_role("link", name=place).click()
        search = page.get_by_label(label, exact=True)
        for typed, order in meant.items():
            await search.fill(typed)
            await expect(rows).to_have_text([re.compile(order)])
        await rows.get_by_role("link").click()
        for step in (page.reload, page.go_back):
            await step()
            await expect(search).to_have_value(typed)
            await expect(rows).to_have_count(1)

    await page.get_by_role("link", name="Runs", exact=True).click()
    await page.get_by_label("Find a run by its id").fill("TICKET-7")
    await expect(rows).to_have_text([re.compile("ticket-77")])
    await rows.get_by_role("link").click()
    await page.get_by_label("Find a step").fill("refund")
    await page.reload()
    await expect(page.get_by_label("Find a step")).to_have_value("refund")
    await expect(rows).to_have_count(1)


async def test_each_figure_leads_to_the_reviews_that_it_counts(desk, token, database_url):
    await desk.start()
    for id, voter, vote in [
        ("plain", "support-1", {}),
        ("edited", "support-1", {"reviewed_data": {"order_id": "A", "amount": 5}}),
        ("refused", "support-1", {"approved": False}),
        ("theirs", "support-2", {}),
        ("recent", "support-1", {}),
    ]:
        await desk.ask(id)
        await desk.decide(voter, id, **vote)
    await desk.ask("withdrawn", graph_id="chat")
    await desk.call("POST", "/items/withdrawn/cancel", {})
    await desk.ask("waits")
    await desk.call("POST", "/items/plain/outcome", {"status": "failed", "message": "Closed"})
    database = await asyncpg.connect(database_url)
    first = datetime.now(UTC).replace(day=1)
    await database.execute(MOVE, datetime.fromordinal(first.toordinal() - 9).replace(tzinfo=UTC))
    await database.close()

    page = await open_as_auditor(desk, token, "/reports?by=agent", timezone_id="UTC")
    total, rows = page.locator(".headline b").first, page.locator(".row")
    await page.get_by_label("Period").select_option("Last month")
    await expect(total).to_have_text("6")
    links = page.locator(".groups td a")
    counts = ["5", "3", "1", "1", "25%", re.compile(" d"), re.compile(" d"), "1", "1"]
    await expect(links).to_have_text(counts)
    for index, count in {1: 3, 2: 1, 4: 1, 5: 4, 8: 1}.items():
        await links.nth(index).click()
        await expect(rows).to_have_count(count)
        await page.go_back()

    await page.get_by_role("combobox", name="Reviewer").select_option("support-1")
    await page.get_by_role("combobox", name="Vote").select_option("Approved")
    await expect(total).to_have_text("2")
    await page.get_by_role("combobox", name="Outcome").select_option("Failed")
    await total.get_by_role("link", name="1").click()
    await expect(rows).to_have_text([re.compile("Approved, then failed")])
    await press(page, "Remove filter: Outcome: Failed")
    await expect(rows).to_have_count(2)
    await page.get_by_text("Filters and download").click()
    found = csv.DictReader(await downloaded(page, "Download CSV"))
    assert {row["node_exec_id"] for row in found} == {"plain", "edited"}

    await page.get_by_role("link", name="Agents").click()
    await page.get_by_role("link", name="1 run under way").first.click()
    await expect(page.get_by_label("State")).to_have_value("under-way")
    await expect(rows).to_have_count(1)
    await page.go_back()
    await page.get_by_role("link", name="1 review waiting").click()
    await expect(rows).to_have_text([re.compile("Waiting")])
    await visit(page, "/reviews/plain")
    await page.get_by_text("Audit trail").click()
    said = ["Voted by support-1: approve", "Reported by the agent\u2019s service: it failed"]
    await expect(page.locator(".fold .steps summary")).to_contain_text(said)
    await visit(page, "/reports?view=audit")
    lines = await downloaded(page, "Download the audit export")
    records = await listed(desk, "/api/review/audit")
    assert sum(json.loads(line)["type"] == "record" for line in lines) == len(records)


async def test_a_standing_approval_shows_its_uses_and_revoking_one_of_two_tells_the_truth(desk):
    await desk.start()
    for id in "ab":
        await desk.ask(id)
    for id in "ab":
        grant = {"when": 'data["amount"] <= 200', "max_uses": 5, "expires_in": 3600}
        await desk.decide("support-1", id, grant=grant)
    await desk.ask("used", {"order_id": "B-7", "amount": 20})
    page = await desk.open("admin", "/reviews/used")
    terms = re.compile("amount is at most 200.*1 of 5 used.*by support-1")
    await expect(page.locator(".review .entry")).to_contain_text(terms)
    await page.get_by_role("link", name="See its uses").click()
    await page.reload()
    await expect(page.locator(".part .entry")).to_have_text([re.compile("B-7")])
    await press(page, "Revoke")
    await expect(page.get_by_role("dialog")).to_contain_text("1 other standing approval may still")
    await expect(page.get_by_text("wait for a person again")).to_have_count(0)
    await confirm(page, "Revoke")
    await expect(page.locator(".entry .badge").last).to_have_text("Revoked")
