"""The chat's own tests, which need no server: `pytest examples/chat`."""

import asyncio

import model
import pytest
import store
from chat import take_turn, turns, worker
from shop import refund

from handrail.testing import Fake


@pytest.fixture
def fake(tmp_path, monkeypatch):
    monkeypatch.setenv("CHAT_STORE", str(tmp_path / "chats.sqlite3"))
    monkeypatch.setenv("CHAT_LEDGER", str(tmp_path / "ledger.sqlite3"))
    monkeypatch.setattr(model, "SECONDS_A_WORD", 0)
    with Fake(tools=[refund]) as fake:
        yield fake


def answers(fake):
    """What the customer has seen the agent write."""
    return [text for event in fake.events for text in event.get("output_data", {}).get("text", ())]


async def test_the_customer_talks_on_and_is_told_the_outcome_once(fake):
    fake.on("refund").wait()
    await take_turn("ann", "Please refund 100 for A-17")
    await take_turn("ann", "Any news?")
    assert answers(fake) == [model.ASKING, model.WAITING]
    assert fake.calls == []

    fake.on("refund").approve(edit={"order": "A-17", "amount": 40})
    resuming = asyncio.create_task(worker.serve())
    async with asyncio.timeout(30):
        while not answers(fake)[2:]:
            await asyncio.sleep(0.01)
            assert not resuming.done()
    await take_turn("ann")  # A resume message may come twice.
    await take_turn("ann", "Thank you")
    resuming.cancel()

    assert answers(fake)[2:] == [
        "Good news: 40 dollars are on their way back to you.",
        model.HELP,
    ]
    assert [call.arguments for call in fake.calls] == [{"order": "A-17", "amount": 40}]


async def test_the_customer_hears_why_a_refund_was_rejected(fake):
    fake.on("refund").reject("That order was refunded in May")
    await take_turn("ann", "Please refund 100 for A-17")
    assert answers(fake)[-1] == "I could not make that refund. That order was refunded in May"
    assert fake.calls == []


async def test_a_customers_turns_go_one_at_a_time_and_leave_no_lock_behind(fake):
    await asyncio.gather(*(take_turn("bob", text) for text in ("Hello", "Anyone there?")))
    assert len(store.load("bob")) == 4
    assert "bob" not in turns
