"""Costly users of the replay window, of webhooks and of resume queues.

The webhook's row says little, since its sender looks for work twice a second.
"""

import asyncio
import base64
import json
import secrets
from typing import Any

from websockets.asyncio.client import connect

from benchmarks.gateway.publisher import Publisher, encode
from benchmarks.gateway.servers import subscribe_frame
from benchmarks.neighbours.arrivals import Arrivals, resumed, webhook
from benchmarks.neighbours.callers import COSTLY_USER, ask, costly_reviews, invoice_lines
from benchmarks.neighbours.comparison import Row, Scene
from benchmarks.neighbours.costly import FRESH, Events, Requests
from benchmarks.neighbours.site import Site
from benchmarks.reviews.load import request_body
from benchmarks.stack import token
from handrail import broker
from handrail_cli.stack.service import Service
from handrail_service.storage.database import connect as connect_to_database

SLOW_WEBHOOK_SECONDS = 10
QUEUES = 2000


def _event(user: str, event_id: str, **fields: Any) -> dict[str, Any]:
    run = {"id": "run", "user_id": user, "graph_id": "desk", "status": "RUNNING"}
    return {"event_type": "graph_execution_update", "event_id": event_id, **run, **fields}


def _first_event_of(user: str) -> bytes:
    return encode(broker.EVENTS_EXCHANGE, user, json.dumps(_event(user, "first")).encode())


def _socket(gateway: Service, user: str) -> connect:
    return connect(f"{gateway.ws_url}?token={token(user)}", proxy=None, max_queue=None)


async def _resume(gateway: Service, user: str, since: str, missed: int = 0) -> dict[str, Any]:
    """The reply to a subscription. If `missed` is given, exactly so many events must follow it."""
    async with _socket(gateway, user) as socket:
        await socket.send(subscribe_frame("run", since=since))
        reply: dict[str, Any] = json.loads(await socket.recv())
        if missed:
            if not reply["recovered"]:
                raise RuntimeError("The replay was not recovered")
            for _ in range(missed):
                await socket.recv()
            await socket.send('{"method": "heartbeat"}')
            if json.loads(await socket.recv())["method"] != "heartbeat":
                raise RuntimeError("A repeated event was replayed")
        return reply


async def _caught_up(gateway: Service, publisher: Publisher) -> None:
    """Wait until the gateway has read all that was published before."""
    async with asyncio.timeout(60), _socket(gateway, "bob") as socket:
        await socket.send(subscribe_frame("run"))
        await socket.recv()
        publisher.send(_first_event_of("bob"))
        await socket.recv()


async def full_window(site: Site) -> Scene:
    (gateway,) = await site.start("gateway")
    publisher = await Publisher().connect(site.ground.rabbitmq.url)
    site.exits.callback(publisher.close)
    cursor = (await _resume(gateway, "alice", "now"))["cursor"]
    event = _first_event_of("alice")

    async def replay() -> None:
        # Sent each time, so that a window which has forgotten it shows it twice.
        publisher.send(event)
        await _resume(gateway, "alice", cursor, missed=1)

    async def replay_for_both() -> str:
        await _caught_up(gateway, publisher)
        await replay()
        is_kept = (await _resume(gateway, COSTLY_USER, cursor))["recovered"]
        return f"its own replay {'kept' if is_kept else 'lost'}"

    large = _event(COSTLY_USER, FRESH, inputs={"lines": invoice_lines(1000)})
    return Scene(
        "400 MB of events, for a replay window of 256 MiB",
        Events(site.ground.rabbitmq.url, large, at_least=4000),
        "A reconnection, recovered with no repeat",
        replay,
        afterwards=replay_for_both,
    )


async def slow_webhook(site: Site) -> Scene:
    is_slow, held = False, 0

    async def promptly(about: dict[str, Any]) -> None:
        arrivals.note(about)

    async def slowly(_: object) -> None:
        nonlocal held
        if is_slow:
            held += 1
            await asyncio.sleep(SLOW_WEBHOOK_SECONDS)

    async def slow_down() -> None:
        nonlocal is_slow
        is_slow = True

    async def count_the_held() -> str:
        return f"{held} deliveries held"

    secret = base64.b64encode(secrets.token_bytes(32)).decode()
    urls = [await webhook(site, receive) for receive in (slowly, promptly)]
    config = "".join(f'[[webhook]]\nurl = "{url}"\nsecret = "{secret}"\n' for url in urls)
    (review,) = await site.start("review", config=config)
    arrivals = Arrivals(review)
    return Scene(
        f"Reviews for a webhook that takes {SLOW_WEBHOOK_SECONDS} s",
        costly_reviews(review, "refund"),
        "A request, until another webhook has it",
        arrivals.request,
        slow_down,
        count_the_held,
    )


async def many_queues(site: Site) -> Scene:
    (review,) = await site.start("review")
    run = {"user_id": COSTLY_USER, "graph_exec_id": "run"}
    for first in range(0, QUEUES, 50):
        names = (f"queue-{number}" for number in range(first, first + 50))
        bodies = (request_body("order", resume_queue=name, **run) for name in names)
        await asyncio.gather(*(ask(review, body) for body in bodies))

    async def count_the_unsent() -> str:
        database = await connect_to_database(site.database_url)
        site.exits.push_async_callback(database.close)
        counting = "SELECT count(*) FROM handrail_review.outbox WHERE address LIKE 'queue-%'"
        return f"{await database.fetchval(counting):,} messages still to send"

    path = "/api/review/execution/run/cancel"
    return Scene(
        f"Cancelling {QUEUES:,} reviews, each with a new resume queue",
        Requests(review.port, token(COSTLY_USER), path, {}, pause=1, at_least=4),
        "A request and its approval, until the resume message",
        await resumed(site, review),
        afterwards=count_the_unsent,
    )


ROWS: dict[str, Row] = {"replay": full_window, "webhook": slow_webhook, "queues": many_queues}
