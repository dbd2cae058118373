"""The report on decisions: its figures, charts, tables, filters and CSV."""

import csv
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import asyncpg
from playwright.async_api import expect

from inbox_desk import press, unroute
from operator_desk import check_both_looks, open_as_auditor

# Chromium gives this zone by its old name, and German has a decimal comma.
ABROAD = {"timezone_id": "Asia/Calcutta", "locale": "de-DE"}
MOVE_BACK = """
    UPDATE handrail_review.reviews SET created_at = $2, reviewed_at = $2::timestamptz + $3::interval
    WHERE node_exec_id = $1
"""


async def decide_some(desk, database_url):
    """Five reviews that have ended, of which one is too old for the usual period, and one waits."""
    database = await asyncpg.connect(database_url)
    edit = {"reviewed_data": {"order_id": "A-1042", "amount": 50}}
    for id, agent, days_ago, minutes, vote in [
        ("old", "support", 60, 5, {}),
        ("quick", "support", 3, 2, {}),
        ("slow", "support", 3, 120, edit),
        ("usual", "support", 2, 10, {}),
        ("=refused", "billing", 2, 20, {"approved": False}),
    ]:
        await desk.ask(id, agent=agent)
        await desk.decide("support-1", id, **vote)
        asked = datetime.now(UTC) - timedelta(days=days_ago)
        await database.execute(MOVE_BACK, id, asked, timedelta(minutes=minutes))
    await database.close()
    await desk.ask("waits", agent="billing")


async def cells(page, label):
    rows = page.get_by_role("group", name=label).locator("tbody tr")
    return [await row.locator("th, td").all_inner_texts() for row in await rows.all()]


async def test_an_auditor_reads_filters_and_downloads_a_report(
    desk, token, database_url, node_modules
):
    await desk.start()
    await decide_some(desk, database_url)
    page = await open_as_auditor(desk, token, "/reports", **ABROAD)
    figures = page.locator(".headline b")
    await expect(figures).to_have_text(["5", "75%", "25%", re.compile(r"^1[05] min$")])
    await expect(page.locator(".plot rect")).to_have_count(4)
    await expect(page.locator(".plot .median_wait circle")).to_have_count(2)
    await expect(page.locator(".groups tbody tr")).to_have_count(1)
    await check_both_looks(page, node_modules)
    for ending, count in [("approved", 2), ("rejected", 1)]:
        await page.locator(f".plot rect.{ending}").first.click()
        await expect(page.locator(".row")).to_have_text([re.compile(ending, re.I)] * count)
        await page.go_back()
    await expect(figures.first).to_have_text("5")
    for fold in await page.get_by_text("Show as a table").all():
        await fold.click()
    assert [row[1:6] for row in await cells(page, "Decisions over time, as a table")] == [
        ["2", "2", "0", "0", "0"],
        ["2", "1", "1", "0", "0"],
        ["1", "0", "0", "0", "1"],
    ]
    await press(page.get_by_role("group", name="Group by"), "Agent")
    await expect(page.locator(".groups tbody th")).to_have_text(["support", "billing"])
    await check_both_looks(page, node_modules)

    await page.get_by_label("Period").select_option("Last 90 days")
    await expect(figures.first).to_have_text("6")
    await page.get_by_role("combobox", name="Agent").select_option("billing")
    await page.reload()
    await expect(figures.first).to_have_text("2")
    await expect(page.locator(".groups tbody th")).to_have_text(["billing"])
    async with page.expect_download() as download:
        await press(page, "Download CSV")
    text = Path(await (await download.value).path()).read_text("utf-8-sig")
    rows = csv.DictReader(text.splitlines(), delimiter=";")
    assert [row["agent"] for row in rows] == ["billing", "billing"]

    await page.route("**/export.csv*", lambda route: route.abort())
    await press(page, "Download CSV")
    await expect(page.get_by_role("alert")).to_contain_text("No file was saved")
    await page.get_by_label("Period").select_option("Other dates")
    await page.get_by_label("To", exact=True).fill("2001-01-01")
    await expect(page.get_by_text("The period ends before it begins")).to_be_visible()
    await page.get_by_label("From").fill("2000-01-01")
    await expect(page.get_by_text("No review fits these filters")).to_be_visible()

    await page.route("**/stats*", lambda route: route.abort())
    await page.get_by_label("Period").select_option("Last 7 days")
    await expect(page.get_by_text("This could not be loaded").first).to_be_visible()
    await expect(figures.first).to_be_hidden()
    await unroute(page, "**/stats*")
    await page.get_by_role("link", name="Reports").click()
    await expect(figures.first).to_have_text("5")
