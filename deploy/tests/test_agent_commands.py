"""The commands about agents: their keys, their stops, and what they have done."""

import asyncio
import os
from datetime import datetime
from pathlib import Path

import pytest

from handrail import environment as settings
from handrail_cli.dev.settings import complete
from handrail_cli.doctor import services
from handrail_cli.tokens import lifetime
from tests.harness import ROOT, eventually, free_port
from tests.harness.commands import invoke

REFUND = '{"order_id": "A-1042", "amount": 100}'


@pytest.mark.parametrize(
    ("flags", "action"),
    [(["--agent", "support"], "allow"), (["--graph", "support"], "allow"), ([], "deny")],
)
def test_policy_check_tries_a_request_as_an_agent(flags, action):
    Path("handrail.toml").write_text(
        '[[policy]]\nname = "p"\nnodes = ["pay"]\nwhen = \'agent == "support"\'\naction = "allow"'
    )
    checked = invoke("policy", "check", "--node", "pay", "--json", *flags)
    assert f'"action": "{action}"' in checked.stdout


@pytest.mark.parametrize("typed", ["36h", "36H", "1d12h", "36 hours", "1 Day 12 hrs", "2160 min"])
def test_a_lifetime_may_be_typed_in_many_ways(typed):
    assert lifetime(typed) == 36 * 3600


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["keys", "create", "a", "--expires-in", "3M"], "is not a duration"),
        (["keys", "create", "a", "--expires-in", "3 months"], "is not a duration"),
        (["keys", "create", "a/b"], "agent: String should match"),
        (["keys", "revoke", "hr_secret"], "That is a key, not its id"),
        (["stops", "create", "-m", "why"], "Give either --all"),
        (["stops", "create", "-m", "why", "--all", "--agent", "a"], "Give either --all"),
        (["stops", "create", "-m", "why", "--agent", ""], "agent: An id must be"),
    ],
)
def test_a_mistake_is_named_before_anything_is_sent(arguments, cause):
    nowhere = {"HANDRAIL_REVIEW_URL": "http://review.invalid", "HANDRAIL_TOKEN": "t"}
    output = invoke(*arguments, fails=True, env=nowhere).output
    assert cause in output
    assert "hr_secret" not in output


def test_dev_turns_personal_keys_on_and_shares_no_agents_key():
    ports = {"gateway": 1, "review": 2, "tools": 3}
    made = complete({"HANDRAIL_KEY": "hr_mine"}, {}, ports)
    assert made["HANDRAIL_PERSONAL_KEY_NODES"] == "claude-code.*,codex.*,gemini.*"
    assert "HANDRAIL_KEY" not in made
    given = {"HANDRAIL_PERSONAL_KEY_NODES": "mine.*"}
    assert complete(given, {}, ports).items() >= given.items()


def as_agent(key):
    """Only what an agent has."""
    dropped = [name for name in os.environ if name.startswith(settings.PREFIX)]
    kept = {"HANDRAIL_REVIEW_URL", "HANDRAIL_TOOLS_URL"}
    return {name: None for name in dropped if name not in kept} | {"HANDRAIL_KEY": key}


@pytest.fixture
async def stack(spawn, monkeypatch, tmp_path):
    monkeypatch.setenv("HANDRAIL_USER", "alice")
    monkeypatch.setenv("HANDRAIL_REVIEW_AUDIENCE", "people")
    monkeypatch.setenv("HANDRAIL_PERSONAL_KEY_NODES", "codex.*")
    monkeypatch.setenv("REFUND_DESK_LEDGER", str(tmp_path / "ledger.sqlite3"))
    config = ROOT / "examples/refund_desk/handrail.toml"
    await asyncio.gather(spawn("review", config), spawn("tools", config))


async def test_the_life_of_a_key(stack, handrail):
    scope = ["--node", " refund", "--for-user", "a*", "--for-group", "vip", "--queue", "desk"]
    made = await handrail("keys", "create", "support ", *scope, "--expires-in", "2 days")
    [secret] = made.stdout.splitlines()
    agent = as_agent(secret)
    await handrail("keys", "create", "laptop", "--personal", "--user", "bob")
    await handrail("tools", "call", "refund", REFUND, "--for-user", "alice", **agent)
    await handrail("tools", "call", "refund", REFUND)

    async def listed(*command, **extra_env):
        return [each["agent"] for each in (await handrail(*command, "--json", **extra_env)).json()]

    async def both_wait():
        return len(await listed("reviews", "list")) == 2

    await eventually(both_wait)
    for command in (["tools", "operations"], ["reviews", "list"], ["reviews", "list", "--all"]):
        assert await listed(*command, "--agent", "support") == ["support"]
        assert await listed(*command, **agent) == ["support"]
        assert "  support  " in (await handrail(*command)).stdout
    first = await handrail("tools", "operations", "--limit", "1", "--json")
    assert (len(first.json()), "raise --limit" in first.stderr) == (1, True)
    assert len(await listed("reviews", "list", HANDRAIL_KEY=secret)) == 2
    assert await listed("keys", "list") == ["bob/laptop", "support"]
    assert await listed("keys", "list", "--user", "bob") == ["bob/laptop"]
    [key] = (await handrail("keys", "list", "--agent", "support", "--json")).json()
    lasts = datetime.fromisoformat(key["expires_at"]) - datetime.fromisoformat(key["created_at"])
    assert (lasts.days, bool(key["last_used_at"])) == (2, True)

    checked = (await handrail("doctor", **agent)).stdout
    assert f"warning  agent key: HANDRAIL_KEY is key {key['id']} of the agent support" in checked
    await handrail("keys", "revoke", key["id"])
    agents = (await handrail("agents", "list", "--json")).json()
    assert {each["agent"]: each["active_keys"] for each in agents} == {
        "bob/laptop": 1,
        "support": 0,
    }
    assert "support" in (await handrail("agents", "list")).stdout
    table = (await handrail("keys", "list")).stdout
    assert "revoked" in table
    assert "nodes refund; users a*; groups vip; queues desk" in table

    async def refused():
        result = await handrail("doctor", check=False, **agent)
        return result.returncode and result.stdout

    assert "it has been revoked" in (refusal := await eventually(refused))
    assert secret not in made.stderr + checked + table + refusal

    for option, name, doubt in [
        ("--agent", "support", ""),
        ("--agent", "Support", "no key or run of the agent 'Support'"),
        ("--node", "ref*", "'ref*' has a *"),
    ]:
        warning = (await handrail("stops", "create", option, name, "-m", "Leaked")).stderr
        assert doubt in warning if doubt else not warning


async def test_the_life_of_a_stop(stack, handrail):
    covered = ["--agent", "support", "--node", "refund", "--for-user", "bob", "--run", "r"]
    stop = (await handrail("stops", "create", *covered, "-m", "It\x1b loops", "--json")).json()
    said = "agent support, node refund, user bob, run r"
    table = (await handrail("stops", "list")).stdout
    assert said in table
    assert "It\\u001b loops" in table
    assert (
        f"warning  stops: {said} is stopped"
        in (await handrail("doctor", "review", check=False)).stdout
    )

    refused = await handrail("stops", "create", "--all", "-m", "No", "--user", "bob", check=False)
    assert "Only an admin" in refused.stderr
    assert said in (await handrail("stops", "lift", stop["id"])).stdout
    assert (await handrail("stops", "list", "--json")).json() == []


async def test_doctor_warns_of_a_runner_that_cannot_hear_of_stops(spawn, monkeypatch):
    monkeypatch.setattr(services, "_SECONDS_OUT_OF_TOUCH", 1)
    runner = await spawn(
        "tools", ready=False, HANDRAIL_REVIEW_URL=f"http://127.0.0.1:{free_port()}"
    )

    async def warned():
        findings = await services.check_service("tools", runner.url, None)
        return "has not heard from the review service" in findings[-1].detail

    await eventually(warned)
