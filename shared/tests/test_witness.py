"""Reading beats from their stream, on a real RabbitMQ."""

import asyncio

import pytest

from handrail.errors import Unavailable
from handrail_service.continuity import witness
from handrail_service.continuity.witness import Witness, open_witness


async def test_a_long_backlog_is_read_to_its_end_and_only_silence_fails(amqp_url, monkeypatch):
    backlog = [f"beat {number}" for number in range(15)]
    async with open_witness([amqp_url], None, lambda _: None) as writer:
        for header in backlog:
            await writer.write(header)

    async def slowly(self, message, on_message=Witness.on_message):
        await asyncio.sleep(0.1)
        await on_message(self, message)

    monkeypatch.setattr(witness, "SECONDS_OF_SILENCE", 1)
    monkeypatch.setattr(witness, "PREFETCH", 1)
    monkeypatch.setattr(Witness, "on_message", slowly)
    heard = []
    async with open_witness([amqp_url], None, heard.append):
        assert heard[1:-1] == backlog

    async def never(self, message):
        pass

    monkeypatch.setattr(witness, "SECONDS_OF_SILENCE", 0.05)
    monkeypatch.setattr(Witness, "on_message", never)
    with pytest.raises(Unavailable, match="TimeoutError"):
        async with open_witness([amqp_url], None, heard.append):
            pass
