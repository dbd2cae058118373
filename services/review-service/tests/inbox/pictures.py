"""`make pictures` renews the manual's pictures. The test run does not collect this file.

With `EVERY_PAGE=folder`, it saves every page there instead, at two sizes and in light and dark.
`PAGES="budgets people"` then takes only those.
"""

import json
import os
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from playwright.async_api import expect

from benchmarks.reviews.seeding import seed
from history_desk import run_event, step_event
from inbox_desk import check_screen, confirm, press
from operator_desk import send
from tests.harness import ROOT, eventually, free_port

EXAMPLE = ROOT / "examples/refund_desk"
CONFIG = """
tools = ["ledger.py", "bank.py"]

[[total]]
name = "refunded"
nodes = ["refund"]
sum = "data.amount"
per = ["agent"]
limit = 2000
unit = "EUR"
period = "day"

[[mark]]
name = "read_outside"
nodes = ["fetch_page"]

[[policy]]
name = "reading"
nodes = ["fetch_page"]
action = "allow"

[[policy]]
name = "large-refunds"
nodes = ["refund"]
when = "data.amount > 500 || over.refunded || marks.read_outside"
reviewers = ["group:finance"]
quorum = 2
expires_in = "4h"
show_run = true

[[policy]]
name = "everyday"
nodes = ["refund", "send_mail", "pay_invoice"]
reviewers = ["group:finance"]
allow_grants = true
allow_delegation = true

[messages]
mail = "smtp://127.0.0.1:{port}?from=handrail@example.org"
"""
PEOPLE = {"finance-1": "Ann Lee", "finance-2": "Omar Haddad", "support-1": "Bo Berg"}
BANK = '''
from handrail.tools import OutcomeUnknown, tool

@tool(requires_review=True)
def pay_invoice(invoice: str, amount: int) -> None:
    """Pay a supplier's invoice."""
    raise OutcomeUnknown("The bank closed the connection before it answered")
'''
MAIL = {"to": "orders@example.org", "subject": "Your lamp is on its way", "body": "It left today."}
PAYROLL = {"rows": [{"payee": f"Supplier {n}", "amount": 12500.5} for n in range(1, 1001)]}
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 320, "height": 640}
LOOKS = {
    "": (DESKTOP, "light"),
    "-dark": (DESKTOP, "dark"),
    "-phone": (PHONE, "light"),
    "-phone-dark": (PHONE, "dark"),
}
FILE_EDIT = {
    "file_path": "/srv/shop/packages/storefront/checkout/cart.py",
    "old_string": "def total(cart):\n    return sum(line.price for line in cart)\n",
    "new_string": "def total(cart):\n    return sum(line.price * line.count for line in cart)\n",
}
DAYS_AGO = "(0.04 + 29 * (n / 1500.0) ^ 1.15 + (1 - cos(n / 60.0)) / 4)"
ASKED = f"created_at - {DAYS_AGO} * interval '1 day'"
IN_THE_MANUAL = ("inbox", "runs", "agents", "reports")


async def post(desk, path, body, user=None):
    response = await send(desk, desk.token(user) if user else desk.service_key, "POST", path, body)
    assert response.is_success, response.text
    return response.json()


async def call_tool(desk, run, agent, name, **arguments):
    call = {"session_id": run, "tool_call_id": name, "name": name, "arguments": arguments}
    answer = await post(desk, "/api/tools/call", call | {"user_id": "support-1", "agent": agent})
    return json.loads(answer["output"]).get("operation_id")


async def begin_run(desk, run, agent, minutes_ago, *steps, status="RUNNING"):
    began = datetime.now(UTC) - timedelta(minutes=minutes_ago)
    about = {"run": run, "user_id": "support-1", "graph_id": agent}
    events = [run_event(status, started_at=began.isoformat(), **about)]
    for number, name in enumerate(steps):
        at = (began + timedelta(seconds=2 * number)).isoformat()
        events.append(step_event(f"{run}-{name}", "COMPLETED", node_id=name, add_time=at, **about))
    await desk.publish(*events)


async def a_months_decisions(desk, database_url):
    await desk.ask("first", user_id="support-2")
    await desk.decide("finance-1", "first")
    varied = {
        "status": "CASE WHEN hashint4(n) % 8 = 0 THEN 'REJECTED' ELSE status END",
        "resolution": "resolution",
        "original_digest": "CASE WHEN n % 17 = 0 THEN md5(digest) ELSE digest END",
        "created_at": ASKED,
        "reviewed_at": f"{ASKED} + 1.04 ^ abs(hashint4(-n) % 100) * interval '1 minute'",
    }
    await seed(database_url, 1500, varied)


async def a_days_work(desk):
    """Returns the id of the large refund."""
    for agent in ("refund-desk", "order-mail", "payables"):
        await post(desk, "/api/keys", {"agent": agent}, "admin")
    for number, amount in enumerate((35, 80, 120, 60, 410)):
        run, data = f"ticket-{301 + number}", {"order_id": f"A-10{31 + number}", "amount": amount}
        await begin_run(
            desk, run, "refund-desk", 400 - 70 * number, "read_ticket", status="COMPLETED"
        )
        await desk.ask(run, data, user_id="support-1", graph_exec_id=run)
        await desk.decide("finance-1", run, amount < 400, auto_approve_future=number == 0)
    await desk.decide(
        "finance-1",
        await call_tool(
            desk, "april-invoices", "payables", "pay_invoice", invoice="2041", amount=380
        ),
    )
    await eventually(lambda: outcome_of_the_payment(desk))

    await begin_run(desk, "dispatch-88", "order-mail", 9, "find_parcel", "write_mail")
    mail = {"user_id": "support-1", "graph_id": "order-mail", "graph_exec_id": "dispatch-88"}
    await desk.ask("mail", MAIL, "send_mail", **mail)
    await call_tool(desk, "ticket-311", "refund-desk", "refund", order_id="A-1043", amount=120)
    await begin_run(desk, "ticket-312", "refund-desk", 1, "read_ticket", "check_delivery")
    large = {"order_id": "A-1042", "amount": 2000}
    id = await call_tool(desk, "ticket-312", "refund-desk", "refund", **large)
    edit = {"reviewed_data": large | {"amount": 1400}, "message": "Only the frame is damaged."}
    await desk.decide("finance-2", id, **edit)
    return id


async def another_try(desk):
    """The page of a marked review, which follows one that was sent back."""
    run = {"user_id": "support-1", "graph_exec_id": "ticket-320"}
    await desk.ask("page", {"url": "https://example.org"}, "fetch_page", **run)
    await desk.ask("too-much", **run)
    await desk.decide("finance-2", "too-much", False, revise=True, message="Only the shipping.")
    account = {"name": "bank", "account": "bo@example.org"}
    await desk.ask("less", {"order_id": "A-1042", "amount": 12.5}, connection=account, **run)
    return "/reviews/less"


async def outcome_of_the_payment(desk):
    (payment,) = (await desk.call("GET", "/items?agent=payables"))["items"]
    return (payment["outcome"] or {}).get("status") == "unknown"


@pytest.mark.timeout(600)
async def test_take_pictures(desk, database_url, node_modules, monkeypatch):
    elsewhere = os.environ.get("EVERY_PAGE")
    wanted = os.environ.get("PAGES", "").split() if elsewhere else IN_THE_MANUAL
    folder = ROOT / (elsewhere or "docs/pictures")
    folder.mkdir(exist_ok=True)
    monkeypatch.setenv("REFUND_DESK_LEDGER", "ledger.sqlite3")
    shutil.copy(EXAMPLE / "ledger.py", ".")
    Path("bank.py").write_text(BANK)
    await desk.start_behind_https(
        CONFIG.format(port=free_port()), HANDRAIL_PERSONAL_KEY_NODES="claude-code.*"
    )
    desk.claims = {
        user: {"name": name, "email": f"{user}@example.org", "email_verified": True}
        for user, name in PEOPLE.items()
    }
    for user in PEOPLE:
        await send(desk, desk.token(user), "PUT", "/api/people/self")
    await a_months_decisions(desk, database_url)
    large = await a_days_work(desk)

    async def take(name, user, path, selector, act=None):
        if wanted and name not in wanted:
            return
        page = await desk.open(user, path, locale="en-GB", viewport=DESKTOP)
        await expect(page.locator(selector).first).to_be_visible()
        if act:
            await act(page)
        await expect(page.get_by_text("Loading…")).to_have_count(0)
        for ending in LOOKS if elsewhere else [""]:
            size, scheme = LOOKS[ending]
            await page.set_viewport_size(size)
            await page.emulate_media(color_scheme=scheme)
            await page.screenshot(path=folder / f"{name}{ending}.png", animations="disabled")
            await check_screen(page, node_modules, with_sidebar=True)
        await page.context.close()

    async def approve_all(page):
        await page.get_by_label("Select all").check()
        await press(page, "Approve selected")

    async def open_trail(page):
        await page.get_by_text("Audit trail").click()
        await page.locator(".fold .steps summary").last.click()

    async def open_filters(page):
        await page.get_by_text("Filters and download").click()

    async def remove_a_row(page):
        await press(page, "Edit")
        await press(page, "Remove item 1")

    async def search(page):
        await press(page, "Erase someone who is mentioned")
        await page.get_by_label("Their name").fill("A-1042")
        await confirm(page, "Search")
        await press(page, "Select all")

    review = f"/reviews/{large}"
    await take("waiting", "finance-1", "/", ".row")
    await take("inbox", "finance-1", review, ".timeline summary")
    await take("edit", "finance-1", review, ".request", lambda page: press(page, "Edit"))
    await take("approve", "finance-1", review, ".request", lambda page: press(page, "Approve"))
    await take("send-back", "finance-1", review, ".request", lambda page: press(page, "Send back"))
    await take("budgets", "admin", "/budgets", ".budget")
    await take("bulk", "finance-1", "/", ".row", approve_all)
    await desk.ask("code", FILE_EDIT, "claude-code.Edit", user_id="developer-1", graph_id="laptop")
    await take("code", "developer-1", "/reviews/code", ".request")
    await take("history", "finance-1", "/history", ".row")
    await take("grants", "finance-1", "/grants", ".entry")
    await take("keys", "support-1", "/keys", ".sheet")
    await take("run-list", "admin", "/runs", ".row")
    await take("runs", "support-1", "/runs?id=ticket-312&user_id=support-1", ".timeline summary")
    await take("unknown", "admin", "/unknown", ".entry")
    await take("settle", "admin", "/unknown", ".entry", lambda page: press(page, "It happened"))
    await take("reports", "admin", "/reports", ".plot")
    await take("audit", "admin", "/reports?view=audit", ".report")
    await take("trail", "admin", review, ".request", open_trail)
    filtered = "/history?days=30&decided_by=finance-1&vote=approved"
    await take("filters", "admin", filtered, ".row", open_filters)
    grant = (await desk.call("GET", "/grants", token=desk.token("support-1")))[0]
    await take("uses", "admin", f"/grants/{grant['id']}", ".entry")
    await desk.ask("payroll", PAYROLL, "pay_invoice", user_id="support-1")
    await take("rows", "finance-1", "/reviews/payroll", ".request")
    await take("edit-rows", "finance-1", "/reviews/payroll", ".request", remove_a_row)
    await take("deputy", "finance-1", "/settings", ".part", lambda p: press(p, "Name a deputy"))
    until = (datetime.now(UTC) + timedelta(days=7)).isoformat()
    await post(desk, "/api/delegations", {"to": "finance-2", "until": until}, "finance-1")
    await take("settings", "finance-1", "/settings", ".with-action")
    await take("people", "admin", "/people", ".key")
    await take("mention", "admin", "/reports?view=erasures", ".sheet", search)
    await take("another-try", "finance-1", await another_try(desk), ".budget")
    stop = {"agent": "payables", "reason": "The bank is not confirming payments"}
    await post(desk, "/api/stops", stop, "admin")
    await take("agents", "admin", "/agents", ".doing")
