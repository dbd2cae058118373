"""What admins see, with all three services behind https and a path prefix."""

import json
import re
from pathlib import Path

from playwright.async_api import expect

from inbox_desk import POLICIES, confirm, open_desk, press

TOOLS = '''
from handrail.tools import OutcomeUnknown, tool

@tool(requires_review=True)
def wire(amount: int) -> None:
    """Send money."""
    raise OutcomeUnknown("the bank hung up")
'''


async def test_an_admin_settles_an_unknown_call_and_reads_its_trail(
    serve, environment, token, browser
):
    async with open_desk(serve, environment, token, browser) as desk:
        Path("wire_tools.py").write_text(TOOLS)
        await desk.start_behind_https('tools = ["wire_tools.py"]')
        owner = await desk.open("support-1")
        await expect(owner.get_by_role("link", name="Unknown outcomes")).to_have_count(0)
        arguments = {"amount": 9007199254740993}
        call = {"session_id": "s", "tool_call_id": "c", "name": "wire", "arguments": arguments}
        bearer = {"Authorization": f"Bearer {desk.token('support-1')}"}
        started = await desk.http.post(f"{desk.url}/api/tools/call", json=call, headers=bearer)
        id = json.loads(started.json()["output"])["operation_id"]
        await owner.locator(".row a").click()
        await press(owner, "Approve")
        await confirm(owner)
        await expect(owner.locator(".review")).to_contain_text("It is not known whether")
        await expect(owner.get_by_text("Audit trail")).to_have_count(0)

        admin = await desk.open("admin", "/unknown")
        await expect(admin.locator(".entry")).to_contain_text(
            re.compile("Wire.*support-1.*the bank hung up.*9007199254740993")
        )
        await press(admin, "It happened")
        await admin.get_by_label("How do you know?").fill("On the statement")
        await confirm(admin, "Record")
        await expect(admin.get_by_text("Nothing to settle")).to_be_visible()
        operation = await desk.http.get(f"{desk.url}/api/tools/operations/{id}", headers=bearer)
        assert (operation.json()["status"], operation.json()["settled_by"]) == (
            "succeeded",
            "admin",
        )

        await admin.goto(owner.url)
        await admin.get_by_text("Audit trail").click()
        await expect(admin.locator(".fold .steps")).to_contain_text(
            re.compile("Requested.*Voted by support-1.*Decided.*Outcome", re.DOTALL)
        )


async def test_only_an_admin_is_told_what_waits_under_an_older_policy(
    serve, environment, token, browser
):
    async with open_desk(serve, environment, token, browser) as desk:
        await desk.start()
        await desk.ask("r1")
        await serve.stop(desk.url)
        await desk.start(POLICIES.replace("group:support", "group:leads"), live=False)
        admin, reviewer = await desk.open("admin"), await desk.open("support-1")
        await expect(admin.get_by_role("alert")).to_contain_text("1 review waits under an older")
        await expect(reviewer.locator(".row")).to_have_count(1)
        await expect(reviewer.get_by_text("older policy")).to_have_count(0)
        assert (await desk.review("r1"))["policy"] == "other-refunds"
