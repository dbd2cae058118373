"""python-socketio with its RabbitMQ manager. Usage: PORT AMQP_URL EXCHANGE"""

import sys

import socketio
import uvicorn

if __name__ == "__main__":
    port, amqp_url, exchange = sys.argv[1:]
    manager = socketio.AsyncAioPikaManager(amqp_url, exchange)
    # The load client answers WebSocket pings, but not Socket.IO's own.
    server = socketio.AsyncServer(manager, async_mode="asgi", ping_interval=3600)

    @server.event
    async def connect(sid, _environ, auth):
        await server.enter_room(sid, auth["room"])

    uvicorn.run(
        socketio.ASGIApp(server), port=int(port), log_level="warning", ws_per_message_deflate=False
    )
