"""`handrail reviews`, for questions."""

import asyncio

import pytest

from tests.harness.commands import invoke
from tests.harness.manual import examples_in


@pytest.fixture
def reviews(desk, monkeypatch):
    monkeypatch.setenv("HANDRAIL_REVIEW_URL", desk.url)

    async def reviews(name, *arguments, user="alice", **options):
        line = ("reviews", name, "--user", user, "--group", "finance", *arguments)
        return (await asyncio.to_thread(invoke, *line, **options)).output

    return reviews


async def test_an_answer_is_text_as_typed_or_json_for_a_schema(desk, reviews):
    texts = ("A-1042", "42", "null", '"so"', "@sam", " 40 € ", "-5", "")
    cases = [(None, ["--", text], None, text) for text in texts] + [
        (None, [], b"one\ntwo\n", "one\ntwo"),
        (None, ["-"], "\ufeffé\r\ntwo\r\n".encode(), "é\ntwo"),
        ({"enum": ["post", "courier"]}, ["post"], None, "post"),
        ({"type": ["string", "null"]}, ["post"], None, "post"),
        ({"type": "boolean"}, ["false"], None, False),
        ({"type": "object"}, [], b'{"days": 0}\n', {"days": 0}),
    ]
    for number, (schema, arguments, piped, expected) in enumerate(cases):
        await desk.request(f"r{number}", "How?", kind="question", edit_schema=schema)
        printed = await reviews("answer", f"r{number}", *arguments, input=piped)
        assert printed.endswith(f"Answered r{number}\n")
        assert (await desk.review(f"r{number}"))["payload"] == expected


async def test_a_question_is_shown_as_one_until_its_quorum_agrees(desk, reviews):
    schema = {"type": "integer"}
    await desk.request("r1", {"amount": 900}, kind="question", node_id="refund", edit_schema=schema)
    assert "1 of 2 approvals" in await reviews("answer", "r1", "0", user="fay")
    assert 'Question: {"amount": 900}' in await reviews("list")
    shown = await reviews("show", "r1")
    assert "Question:\n{" in shown and "The answer must fit:\n{" in shown
    assert shown.endswith("Proposed answer:\n0\n")
    await reviews("answer", "r1", "0", user="finn")
    assert (await reviews("show", "r1")).endswith("\nAnswer:\n0\n")


async def test_a_wrong_answer_says_why_and_the_question_still_waits(desk, reviews):
    await desk.request("count", "How many?", kind="question", edit_schema={"type": "integer"})
    await desk.request("text", "Why?", kind="question")
    await desk.request("approval", editable=True)
    for arguments, piped, why in (
        (("answer", "count", "three"), None, "takes its answer as JSON"),
        (("answer", "count", "1.5"), None, "integer"),
        (("answer", "count", "null"), None, "needs the answer"),
        (("answer", "text"), b"", "no answer"),
        (("answer", "text"), "é".encode("utf-16"), "UTF-8"),
        (("approve", "count"), None, "reviews answer"),
        (("answer", "approval", "yes"), None, "not a question"),
    ):
        assert why in await reviews(*arguments, input=piped, fails=True)
    assert len(await desk.pending("alice")) == 3


async def test_the_manuals_question(desk, prints):
    assert "Answered question-1" in await prints(*examples_in("reviews.md", "bash"), desk)
    assert (await desk.review("question-1"))["payload"] == "A-1042, the blue one"
