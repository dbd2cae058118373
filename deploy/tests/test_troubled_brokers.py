"""Brokers that let us sign in, and still cannot carry events."""

import asyncio

import httpx2
import pytest

from handrail import broker as rabbit
from handrail_cli.doctor.rabbitmq import check_rabbitmq
from handrail_cli.stack.rabbitmq import RabbitMQ
from tests.harness import eventually


async def metrics_of(service):
    async with httpx2.AsyncClient(timeout=30, verify=False) as client:
        return (await client.get(f"{service.url}/metrics")).text


async def troubles_of(amqp_url):
    signed_in, *troubles = await check_rabbitmq(amqp_url, rabbit.EVENTS_STREAM)
    assert signed_in.status == "ok"
    return troubles


async def test_a_sound_broker_has_no_finding_and_is_left_as_it_was(amqp_url, broker, vhost, spawn):
    assert await troubles_of(amqp_url) == []
    assert broker.api("GET", f"/queues/{vhost}") == []
    assert "handrail_broker_blocked 0" in await metrics_of(await spawn("review"))
    assert await troubles_of(amqp_url) == []


async def test_doctor_and_metrics_tell_of_a_memory_alarm(environment, spawn, handrail, tmp_path):
    starved = {"vm_memory_high_watermark.absolute": "1MB"}
    async with RabbitMQ(tmp_path / "mq", "password", settings=starved) as own:
        settings = {"HANDRAIL_AMQP_URL": own.url, "HANDRAIL_STREAM_URL": None}
        review = await spawn("review", **settings)
        doctor, metrics = await asyncio.gather(
            handrail("doctor", "review", check=False, **settings), metrics_of(review)
        )
        assert "memory or disk alarm" in doctor.stdout
        assert "handrail_broker_blocked 1" in metrics
        await review.kill()
        await own.child.kill()


@pytest.mark.parametrize("trouble", ["refuses to make one", "made a plain queue"])
async def test_doctor_and_metrics_tell_of_a_broker_without_streams(
    trouble, amqp_url, broker, vhost, spawn
):
    if trouble == "refuses to make one":
        broker.api("PUT", f"/vhost-limits/{vhost}/max-queues", {"value": 0})
    else:
        broker.api("PUT", f"/queues/{vhost}/{rabbit.EVENTS_STREAM}", {"durable": True})
    (finding,) = await troubles_of(amqp_url)
    assert (finding.status, "no stream" in finding.detail) == ("problem", True)
    gateway = await spawn("gateway", ready=False)
    await eventually(lambda: "dependency_unavailable" in gateway.log())
    assert 'handrail_dependency_up{dependency="rabbitmq"} 0' in await metrics_of(gateway)
