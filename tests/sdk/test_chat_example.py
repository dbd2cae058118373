"""examples/chat in a browser, on an OpenAI-compatible model that the test lets speak."""

import asyncio
import json
import os
import sqlite3
import sys
from contextlib import closing

import httpx2
import pytest
from playwright.async_api import expect
from starlette.applications import Starlette
from starlette.responses import StreamingResponse
from starlette.routing import Route

from handrail.review import ReviewClient
from tests.harness import ROOT, eventually, free_port
from tests.sdk.admin import admin

__all__ = ["admin"]

CHAT = ROOT / "examples/chat"
ADDRESSES = ("HANDRAIL_REVIEW_URL", "HANDRAIL_TOOLS_URL", "HANDRAIL_GATEWAY_URL")
REFUND = {"name": "refund", "arguments": '{"order": "A-17", "amount": 100}'}


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setenv("CHAT_LEDGER", str(tmp_path / "paid.sqlite3"))
    monkeypatch.setenv("CHAT_STORE", str(tmp_path / "chats.sqlite3"))
    return CHAT / "handrail.toml"


class Model:
    def __init__(self):
        self.requests = []
        self._choices = asyncio.Queue()
        self.app = Starlette(routes=[Route("/chat/completions", self._complete, methods=["POST"])])

    def say(self, text, end=None, **delta):
        self._choices.put_nowait(
            {"index": 0, "delta": {"content": text, **delta}, "finish_reason": end}
        )

    async def _complete(self, request):
        self.requests.append((await request.json())["messages"])
        return StreamingResponse(self._chunks(), media_type="text/event-stream")

    async def _chunks(self):
        chunk = {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": "test"}
        while True:
            choice = await self._choices.get()
            yield f"data: {json.dumps(chunk | {'choices': [choice]})}\n\n"
            if choice["finish_reason"]:
                yield "data: [DONE]\n\n"
                return


async def test_the_text_is_whole_through_a_reload_a_restart_and_a_deploy(
    desk, admin, serve, launch, page, token, tmp_path
):
    await desk.start("tools", "gateway")
    model, port = Model(), free_port()
    key = await admin("POST", "/api/keys", agent="support", queues=["chat"])
    settings = {name: None for name in os.environ if name.startswith("HANDRAIL_")}
    settings |= {name: os.environ[name] for name in ADDRESSES} | {"HANDRAIL_KEY": key["key"]}
    settings |= {"CHAT_MODEL_URL": await serve(model.app), "CHAT_MODEL": "test"}
    url = f"http://127.0.0.1:{port}/"

    async def deploy():
        app = await launch(sys.executable, CHAT / "app.py", port, **settings)
        await eventually(lambda: "Uvicorn running" in app.log())
        return app

    async def write(text):
        await page.get_by_label("Message").fill(text)
        await page.get_by_role("button").click()

    async def shows(*texts):
        lines = page.get_by_label("Conversation").get_by_role("listitem")
        await expect(lines).to_have_text([*before, *texts], timeout=30_000)

    card, before = page.get_by_label("Refunds"), []
    app = await deploy()
    await page.goto(f"{url}#token={token('ann', for_tools=True)}")
    await write("Refund <b>A-17</b>")
    model.say("So sorry 🙁, ")
    await shows("Refund <b>A-17</b>", "So sorry 🙁,")

    await page.reload()
    await shows("Refund <b>A-17</b>", "So sorry 🙁,")
    model.say("I will ask ")
    await shows("Refund <b>A-17</b>", "So sorry 🙁, I will ask")

    await desk.stop("gateway")
    model.say("a colleague ")
    await desk.start("gateway")
    model.say("at once")
    await shows("Refund <b>A-17</b>", "So sorry 🙁, I will ask a colleague at once")
    call = {"index": 0, "id": "call_0", "type": "function", "function": REFUND}
    model.say(".", "tool_calls", tool_calls=[call])
    await expect(card).to_have_text("$100 for A-17: waits for approval", timeout=30_000)
    before = ["Refund <b>A-17</b>", "So sorry 🙁, I will ask a colleague at once."]

    await write("Any news?")
    model.say("Not yet.", "stop")
    await shows("Any news?", "Not yet.")
    before += ["Any news?", "Not yet."]
    assert "still waits" in model.requests[-1][-2]["content"]

    await app.stop()
    await deploy()
    async with ReviewClient() as reviews:
        [review] = (await reviews.history(status="WAITING")).items
    edit = {"order": "A-17", "amount": 40}
    await desk.decide(review, user="sam", groups=["support"], reviewed_data=edit)
    model.say("It is paid.", "stop")
    await shows("It is paid.")
    await expect(card).to_have_text("$40 for A-17: paid")
    await page.reload()
    await shows("It is paid.")

    assert len(model.requests) == 3
    assert '"amount":40' in model.requests[-1][-1]["content"]
    with closing(sqlite3.connect(tmp_path / "paid.sqlite3")) as db:
        assert db.execute("SELECT * FROM refunds").fetchall() == [("A-17", 40)]
    header, claims, _ = token("ann", for_tools=True).split(".")
    async with httpx2.AsyncClient(verify=False) as http:
        forged = {"Authorization": f"Bearer {header}.{claims}.AAAA"}
        assert (await http.get(f"{url}conversation", headers=forged)).status_code == 401
        ann = {"Authorization": f"Bearer {token('ann', for_tools=True)}"}
        assert (await http.post(f"{url}say", headers=ann, content="x" * 8001)).status_code == 413
