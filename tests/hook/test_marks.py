"""The guide's recipe: after reading the web, every mail needs a person."""

import asyncio
from pathlib import Path

import pytest

from tests.harness.commands import run_program
from tests.harness.manual import examples_in
from tests.hook.laptop import HOOK, POLICIES, answer_of, hook, input_of, reason_of

MAIL = {"to": "ann@example.org"}
PAGE = {"url": "https://example.org"}


@pytest.fixture
def policies():
    [recipe] = examples_in("coding-agents.md", "toml")
    Path("handrail.toml").write_text(recipe + POLICIES.read_text())
    return Path("handrail.toml").absolute()


async def test_a_read_that_no_policy_names_marks_its_session_alone(laptop):
    mail = ("claude-code", "mcp__office__send_mail", MAIL)
    assert answer_of(await hook(*mail)) is None
    assert answer_of(await hook("claude-code", "WebFetch", PAGE)) is None
    running = hook(*mail)
    review = await laptop.decide(False, message="Not after that page")
    assert "Not after that page" in reason_of(await running)

    names = ["claude-code.mcp__office__send_mail", "claude-code.WebFetch"]
    statuses = ("COMPLETED", "COMPLETED", "TERMINATED")
    _, fetch, _ = await laptop.shows(*zip([*names, names[0]], statuses, strict=True))
    [mark] = review["marks"]
    assert (mark["name"], mark["node_id"]) == ("read_outside", "claude-code.WebFetch")
    assert mark["node_exec_id"] == fetch["node_exec_id"]
    elsewhere = input_of(*mail, session_id="another")
    assert answer_of(await run_program(HOOK, "claude-code", input=elsewhere)) is None


async def test_a_reviewed_read_marks_its_session_only_once_it_is_approved(laptop):
    mail = ("gemini", "mcp_office_send_mail", MAIL)
    await asyncio.gather(hook("gemini", "mcp_web_fetch", PAGE), laptop.decide(False))
    assert answer_of(await hook(*mail)) is None
    _, read = await asyncio.gather(hook("gemini", "mcp_web_fetch", PAGE), laptop.decide())
    _, review = await asyncio.gather(hook(*mail), laptop.decide())
    assert review["policy"] == "mail-after-the-web"
    assert [mark["node_exec_id"] for mark in review["marks"]] == [read["node_exec_id"]]
