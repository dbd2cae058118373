"""Publishing a run with a bare AMQP client, and no Handrail code. Any language can do the same.

HANDRAIL_AMQP_URL=amqp://... python publish_events.py USER RUN_ID
"""

import asyncio
import json
import os
import sys
import uuid

import aio_pika


async def main(user_id, run_id):
    ids = {"user_id": user_id, "graph_id": "nightly-report"}
    run = {"event_type": "graph_execution_update", "id": run_id, **ids}
    step = {
        "event_type": "node_execution_update",
        "graph_exec_id": run_id,
        "node_exec_id": f"{run_id}-count",
        "node_id": "count_orders",
        **ids,
    }
    events = [
        run | {"status": "RUNNING"},
        step | {"status": "RUNNING"},
        step | {"status": "COMPLETED", "output_data": {"orders": [17]}},
        run | {"status": "COMPLETED"},
    ]

    async with await aio_pika.connect(os.environ["HANDRAIL_AMQP_URL"]) as connection:
        # An event is safe once it is confirmed. One that comes back reached no stream.
        channel = await connection.channel(publisher_confirms=True, on_return_raises=True)
        exchange = await channel.declare_exchange("handrail.events", "fanout", durable=True)
        for event in events:
            # With an id, an event can be sent again after a failure, and is delivered once.
            body = json.dumps(event | {"event_id": uuid.uuid4().hex}).encode()
            message = aio_pika.Message(body, content_type="application/json", delivery_mode=2)
            await exchange.publish(message, routing_key=user_id, mandatory=True)
    print(f"Published {len(events)} events of run {run_id}")


if len(sys.argv) != 3 or "HANDRAIL_AMQP_URL" not in os.environ:
    sys.exit(__doc__)
asyncio.run(main(*sys.argv[1:]))
