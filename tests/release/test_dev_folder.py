"""A folder that the release's `handrail dev` made, with its own PostgreSQL and RabbitMQ."""

from pathlib import Path

import jwt
import pytest

from tests.harness import eventually
from tests.release.api import Api, node_events
from tests.release.call_stories import dispatches
from tests.release.handover import export, verified_head
from tests.release.versions import HERE

ENV = Path(".handrail/env")


@pytest.mark.timeout(400)
async def test_todays_dev_goes_on_where_the_releases_stopped(release, today, http, token):
    async def start(version):
        dev = await version.launch("dev", "--free-ports", "--config", HERE / "handrail.toml")
        await eventually(lambda: ENV.exists() or not dev.running, timeout=150)
        assert dev.running
        return dev, dict(line.split("=", 1) for line in ENV.read_text().splitlines())

    def old_token(*person, **options):
        claims = jwt.decode(token(*person, **options), options={"verify_signature": False})
        return jwt.encode(claims, old["HANDRAIL_JWT_SECRET"])

    dev, old = await start(release)
    api = Api(http, old_token, old)
    async with api.watching("chat", since="now") as (_, reply):
        call = await api.start("kept", "refund", {"amount": 900})
    await api.vote(call, "fay")
    await api.ask("decided", 1, resume_queue="desk")
    await api.vote("decided")
    anchor = await verified_head(release, await export(release, "before.jsonl"))
    assert await dev.stop() == 0

    _, new = await start(today)
    # The secrets are the old ones, and only the addresses are new.
    api = Api(http, old_token, old | {k: v for k, v in new.items() if k.endswith("_URL")})
    assert new["HANDRAIL_AUDIT_KEY"] == old["HANDRAIL_AUDIT_KEY"]
    assert "HANDRAIL_AUDIT_ERASABLE" not in new
    assert new["HANDRAIL_SESSION_SECRET"] == old["HANDRAIL_SESSION_SECRET"]
    await api.vote(call, "fred")
    await api.operation(call, once="succeeded")
    assert dispatches(call) == [{"amount": 900, "currency": "EUR"}]
    assert (await api.resume_messages("desk", 1))[0]["status"] == "APPROVED"
    async with api.watching("chat", since=reply["cursor"]) as (socket, reply):
        assert reply["recovered"] is True
        assert (await node_events(socket, 1))[0]["data"]["status"] == "REVIEW"
    await verified_head(today, await export(today, "after.jsonl"), "--anchor", anchor)
