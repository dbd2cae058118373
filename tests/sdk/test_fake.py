"""What only the fake has: its script, and what it lets a test read."""

import os
from contextlib import suppress

import pytest

import handrail
from handrail.errors import ConfigurationError
from handrail.testing import Fake, ScriptError
from tests.harness.manual import examples_in
from tests.sdk.worlds import TOOLS

ASKED = {"order": "A-17", "amount": 100}


@pytest.fixture(autouse=True)
def _ledger(monkeypatch):
    monkeypatch.setenv("SHOP_LEDGER", "ledger")


def opening(user="ann", **options):
    return handrail.Run("desk", user_id=user, **options)


def test_the_manuals_tests_pass():
    names = {}
    for example in examples_in("testing.md", "python"):
        exec(example, names)
    tests = [test for name, test in names.items() if name.startswith("test_")]
    assert len(tests) == 2
    for test in tests:
        test()


def test_moves_are_used_in_turn_and_the_last_stands():
    fake = Fake(TOOLS)
    fake.on("refund").reject("No").approve(edit={"order": "A-17", "amount": 40})
    with fake, opening(run_id="r") as run:
        fake.on("whoami").reject()
        told = [run.call_tool("refund", ASKED, key=key).type for key in "abc"]
        fake.on("refund").reject()
        told += [
            run.call_tool(name, arguments).type
            for name, arguments in [("refund", ASKED), ("whoami", {})]
        ]
    assert told == ["rejected", "result", "result", "rejected", "rejected"]
    assert [(c.name, c.user_id, c.run_id, c.result.data) for c in fake.calls] == [
        ("refund", "ann", "r", 40)
    ] * 2
    assert fake.calls[0].arguments == {"order": "A-17", "amount": 40, "reason": "damaged"}


def test_an_unscripted_review_fails_the_test_even_if_the_agent_catches_it():
    failing = pytest.raises(ScriptError, match=r"fake.on\('refund'\).approve\(\)")
    with failing, Fake(TOOLS) as fake, suppress(Exception), opening() as run:
        run.call_tool("refund", ASKED)
        pytest.fail("It fails at once")
    assert fake.calls == fake.reviews == []


@pytest.mark.parametrize(
    ("script", "ask", "complaint"),
    [
        (lambda on: on.approve({"order": 1}), lambda r: r.call_tool("refund", ASKED), "amount"),
        (lambda on: on.approve({}), lambda r: r.review("refund", ASKED), "not editable"),
        (lambda on: on.approve(), lambda r: r.ask("refund", "Why?"), "takes `answer"),
        (lambda on: on.answer(7), lambda r: r.ask("refund", "Why?"), "string"),
        (lambda on: on.reject(revise=True), lambda r: None, "needs a `message`"),
    ],
)
def test_a_script_can_do_only_what_a_reviewer_could(script, ask, complaint):
    with pytest.raises(ScriptError, match=complaint), Fake(TOOLS) as fake, opening() as run:
        script(fake.on("refund"))
        ask(run)


def test_a_connection_gives_its_user_a_token_that_no_result_shows():
    with Fake(TOOLS) as fake:
        with opening() as run:
            assert run.call_tool("send_mail", {}).connect_url
            fake.connect("mail", "s3cret", user_id="ann")
            assert run.call_tool("send_mail", {}).data == "Sent with [redacted], of 6 letters"
        with opening("bob") as run:
            assert run.call_tool("send_mail", {}).type == "need_connection"


def test_it_hides_real_settings_and_leaves_them_as_they_were(monkeypatch, tmp_path):
    (tmp_path / ".handrail").mkdir()
    (tmp_path / ".handrail/env").write_text("HANDRAIL_AMQP_URL=amqp://127.0.0.1:1/")
    monkeypatch.setenv("HANDRAIL_KEY_FILE", "no such file")
    before = dict(os.environ)
    with Fake() as fake, opening(), pytest.raises(handrail.HandrailError, match="Another Fake"):
        Fake().__enter__()
    assert [event["status"] for event in fake.events] == ["RUNNING", "COMPLETED"]
    assert os.environ == before
    with pytest.raises(ConfigurationError, match="not a tool"):
        Fake([print])
