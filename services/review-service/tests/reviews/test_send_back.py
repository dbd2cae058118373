"""Sending a review back for another try."""

import asyncio

from review_desk import audit_trail


async def test_the_next_try_in_the_run_revises_what_was_sent_back(desk, handrail, sql):
    async def command(*arguments):
        as_sam = ("--user", "sam", "--group", "support")
        return (await handrail("reviews", *arguments, *as_sam, HANDRAIL_REVIEW_URL=desk.url)).stdout

    for name in ("a", "b", "c", "rejected"):
        await desk.refund(name, 400)
    await desk.vote("sam", "a", approved=False, revise=True, message=" ", expect=422)
    await desk.vote("sam", "a", revise=True, message="Half", expect=422)
    assert await command("reject", "a", "--revise", "-m", "Half") == "Sent back a\n"
    for name in "abc":
        await desk.vote("sam", name, approved=False, revise=True, message="Half")
    assert not (await desk.vote("sam", "rejected", approved=False))["revise"]
    await desk.vote("sam", "rejected", approved=False, revise=True, message="Half", expect=400)

    answer = await desk.request("a", {"amount": 400}, node_id="refund")
    assert (answer["review"]["revise"], answer["decision"]["message"]) == (True, "Half")
    assert answer["review_url"].endswith("/reviews/a")
    assert all(each["details"]["revise"] for each in (await audit_trail(sql, "a"))[1:])

    others = [{"agent": "other"}, {"graph_exec_id": "other"}, {"user_id": "bob"}, {"node_id": "x"}]
    for number, other in enumerate(others):
        assert (await desk.refund(f"other-{number}", 200, revises="a", **other))["revises"] is None
    assert (await desk.refund("named", 200, revises="b"))["revises"] == "b"
    racing = await asyncio.gather(*(desk.refund(f"racing-{n}", 200) for n in range(3)))
    assert {review["revises"] for review in racing} == {"a", "c", None}

    no_runs = [{"graph_exec_id": f"mcp-{digit * 32}"} for digit in "123"]
    await desk.vote("sam", "named", approved=False, revise=True, message="Less")
    assert (await desk.refund("no run", 400, **no_runs[0]))["revises"] is None
    await desk.vote("sam", "no run", approved=False, revise=True, message="Half")
    assert (await desk.refund("again", 200, **no_runs[1]))["revises"] == "no run"
    assert (await desk.refund("another", 200, **no_runs[2]))["revises"] is None

    shown = await command("show", "named")
    assert "Half" in shown and '"amount": 400' in shown and '"amount": 200' in shown
