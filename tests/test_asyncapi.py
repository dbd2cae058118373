import json
from pathlib import Path

import httpx2
import pytest
from jsonschema import Draft202012Validator, ValidationError
from websockets.asyncio.client import connect

from handrail.events import EventPublisher
from handrail.models import WSMethod

VALIDATE = """
import { readFileSync } from "node:fs";
import { Parser } from "@asyncapi/parser";
const found = await new Parser().validate(readFileSync(process.argv[2], "utf8"));
const errors = found.filter((each) => each.severity === 0);
console.log(JSON.stringify(errors.map((each) => each.message)));
"""


async def test_the_document_is_valid_and_real_frames_meet_it(spawn, node, token):
    gateway = await spawn("gateway")
    async with httpx2.AsyncClient() as http:
        document = (await http.get(f"{gateway.url}/asyncapi.json")).json()
    saved = Path("asyncapi.json").absolute()
    saved.write_text(json.dumps(document))
    assert (await node(VALIDATE, saved)).json() == []

    def checked(channel, name, value):
        payload = document["channels"][channel]["messages"][name]["payload"]
        Draft202012Validator(payload | {"components": document["components"]}).validate(value)
        return value

    assert set(WSMethod) - {"error"} <= document["channels"]["socket"]["messages"].keys()
    subscribe = {"method": "subscribe_graph_executions", "data": {"graph_id": "g", "since": "now"}}
    event = {"id": "r", "user_id": "alice", "graph_id": "g", "status": "QUEUED"}
    with pytest.raises(ValidationError, match="event_type"):
        checked("events", "GraphExecutionEvent", event)
    event["event_type"] = "graph_execution_update"
    piece = {"event_type": "text_delta", "user_id": "alice", "graph_id": "g", "graph_exec_id": "r"}
    piece |= {"node_exec_id": "s", "node_id": "answer", "offset": 0, "text": "Hello"}

    async with connect(f"{gateway.ws_url}?token={token()}") as socket, EventPublisher() as events:
        await socket.send(json.dumps(checked("socket", subscribe["method"], subscribe)))
        checked("socket", "reply", json.loads(await socket.recv()))
        await events.publish(checked("events", "GraphExecutionEvent", event))
        checked("socket", "graph_execution_event", json.loads(await socket.recv()))
        read = {"method": "subscribe_graph_execution", "data": {"graph_exec_id": "r", "text": True}}
        await socket.send(json.dumps(checked("socket", read["method"], read)))
        await socket.recv()
        await events.publish(checked("events", "TextDeltaEvent", piece))
        checked("socket", "text_delta", json.loads(await socket.recv()))
        await socket.send(json.dumps(checked("socket", "heartbeat", {"method": "heartbeat"})))
        checked("socket", "pong", json.loads(await socket.recv()))
