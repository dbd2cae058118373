"""Connecting through a load balancer that has no broker behind it."""

import contextlib
import socket
import threading

import pytest
import uvloop

from handrail import broker
from handrail.errors import Unavailable


@pytest.fixture
def hangs_up():
    """The URL of a server that ends each connection before the client's first read."""

    def serve():
        with contextlib.suppress(OSError):
            while True:
                listener.accept()[0].close()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"amqp://127.0.0.1:{listener.getsockname()[1]}/"
        with contextlib.suppress(OSError):
            listener.shutdown(socket.SHUT_RDWR)


def test_a_node_that_hangs_up_is_unavailable_and_the_next_is_tried(hangs_up, amqp_url):
    async def connect():
        with pytest.raises(Unavailable):
            await broker.connect([hangs_up] * 30)
        await broker.close(await broker.connect([hangs_up, amqp_url]))

    # The services' loop reads the end of the stream earlier than asyncio's own does.
    uvloop.run(connect())
