"""One review's page in a real browser: code, outcomes and erasure."""

import re

from playwright.async_api import expect

from inbox_desk import check_screen, confirm, press, visit

PHONE = {"viewport": {"width": 360, "height": 760}, "color_scheme": "dark"}
COMMAND = "pytest -q " + "tests/a_long_name.py " * 90 + "\n" * 40 + "rm -rf build"
PATCH = "*** Begin Patch\n*** Update File: a.py\n@@\n-x = 1\n+x = 2\n*** End Patch\n"


async def test_a_coding_agents_request_hides_nothing_that_will_run(desk, node_modules):
    await desk.start()
    page = await desk.open("customer-1", **PHONE)
    shown = page.locator(".payload")

    async def look_at(id, payload):
        await desk.ask(id, payload, "claude-code.Tool")
        await visit(page, f"/reviews/{id}")
        await expect(shown).to_be_visible()
        await expect(shown.locator(".more")).to_have_count(0)

    await look_at("run", {"command": COMMAND, "description": "Run tests", "no_sandbox": True})
    lines = COMMAND.replace(" \n", "space\n").split("\n")
    assert await shown.locator(".lines code").all_text_contents() == lines
    await expect(shown).to_contain_text(re.compile("Run testsThe agent.s own.*No sandboxYes"))
    await check_screen(page, node_modules)

    old = "def fee(total):\n    return total * 2\n# end"
    edit = {"old_string": old, "new_string": old.replace("2", "3") + "\n", "replace_all": True}
    await look_at("edit", {"file_path": "/srv/shop/fees.py", **edit})
    await expect(shown.locator(".removed mark.word")).to_have_text(["2"])
    await expect(shown.locator(".added mark.word")).to_have_text(["3", "line break"])
    await expect(shown).to_contain_text(re.compile("/srv/shop/fees.py.*def fee.*Replace allYes"))
    await check_screen(page, node_modules)

    await look_at("append", {"old_string": "a\nb", "new_string": "a\nb\nc"})
    await expect(shown.locator(".removed, .added")).to_have_text(["added: c"])
    await look_at("broken", {"command": "rm -rf a \\ \n  b", "shell": "ls \\\t\n-l"})
    await expect(shown.locator("mark")).to_have_text(["space", "tab"])

    await look_at("write", {"file_path": "a.py", "content": "x\u202e = 1\n" * 100})
    await expect(shown.locator(".lines mark")).to_have_count(100)

    await look_at("patch", {"command": PATCH})
    await expect(shown.locator(".removed, .added")).to_have_text(["-x = 1", "+x = 2"])
    await look_at("no-patch", {"command": PATCH + "rm -rf build"})
    await expect(shown.locator(".removed, .added")).to_have_count(0)


async def test_an_unknown_outcome_and_an_erased_review_read_truthfully(desk, node_modules):
    await desk.start()
    await desk.ask("r", context="She is angry")
    await desk.decide(
        "support-1", "r", reviewed_data={"order_id": "A-1042", "amount": 5}, message="For Ann"
    )
    await desk.call("POST", "/items/r/outcome", {"status": "unknown", "message": "Timed out"})
    page = await desk.open("admin-1", "/reviews/r")
    review = page.locator(".review")
    await expect(review.locator(".badge")).to_contain_text(["Approved", "Outcome unknown"])
    await expect(review).to_contain_text("It is not known whether it was carried outTimed out")
    finding = {"status": "succeeded", "message": "Found it"}
    await desk.call("POST", "/items/r/settle", finding, desk.token("admin-2"))
    await expect(review).to_contain_text("Settled by admin-2: Found it")
    await expect(review.locator(".badge")).to_contain_text(["Approved", "Carried out"])

    await desk.ask("open", {"to": "Ann"}, "mail", user_id="admin-1", context="She is angry")
    writing = await desk.open("admin-1", "/reviews/open")
    await press(writing, "Edit")
    await writing.get_by_label("To", exact=True).fill("Ann Smith")
    for id in ("open", "r"):
        erasure = {"node_exec_id": id, "reason": "She asked"}
        bearer = {"Authorization": f"Bearer {desk.token('admin-1')}"}
        await desk.http.post(f"{desk.url}/api/erasures", json=erasure, headers=bearer)

    for each in (writing, page):
        await expect(each.locator(".review")).to_contain_text("has been erased", timeout=15_000)
        await expect(each.locator(".review")).not_to_contain_text(re.compile("Ann|angry|A-1042"))
    assert "Ann" not in await writing.evaluate("JSON.stringify(sessionStorage)")
    await expect(review).to_contain_text(re.compile("support-1 edited the request.*1 approved"))
    await check_screen(page, node_modules)


async def test_a_reviewer_sees_the_run_only_where_the_policy_allows(desk):
    policy = '[[policy]]\nname = "{0}"\nnodes = ["{0}"]\nreviewers = ["group:support"]\n'
    await desk.start(policy.format("closed") + policy.format("shown") + "show_run = true")
    for node in ("closed", "shown"):
        await desk.ask(node, node=node, graph_exec_id=node)
    page = await desk.open("support-1", "/reviews/shown")
    await expect(page.get_by_role("heading", name="The run so far")).to_be_visible()
    await visit(page, "/reviews/closed")
    await press(page, "Approve")
    await confirm(page)
    await expect(page.get_by_role("heading", name="The run so far")).to_be_hidden()
