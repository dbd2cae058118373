"""Connecting an account at a real provider, which sends the browser back to the inbox."""

import json
import re
from pathlib import Path

from playwright.async_api import expect

from inbox_desk import confirm, run_provider
from keyboard_desk import activate, answer, button
from operator_desk import NARROW_AND_DARK, check_both_looks, open_dialog, send
from tests.harness import ROOT, free_port

PROVIDER = ROOT / "services/tool-runner/tests/connections/mail_provider.mjs"
CONFIG = """
tools = ["mailing.py"]

[connection.mail]
issuer = "{issuer}"
client_id = "handrail"
client_secret = "a secret: with/odd+signs"
scopes = ["openid", "offline_access", "mail.send"]

[[policy]]
name = "mail"
nodes = ["send_mail"]
reviewers = ["group:support"]
"""
TOOL = '''
from handrail.tools import tool

@tool(connection="mail", requires_review=True)
def send_mail(to: str) -> None:
    """Send a mail."""
'''


async def test_a_person_connects_an_account_and_its_reviewer_sees_it(desk, launch, node_modules):
    issuer = f"http://127.0.0.1:{(port := free_port())}"
    Path("mailing.py").write_text(TOOL)
    await desk.start_behind_https(CONFIG.format(issuer=issuer), HANDRAIL_CONNECTIONS_KEY="k" * 32)
    await run_provider(launch, node_modules, PROVIDER, port, f"{desk.url}/connections/mail")

    async def call(id):
        call = {"user_id": "ann", "session_id": "run", "tool_call_id": id, "name": "send_mail"}
        body = call | {"arguments": {"to": "bo"}}
        answered = await send(desk, desk.service_key, "POST", "/api/tools/call", body)
        return json.loads(answered.json()["output"])

    path = (await call("first"))["connect_url"].removeprefix(desk.url)
    ann = await desk.open("ann", path, **NARROW_AND_DARK)
    await ann.set_extra_http_headers({"X-Person": "ann"})
    card = ann.locator(".entry")
    await expect(card).to_contain_text(re.compile("mailNo account yet.*send_mail.*mail.send"))
    async with ann.expect_request(re.compile("/connections/mail.*code=")) as returned:
        await activate(button(ann, "Connect"))
    await expect(ann.get_by_text("Your account is connected")).to_be_visible()
    await expect(card).to_contain_text("ann@mail.test")
    assert ann.url == desk.url + path
    await check_both_looks(ann, node_modules)

    reviewer = await desk.open("support-1", f"/reviews/{(await call('second'))['operation_id']}")
    await expect(await open_dialog(reviewer, reviewer, "Approve")).to_contain_text(
        "It acts with the account ann@mail.test that ann connected to mail."
    )
    await confirm(reviewer, "Cancel")
    await reviewer.goto((await returned.value).url)
    await expect(reviewer.get_by_role("alert")).to_contain_text("started by someone else")
    await reviewer.goto(f"{desk.url}{path}?error=access_denied&error_description=Call+555")
    await expect(reviewer.locator(".notice")).to_have_text(re.compile("It said: access denied.$"))
    await expect(reviewer.locator(".entry")).to_contain_text("No account yet")

    await activate(button(ann, "Disconnect"))
    await answer(ann.get_by_role("dialog"), "Disconnect")
    await expect(ann.locator(".notice")).to_have_text("Your account is disconnected.")
    assert "connect_url" in await call("third")
