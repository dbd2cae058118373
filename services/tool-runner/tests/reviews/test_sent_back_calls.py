"""A reviewer asks for a change, and the model tries again."""

from mcp_support import mcp_client, output_of


async def test_the_model_is_told_to_try_again_and_the_next_review_names_the_first(shop):
    await shop.start_both(mcp_wait="1ms")
    first, other = (
        await shop.begin("refund", {"amount": 900}, id="c1"),
        await shop.begin("slow_refund"),
    )
    await shop.decide(first, approved=False, revise=True, message="Only the shipping")
    ending = await shop.ending(first)
    assert (ending["status"], ending["type"], ending["revise"]) == ("rejected", "rejected", True)
    assert "Try again" in ending["message"]
    assert ending["message"].endswith("Only the shipping")
    assert (await shop.call("refund", {"amount": 900}, id="c1"))["revise"] is True
    assert (await shop.call("get_operation", {"operation_id": first}))["revise"] is True
    assert (await shop.operation(other))["status"] == "awaiting_review"

    second = await shop.begin("refund", {"amount": 9})
    assert (await shop.review(second))["revises"] == first
    await shop.decide(second)
    assert (await shop.ending(second))["success"]
    assert [each["amount"] for each in shop.effects()] == [9]

    await shop.decide(other, approved=False, message="No")
    assert "revise" not in await shop.ending(other)

    # Over MCP, an equal call first collects the note, and only then asks anew.
    async with mcp_client(shop.url, shop.token(for_tools=True)) as client:

        async def call():
            return output_of(await client.call_tool("refund", {"amount": 5}))

        asked = (await call())["operation_id"]
        await shop.decide(asked, approved=False, revise=True, message="Ask the customer first")
        await shop.ending(asked)
        assert (await call())["revise"] is True
        again = (await call())["operation_id"]
    assert again != asked
    assert (await shop.review(again))["revises"] == asked
