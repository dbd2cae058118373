"""A local Slack, written from its documentation: the Web API that we call, and Socket Mode.

It keeps Slack's limits on messages, connections, triggers and acknowledgements. Blocks are also
checked by Slack's own SDK. Tests ask for its faults: `trouble`, `refresh` and `drop`.
"""

import asyncio
import itertools
import json
import secrets
import time
from collections import Counter, defaultdict, deque
from contextlib import suppress

from slack_sdk.errors import SlackObjectFormationError
from slack_sdk.models.blocks import Block
from slack_sdk.models.views import View
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocketDisconnect

from tests.harness import eventually

BOT_TOKEN, APP_TOKEN = "xoxb-stand-in-bot", "xapp-1-stand-in-app"
APP_ID = "A0STANDIN"
MAX_BLOCKS, MAX_TEXT, MAX_FALLBACK, MAX_CONNECTIONS = 50, 3000, 4000, 10
SECONDS_TO_ACKNOWLEDGE = SECONDS_A_TRIGGER_LASTS = 3
EVENT_RETRIES = 3
CALLS_A_MINUTE = {"chat.update": 50, "chat.delete": 50, "conversations.history": 50}


class Refusal(Exception):
    pass


def nodes_in(value):
    """Every object in some blocks."""
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from nodes_in(inner)


def check_blocks(blocks):
    try:
        for block in blocks:
            Block.parse(block).to_dict()
    except (SlackObjectFormationError, AttributeError):
        raise Refusal("invalid_blocks") from None
    texts = [node["text"] for node in nodes_in(blocks) if isinstance(node.get("text"), str)]
    if len(blocks) > MAX_BLOCKS or not all(0 < len(text) <= MAX_TEXT for text in texts):
        raise Refusal("invalid_blocks")


def text_of(message):
    nodes = nodes_in(message["blocks"])
    return "\n".join(node["text"] for node in nodes if isinstance(node.get("text"), str))


def boxes_of(message):
    """The JSON that a reader sees in each preformatted box."""
    boxes = [n for n in nodes_in(message["blocks"]) if n.get("type") == "rich_text_preformatted"]
    return [json.loads("".join(part["text"] for part in box["elements"])) for box in boxes]


def buttons_of(message):
    return {n["text"]["text"]: n for n in nodes_in(message["blocks"]) if n.get("type") == "button"}


class Slack:
    """Serve `app`, and set `url`. A person's id is any word, and their conversation `D` + that."""

    def __init__(self):
        self.url = None
        self.messages = defaultdict(list)
        self.forms = []
        self.calls = Counter()
        self.trouble = defaultdict(deque)
        """By method, what its next calls meet: 429, 500, an error's name, "hang" or "no answer"."""
        self.hanging = []
        """An event for each call that hangs now. Setting it makes the call fail."""
        self.sockets = []
        self._tickets, self._triggers, self._awaited = set(), {}, {}
        self._times = defaultdict(list)
        self._numbers = itertools.count(1)
        self.app = Starlette(
            routes=[
                Route("/api/{method}", self._call, methods=["POST"]),
                WebSocketRoute("/link", self._connect),
            ]
        )

    @property
    def table(self):
        tokens = f'bot_token = "{BOT_TOKEN}"\napp_token = "{APP_TOKEN}"'
        return f'[slack]\n{tokens}\napi_url = "{self.url}/api"\n'

    def seen_by(self, user):
        return self.messages[f"D{user}"]

    # What people do. Each gives what the app's acknowledgement held.

    async def say(self, user, text, times=1):
        event = {"type": "message", "channel_type": "im", "channel": f"D{user}", "user": user}
        payload = {"type": "event_callback", "event": event | {"text": text, "ts": self._ts()}}
        return await self._deliver("events_api", payload, times)

    async def press(self, user, button, times=1):
        trigger = secrets.token_hex(8)
        self._triggers[trigger] = time.monotonic()
        payload = {"type": "block_actions", "user": {"id": user}, "trigger_id": trigger}
        action = {name: value for name, value in button.items() if name != "url"}
        return await self._deliver("interactive", payload | {"actions": [action]}, times)

    async def submit(self, user, form, text):
        (field,) = form["blocks"]
        typed = {field["element"]["action_id"]: {"type": "plain_text_input", "value": text}}
        view = form | {"state": {"values": {field["block_id"]: typed}}}
        payload = {"type": "view_submission", "user": {"id": user}, "view": view}
        return await self._deliver("interactive", payload, 1)

    # Socket Mode.

    async def refresh(self):
        """Warn each connection that it will be closed."""
        for socket in list(self.sockets):
            await socket.send_json({"type": "disconnect", "reason": "refresh_requested"})

    async def drop(self):
        for socket in list(self.sockets):
            self.sockets.remove(socket)
            await socket.close(1011)

    async def _connect(self, socket):
        ticket = socket.query_params.get("ticket")
        if ticket not in self._tickets or len(self.sockets) >= MAX_CONNECTIONS:
            await socket.close()
            return
        self._tickets.remove(ticket)
        await socket.accept()
        await socket.send_json({"type": "hello", "connection_info": {"app_id": APP_ID}})
        self.sockets.append(socket)
        with suppress(WebSocketDisconnect, RuntimeError):
            while True:
                answer = await socket.receive_json()
                if awaited := self._awaited.pop((socket.scope["client"], answer["envelope_id"]), 0):
                    awaited.put_nowait(answer.get("payload"))
        with suppress(ValueError):
            self.sockets.remove(socket)

    async def _deliver(self, kind, payload, times):
        """`times` at once, to the connections in turn. Only an event is ever tried again."""
        envelope = {"envelope_id": secrets.token_hex(8), "type": kind, "payload": payload}

        async def send(number):
            for attempt in range(1 + EVENT_RETRIES * (kind == "events_api")):
                sockets = await eventually(lambda: self.sockets)
                socket, answers = sockets[(number + attempt) % len(sockets)], asyncio.Queue()
                self._awaited[socket.scope["client"], envelope["envelope_id"]] = answers
                await socket.send_json(envelope | {"retry_attempt": attempt})
                with suppress(TimeoutError):
                    return await asyncio.wait_for(answers.get(), SECONDS_TO_ACKNOWLEDGE)
            raise AssertionError("The app did not acknowledge in time")

        if times <= len(self.sockets):
            return (await asyncio.gather(*map(send, range(times))))[-1]
        return [await send(number) for number in range(times)][-1]

    # The Web API.

    async def _call(self, request):
        method, body = request.path_params["method"], await request.body()
        self.calls[method] += 1
        trouble = self.trouble[method].popleft() if self.trouble[method] else None
        if trouble == "hang":
            await self._hang(request)
        if trouble in ("hang", 500):
            return Response("Internal error", 500)
        if trouble == 429 or self._is_too_fast(method):
            return JSONResponse({"ok": False, "error": "ratelimited"}, 429, {"Retry-After": "1"})
        is_json = request.headers.get("content-type", "").startswith("application/json")
        token = APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN
        try:
            if trouble not in (None, "no answer"):
                raise Refusal(trouble)
            if request.headers.get("authorization") != f"Bearer {token}":
                raise Refusal("invalid_auth")
            if is_json and method == "conversations.history":
                raise Refusal("invalid_arguments")
            arguments = json.loads(body) if is_json else dict(await request.form())
            answer = getattr(self, f"_{method.replace('.', '_')}".lower())(**arguments)
        except Refusal as refusal:
            return JSONResponse({"ok": False, "error": str(refusal)})
        return Response(status_code=504) if trouble else JSONResponse({"ok": True, **answer})

    async def _hang(self, request):
        self.hanging.append(over := asyncio.Event())
        caller_leaves = asyncio.create_task(request.receive())
        caller_leaves.add_done_callback(lambda _: over.set())
        await over.wait()
        caller_leaves.cancel()

    def _is_too_fast(self, method):
        now = time.monotonic()
        recent = self._times[method] = [at for at in self._times[method] if at > now - 60]
        if len(recent) >= CALLS_A_MINUTE.get(method, 300):
            return True
        recent.append(now)
        return False

    def _ts(self):
        return f"{int(time.time())}.{next(self._numbers):06}"

    def _find(self, channel, ts):
        if found := [message for message in self.messages[channel] if message["ts"] == ts]:
            return found[0]
        raise Refusal("message_not_found")

    def _content(self, text, blocks):
        check_blocks(blocks)
        if len(text) > MAX_FALLBACK:
            raise Refusal("msg_too_long")
        return {"text": text, "blocks": blocks}

    def _auth_test(self):
        return {"team": "Stand-in", "team_id": "T0STANDIN", "user_id": "U0BOT"}

    def _apps_connections_open(self):
        self._tickets.add(ticket := secrets.token_hex(8))
        return {"url": f"ws{self.url.removeprefix('http')}/link?ticket={ticket}"}

    def _chat_postmessage(self, channel, text, blocks, **options):
        channel = channel if channel.startswith("D") else f"D{channel}"
        message = {"ts": self._ts(), "bot_id": "B0", "options": options}
        self.messages[channel].append(message | self._content(text, blocks))
        return {"channel": channel, "ts": message["ts"]}

    def _chat_update(self, channel, ts, text, blocks, **options):
        self._find(channel, ts).update(self._content(text, blocks), options=options)
        return {"channel": channel, "ts": ts}

    def _chat_delete(self, channel, ts):
        self.messages[channel].remove(self._find(channel, ts))
        return {"channel": channel, "ts": ts}

    def _conversations_history(self, channel, oldest, limit):
        since = [each for each in self.messages[channel] if float(each["ts"]) > float(oldest)]
        return {"messages": since[::-1][: int(limit)]}

    def _views_open(self, trigger_id, view):
        if (made := self._triggers.pop(trigger_id, None)) is None:
            raise Refusal("exchanged_trigger_id")
        if time.monotonic() - made > SECONDS_A_TRIGGER_LASTS:
            raise Refusal("expired_trigger_id")
        check_blocks(view["blocks"])
        View(**view).to_dict()
        self.forms.append(view)
        return {"view": view}
