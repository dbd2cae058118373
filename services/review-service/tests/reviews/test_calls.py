"""What only the review of a tool call has: a tool that may change, and an account."""

from review_desk import audited

A_TOOLS = {"resume_queue": "tool-runner"}


async def tell(desk, review_id, changed, expect=200):
    return await desk.call(
        "service", "POST", f"/items/{review_id}/tool", {"changed": changed}, expect
    )


async def test_no_vote_approves_a_call_while_its_tool_has_changed(desk, sql):
    digest = (await desk.refund("r1", 600, **A_TOOLS))["digest"]
    await desk.vote("fay", digest=digest)
    since = (await tell(desk, "r1", True))["tool_changed_at"]
    assert since and (await tell(desk, "r1", True))["tool_changed_at"] == since
    for edit in (None, {"amount": 700}):
        refused = await desk.vote("finn", digest=digest, reviewed_data=edit, expect=409)
        assert refused["code"] == "tool_changed"
    await desk.call("finn", "POST", "/items/r1/check", {"reviewed_data": {"amount": 1}}, 409)

    assert (await tell(desk, "r1", False))["tool_changed_at"] is None
    assert (await desk.vote("finn", digest=digest))["status"] == "APPROVED"
    assert (await tell(desk, "r1", True))["tool_changed_at"] is None
    assert (await audited(sql, "r1"))[2:4] == ["tool_changed", "tool_restored"]

    for name in ("rejected", "withdrawn"):
        await desk.refund(name, 5, **A_TOOLS)
        await tell(desk, name, True)
    assert (await desk.vote("sam", "rejected", approved=False))["status"] == "REJECTED"
    withdrawn = await desk.call("service", "POST", "/items/withdrawn/cancel")
    assert withdrawn["review_message"] == "Withdrawn, as its tool has changed"
    await desk.refund("an agent's own", 5)
    await tell(desk, "an agent's own", True, expect=409)


async def test_a_standing_approval_is_for_the_account_that_its_giver_saw(desk):
    work, home = ({"name": "mail", "account": f"alice@{at}"} for at in ("work", "home"))
    await desk.refund("r1", 5, connection=work, **A_TOOLS)
    assert (await desk.vote("sam", auto_approve_future=True))["connection"] == work
    assert (await desk.refund("same", 5, connection=work, **A_TOOLS))["resolution"] == "grant"
    assert (await desk.refund("other", 5, connection=home, **A_TOOLS))["resolution"] is None
