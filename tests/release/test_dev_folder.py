"""A folder that the release's `handrail dev` made, with its own PostgreSQL and RabbitMQ."""

import sys
from pathlib import Path

import jwt
import pytest

from deploy.tests import forked_services
from deploy.tests.forked_dev import launch_dev
from tests.harness import eventually
from tests.release.api import Api, node_events
from tests.release.call_stories import dispatches

__all__ = ["launch_dev"]

ENV = Path(".handrail/env")
OPTIONS = "--free-ports", "--config", Path(__file__).with_name("handrail.toml")


@pytest.mark.timeout(400)
async def test_todays_dev_goes_on_where_the_releases_stopped(
    release, launch, launch_dev, http, token
):
    async def settings_of(dev):
        await eventually(lambda: ENV.exists() or not dev.running, timeout=150)
        assert dev.running
        return dict(line.split("=", 1) for line in ENV.read_text().splitlines())

    def signing(audience=None):
        def sign(*person, **options):
            claims = jwt.decode(token(*person, **options), options={"verify_signature": False})
            return jwt.encode(
                claims | {"aud": audience or claims["aud"]}, old["HANDRAIL_JWT_SECRET"]
            )

        return sign

    dev = await launch(sys.executable, "-P", forked_services.__file__, "dev", *OPTIONS, **release)
    old = await settings_of(dev)
    api = Api(http, signing("authenticated"), old)
    async with api.watching("chat", since="now") as (_, reply):
        call = await api.start("kept", "refund", {"amount": 900})
    await api.vote(call, "fay")
    await api.ask("decided", 1, resume_queue="desk")
    await api.vote("decided")
    assert await dev.stop() == 0

    dev = launch_dev(*OPTIONS)
    new = await settings_of(dev)
    for secret in ("JWT_SECRET", "SERVICE_KEY", "AUDIT_KEY", "SESSION_SECRET"):
        assert new[f"HANDRAIL_{secret}"] == old[f"HANDRAIL_{secret}"]
    api = Api(http, signing(), new)
    await api.vote(call, "fred")
    await api.operation(call, once="succeeded")
    assert dispatches(call) == [{"amount": 900, "currency": "EUR"}]
    assert (await api.resume_messages("desk", 1))[0]["status"] == "APPROVED"
    async with api.watching("chat", since=reply["cursor"]) as (socket, reply):
        assert reply["recovered"] is True
        assert (await node_events(socket, 1))[0]["data"]["status"] == "REVIEW"
    assert await dev.stop() == 0
