"""Connecting to Slack again."""

import asyncio
from types import SimpleNamespace

import pytest

from handrail_review.deliveries.jobs.transports import Throttled, Undelivered
from handrail_review.slack.jobs import socket


async def test_pauses_grow_to_a_limit_that_only_slack_may_exceed(monkeypatch):
    faults, pauses = [Undelivered("down")] * 20 + [Throttled("busy", 30), EOFError()], []

    async def socket_url():
        raise faults.pop(0)

    async def pause(seconds):
        pauses.append(seconds)

    monkeypatch.setattr(socket, "asyncio", SimpleNamespace(**vars(asyncio) | {"sleep": pause}))
    with pytest.RaisesGroup(EOFError):
        await socket.Socket(SimpleNamespace(api=SimpleNamespace(socket_url=socket_url)), None).run()
    assert pauses[0] < 1
    assert 5 <= max(pauses[:-1]) <= 10
    assert pauses[-1] == 30
