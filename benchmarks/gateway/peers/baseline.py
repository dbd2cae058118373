"""The obvious gateway: parse and dump with pydantic, then `send_text` to each socket in turn.

Usage: PORT AMQP_URL EXCHANGE deflate|plain
"""

import sys
from collections import defaultdict
from contextlib import asynccontextmanager, suppress

import aio_pika
import uvicorn
from starlette.applications import Starlette
from starlette.routing import WebSocketRoute
from starlette.websockets import WebSocketDisconnect, WebSocketDisconnected

from handrail.models import NodeExecutionEvent, WSMessage, WSMethod


def create_app(amqp_url, exchange):
    channels = defaultdict(set)

    async def deliver(message):
        event = NodeExecutionEvent.model_validate_json(message.body)
        channel = f"{event.user_id}|graph_exec#{event.graph_exec_id}"
        frame = WSMessage(
            method=WSMethod.NODE_EXECUTION_EVENT, channel=channel, data=event.model_dump()
        ).model_dump_json()
        for websocket in list(channels[channel]):
            with suppress(WebSocketDisconnect, WebSocketDisconnected):
                await websocket.send_text(frame)

    async def endpoint(websocket):
        await websocket.accept()
        request = WSMessage.model_validate_json(await websocket.receive_text())
        channel = f"{websocket.query_params['user']}|graph_exec#{request.data['graph_exec_id']}"
        channels[channel].add(websocket)
        reply = WSMessage(method=request.method, success=True, channel=channel)
        await websocket.send_text(reply.model_dump_json())
        await websocket.receive()
        channels[channel].remove(websocket)

    @asynccontextmanager
    async def lifespan(_):
        async with await aio_pika.connect(amqp_url) as connection:
            queue = await (await connection.channel()).declare_queue(exclusive=True)
            await queue.bind(exchange)
            # aio-pika starts a task for each message; none of them waits unless a socket is full.
            await queue.consume(deliver, no_ack=True)
            yield

    return Starlette(routes=[WebSocketRoute("/ws", endpoint)], lifespan=lifespan)


if __name__ == "__main__":
    port, amqp_url, exchange, compression = sys.argv[1:]
    uvicorn.run(
        create_app(amqp_url, exchange),
        port=int(port),
        log_level="warning",
        ws_per_message_deflate=compression == "deflate",
    )
