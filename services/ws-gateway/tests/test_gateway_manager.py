"""`ConnectionManager` in an application of one's own."""

import pytest
from starlette.applications import Starlette
from starlette.routing import WebSocketRoute
from starlette.websockets import WebSocket

from gateway_support import Gateway, node_event, run_event
from handrail import HandrailError
from handrail.models import GraphExecutionEvent, NodeExecutionEvent, NotificationPayload
from handrail_gateway import ConnectionManager
from tests.harness import eventually


async def test_the_manager_serves_a_plain_starlette_application(serve, token, clients):
    manager, sockets = ConnectionManager(), []

    async def endpoint(websocket: WebSocket):
        await manager.connect_socket(websocket, user_id="alice")
        sockets.append(websocket)
        await websocket.receive()
        manager.disconnect_socket(websocket, user_id="alice")

    url = await serve(Starlette(routes=[WebSocketRoute("/ws", endpoint)]))
    client = await Gateway(url, token, clients).connect()
    mine = {"user_id": "alice", "websocket": (await eventually(lambda: sockets))[0]}
    run, node = GraphExecutionEvent(**run_event()), NodeExecutionEvent(**node_event())
    note = NotificationPayload(type="review", event="requested")

    assert await manager.send_execution_update(run) == 0
    assert await manager.subscribe_graph_exec(graph_exec_id="run", **mine) == "alice|graph_exec#run"
    label = await manager.subscribe_graph_execs(graph_id="graph", **mine)
    assert await manager.send_execution_update(run) == 2
    assert await manager.send_execution_update(node) == 1
    assert await manager.send_notification(user_id="alice", payload=note) == 1
    assert await manager.send_notification(user_id="bob", payload=note) == 0
    sent = [model.model_dump(mode="json") for model in (run, run, node, note)]
    assert [frame["data"] for frame in await client.frames(4)] == sent

    assert await manager.unsubscribe_graph_execs(graph_id="graph", **mine) == label
    assert await manager.unsubscribe_graph_exec(graph_exec_id="other", **mine) is None
    assert await manager.send_execution_update(run) == 1
    await client.connection.close()

    async def is_forgotten():
        return await manager.send_execution_update(run) == 0

    await eventually(is_forgotten)
    with pytest.raises(HandrailError, match="has closed"):
        await manager.subscribe_graph_exec(graph_exec_id="run", **mine)


async def test_a_socket_past_the_users_limit_is_closed(serve, token, clients, monkeypatch):
    monkeypatch.setenv("HANDRAIL_MAX_SOCKETS_PER_USER", "1")
    manager, refusals = ConnectionManager(), []

    async def endpoint(websocket: WebSocket):
        try:
            await manager.connect_socket(websocket, user_id="alice")
        except HandrailError as refusal:
            refusals.append(str(refusal))
        else:
            await websocket.receive()

    gateway = Gateway(
        await serve(Starlette(routes=[WebSocketRoute("/ws", endpoint)])), token, clients
    )
    await gateway.connect()
    second = await gateway.connect()

    await second.connection.wait_closed()
    assert second.connection.close_code == 1013
    assert await eventually(lambda: refusals) == ["Too many sockets"]
