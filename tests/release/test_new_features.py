"""What a release stored works with the features that came after it."""

import asyncio
import re
import shutil
from pathlib import Path

import pytest

from delivery_receivers import Mailbox
from reach_office import in_days
from tests.harness import eventually
from tests.release.call_stories import dispatches
from tests.release.source import RELEASES

HERE = Path(__file__).parent
# In the release's file, each key is replaced by its value. Its other policies stay as they were.
CHANGES = {
    'window = "24h"': 'period = "month"\nlimit = 1000',
    "totals.given > 1000": "over.given",
    "quorum = 2": 'quorum = 2\nallow_delegation = true\nremind_every = "1h"',
}
MARK = '[[mark]]\nname = "outside"\nnodes = ["fetch"]\n'


@pytest.fixture
def database_url(empty_database_url):
    return empty_database_url


def write_todays_files(mail_port):
    text = (HERE / "handrail.toml").read_text()
    for old, new in CHANGES.items():
        assert text.count(old) == 1
        text = text.replace(old, new)
    mail = f'[messages]\nmail = "smtp://127.0.0.1:{mail_port}"'
    Path("handrail.toml").write_text(f"{text}\n{MARK}\n{mail}")
    shutil.copy(HERE / "shop_tools.py", ".")
    Path("released").touch()


async def sign_in(api, who, *groups):
    token = api.mint(who, groups, email=f"{who}@example.org", email_verified=True)
    await api.send("PUT", "/api/people/self", headers={"Authorization": f"Bearer {token}"})


async def a_standing_approval_follows_its_giver_and_covers_no_mark(api):
    async def is_covered(review_id, run="any"):
        place = {"graph_id": "granted", "graph_exec_id": run}
        answer = await api.ask(review_id, {"amount": 1}, "refund", **place)
        return answer["review"]["resolution"] == "grant"

    await api.ask("reads", 1, "fetch", graph_id="granted", graph_exec_id="marked")
    await api.vote("reads")
    assert not await is_covered("after-reading", "marked")
    await sign_in(api, "sam", "sales")
    assert not await is_covered("after-leaving")
    await sign_in(api, "sam", "support")
    assert await is_covered("after-returning")


async def a_window_becomes_a_budget_with_its_amounts(api):
    async def figures():
        (budget,) = (await api.get("/api/budgets", "admin", name="given"))["items"]
        return budget["spent"], budget["reserved"], budget["left"]

    assert await figures() == ("900.25", "250", "-150.25")
    await api.vote("voucher-2", "fay", approved=False)
    assert await figures() == ("900.25", "0", "99.75")
    for amount, status in ((99.75, "APPROVED"), (0.01, "WAITING")):
        answer = await api.ask(f"voucher-of-{amount}", {"amount": amount}, "voucher")
        assert answer["review"]["status"] == status


async def a_waiting_review_reaches_people_and_their_deputies(api, mailbox):
    await sign_in(api, "fred", "finance")
    assert (await api.get("/api/reach/half", "admin"))["known"] == 1
    await api.post("/api/delegations", {"to": "dan", "until": in_days(1)}, "fred", expect=201)
    await api.vote("half", "dan", expect=404)
    await api.post("/api/policies/apply", {}, "admin")
    await eventually(lambda: any("/reviews/half" in mail.get_content() for mail in mailbox.mails))
    await api.vote("half", "fay")
    review = await api.vote("half", "dan")
    assert (review["status"], review["votes"][-1]["on_behalf_of"]) == ("APPROVED", "fred")


async def a_waiting_review_is_sent_back_and_resumes_over_http(api):
    take = "/api/resumes/steps/take"
    await api.post(take)
    await api.vote("step-0", approved=False, revise=True, message="Fewer")
    (taken,) = (await api.post(take, wait=30))["items"]
    assert (taken["message"]["node_exec_id"], taken["message"]["waiting"]) == ("step-0", 2)
    again = await api.ask("step-0-again", 0, graph_exec_id="long")
    assert again["review"]["revises"] == "step-0"


async def a_mention_is_found_and_erased(api):
    async def runs_that_mention(text):
        search = await api.post("/api/mentions", {"text": text}, "admin", expect=202)

        async def ended():
            found = await api.get(f"/api/mentions/{search['id']}", "admin")
            return found["status"] == "done" and found

        found = await eventually(ended, timeout=30)
        return search["id"], {run["graph_exec_id"]: run["found_in"] for run in found["runs"]}

    assert {"call", "result"} <= set((await runs_that_mention("nul"))[1]["chat"])
    mention, runs = await runs_that_mention("The Customer")
    assert list(runs) == ["run-to-erase"]
    await api.erase(mention_id=mention)
    assert (await api.review("to-erase"))["payload"] is None


async def a_waiting_call_belongs_to_the_first_runners_tool(api, call, runner, spawn, handrail):
    await handrail("tools", "check", "--user", "admin")
    tools = Path("shop_tools.py")
    tools.write_text(tools.read_text().replace("Refund an amount.", "Refund it, in cents."))
    doomed = await handrail("tools", "check", "--user", "admin", check=False)
    assert (doomed.returncode, call in doomed.stdout) == (1, True)

    await runner.terminate()
    await spawn("tools")

    async def is_flagged():
        return (await api.review(call))["tool_changed_at"]

    await eventually(is_flagged, timeout=30)
    assert (await api.vote(call, "sam", expect=409))["code"] == "tool_changed"
    assert dispatches(call) == []


@pytest.mark.parametrize("stored", RELEASES, indirect=True)
async def test_a_releases_data_works_with_later_features(stored, api, spawn, handrail, monkeypatch):
    mailbox = Mailbox()
    async with mailbox.on_a_port() as port:
        write_todays_files(port)
        monkeypatch.setenv("HANDRAIL_CONFIG", str(Path("handrail.toml").absolute()))
        await handrail("migrate")
        _, runner = await asyncio.gather(spawn("review"), spawn("tools"))

        await a_standing_approval_follows_its_giver_and_covers_no_mark(api)
        if "TotalAndStages" in stored.notes:
            await a_window_becomes_a_budget_with_its_amounts(api)
        await a_waiting_review_reaches_people_and_their_deputies(api, mailbox)
        await a_waiting_review_is_sent_back_and_resumes_over_http(api)
        await a_mention_is_found_and_erased(api)
        call = stored.notes["UnwantedCalls"][0]
        await a_waiting_call_belongs_to_the_first_runners_tool(api, call, runner, spawn, handrail)


@pytest.mark.parametrize("stored", RELEASES, indirect=True)
async def test_a_releases_backup_is_restored_under_todays_rules(stored, environment, handrail):
    told = (await handrail("migrate", "--after-restore")).stdout
    counts = dict(re.findall(r"^(\w+ \w+).*: (\d+)$", told, re.MULTILINE))
    assert (counts["Unfinished tool"], counts["Standing approvals"]) == ("6", "2")
