"""Applying changed policies, and erasing, from the Reports page."""

import re

from playwright.async_api import expect

from inbox_desk import POLICIES, choose, confirm
from operator_desk import check_both_looks, listed, losing_answers, open_as_auditor, open_dialog

STRICTER = """
[[policy]]
name = "too-large"
nodes = ["refund"]
when = "data.amount > 5000"
action = "deny"
""" + POLICIES.replace("group:finance", "group:leads")


def is_for_real(request):
    return not request.post_data_json["dry_run"]


async def test_policies_are_applied_only_as_they_were_shown(desk, serve, token, node_modules):
    await desk.start(live=False)
    for id, amount in [("small", 10), ("large", 900), ("huge", 9000)]:
        await desk.ask(id, {"order_id": "A-1", "amount": amount})
    await desk.decide("finance-1", "large")
    await serve.stop(desk.url)
    await desk.start(STRICTER)
    admin, lead = await desk.open("admin", "/reports?view=policies"), await desk.open("leads-1")
    banner = admin.locator(".banners")
    await expect(banner).to_contain_text("3 reviews wait under an older policy")
    await expect(lead.locator(".banners")).to_have_text("")
    auditor = await open_as_auditor(desk, token, "/reports?view=policies")
    await expect(auditor.locator(".headline b").first).to_have_text("3")
    await expect(auditor.get_by_role("button", name="See what would move")).to_have_count(0)
    await auditor.close()
    await check_both_looks(admin, node_modules)

    dialog = await open_dialog(banner, admin, "See what would move")
    await expect(dialog.locator(".effect")).to_have_text(
        [
            re.compile("1 review under large-refunds will be rejected by too-large.*9,?000"),
            re.compile("1 review will start again under today.s large-refunds, and 1 vote will be"),
            re.compile("1 review will go on waiting under other-refunds"),
        ]
    )
    await check_both_looks(admin, node_modules)
    await desk.decide("support-1", "small", approved=False)
    await serve.stop(desk.url)
    await desk.start(STRICTER.replace("5000", "800"), live=False)
    await choose(dialog, "Apply")
    await expect(dialog.get_by_role("alert")).to_contain_text("nothing was applied")
    await expect(dialog).to_contain_text("2 reviews under large-refunds will be rejected")
    assert (await desk.review("large"))["status"] == "WAITING"

    await choose(dialog, "Cancel")
    await serve.stop(desk.url)
    await desk.start(STRICTER, live=False)
    await open_dialog(admin.locator(".stage"), admin, "See what would move")
    async with losing_answers(admin, "/api/policies/apply", is_for_real):
        await confirm(admin, "Apply")
    await expect(admin.get_by_text("No review waits under an older policy")).to_be_visible()
    await expect(banner).to_have_text("")
    await expect(lead.locator(".row")).to_have_count(1)
    assert (await desk.review("huge"))["status"] == "REJECTED"
    assert (await desk.review("large"))["votes"] == []


async def test_an_erasure_is_confirmed_and_then_followed(desk, token, node_modules):
    await desk.start()
    await desk.ask("a/1", {"order_id": "SECRET", "amount": 1})
    await desk.ask("b1", {"order_id": "PRIVATE", "amount": 2}, user_id="Bob")
    await desk.ask("b2", user_id="Bob")
    await desk.decide("support-1", "b2")
    admin = await desk.open("admin", "/reports?view=erasures")
    auditor = await open_as_auditor(desk, token, "/reports?view=erasures")
    await expect(auditor.get_by_text("No erasures")).to_be_visible()
    await expect(auditor.locator("main").get_by_role("button")).to_have_text(
        ["Decisions", "Audit log", "Erasures"]
    )

    async def find(what, label, text):
        dialog = await open_dialog(admin, admin, what)
        await dialog.get_by_label(label).fill(text)
        await choose(dialog, "Continue")
        return dialog

    dialog = await find("Erase a person", "Their user id", "bob")
    await expect(dialog).to_contain_text("No review is theirs")
    await choose(dialog, "Cancel")
    await find("Erase a person", "Their user id", " Bob ")
    await expect(dialog).to_contain_text(re.compile("PRIVATE.*their 2 reviews.*1 waiting review"))
    await dialog.get_by_label("Reason").fill("Request 12")
    await dialog.get_by_label("to confirm").fill("Rob")
    await choose(dialog, "Erase")
    await expect(dialog.get_by_role("alert")).to_contain_text("To confirm, type Bob")
    assert await listed(desk, "/api/erasures") == []
    await dialog.get_by_label("to confirm").fill("Bob")
    await check_both_looks(admin, node_modules)
    async with losing_answers(admin, "/api/erasures"):
        await confirm(admin, "Erase")
    await expect(auditor.locator(".entry")).to_have_text(
        [re.compile("The data of Bob.*Erased 2 reviews.*What remains.*by admin.*Request 12")]
    )
    await expect(auditor.locator(".remains")).not_to_contain_text(re.compile("[`_]|HANDRAIL"))
    assert not (await desk.review("a/1"))["erased"]

    for mistake, cause in [
        (" ", "Its link or id is missing"),
        (f"{desk.url}/runs?id=run-1", "That link does not lead to a review"),
        ("A/1", "No review has the id A/1"),
    ]:
        await find("Erase a review", "Its link or id", mistake)
        await expect(dialog.get_by_role("alert")).to_contain_text(cause)
        await choose(dialog, "Cancel")
    await find("Erase a review", "Its link or id", f"{desk.url}/reviews/a%2F1")
    await expect(dialog).to_contain_text("SECRET")
