"""What the inbox offers for a call that came over MCP."""

from playwright.async_api import expect

from handrail_tools.app import create_app
from handrail_tools.settings import ToolsSettings
from inbox_desk import POLICIES, confirm, press, visit

TOOLS = """
from handrail.tools import tool

@tool
def refund(amount: int) -> int:
    "Refund an order."
    return amount
"""


async def test_in_this_run_is_offered_only_where_the_client_named_its_session(
    desk, serve, tmp_path
):
    (tmp_path / "refunds.py").write_text(TOOLS)
    await desk.start('tools = ["refunds.py"]\n' + POLICIES)
    settings = ToolsSettings.from_environment(desk.variables() | {"HANDRAIL_MCP_WAIT": "1ms"})
    url = await serve(create_app(settings))

    async def refund(amount, **meta):
        params = {"name": "refund", "arguments": {"amount": amount}, "_meta": meta}
        response = await desk.http.post(
            f"{url}/mcp",
            json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params},
            headers={
                "Authorization": f"Bearer {desk.token('customer-1', for_tools=True)}",
                "Accept": "application/json",
            },
        )
        return response.json()["result"]["structuredContent"]

    page = await desk.open("support-1")
    scope = page.get_by_label("Approve", exact=True)
    await visit(page, f"/reviews/{(await refund(1))['operation_id']}")
    await press(page, "Approve")
    await expect(scope.locator("option")).to_have_text(
        ["Only this request", "Also later ones, within limits"]
    )

    named = await refund(2, session_id="chat-7")
    await visit(page, f"/reviews/{named['operation_id']}")
    await press(page, "Approve")
    await scope.select_option("Also later ones in this run")
    await confirm(page)
    assert (await refund(3, session_id="chat-7"))["data"] == 3
    assert (await refund(4, session_id="chat-8"))["status"] == "awaiting_review"
