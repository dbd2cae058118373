"""Local receivers of webhooks and mail, and a review service that sends to them."""

import asyncio
import base64
import email
import email.policy
from collections import defaultdict
from contextlib import asynccontextmanager

import httpx2
from aiosmtpd.smtp import SMTP
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

SECRET = "whsec_" + base64.b64encode(b"a secret that signs test webhooks").decode()


class HttpReceiver:
    """Keeps what is posted, by path. A path's status of None never answers."""

    def __init__(self):
        self.posts = defaultdict(list)
        self.statuses = defaultdict(lambda: 200)
        self.app = Starlette(routes=[Route("/{path}", self._take, methods=["POST"])])

    async def _take(self, request):
        status = self.statuses[request.url.path]
        self.posts[request.url.path].append((await request.body(), dict(request.headers)))
        if status is None:
            await request.receive()
        return Response("ok", status or 200, {"Location": "/redirected"})


class Mailbox:
    def __init__(self):
        self.mails = []
        self.recipients = []

    async def handle_DATA(self, server, session, envelope):
        self.recipients += envelope.rcpt_tos
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    @asynccontextmanager
    async def listening(self):
        """Gives an Apprise URL that reaches this mailbox."""
        loop = asyncio.get_running_loop()
        async with await loop.create_server(lambda: SMTP(self, hostname="test"), "127.0.0.1") as s:
            port = s.sockets[0].getsockname()[1]
            yield f"mailto://127.0.0.1:{port}?from=handrail@example.org&to=finance@example.org"


class Desk:
    """The review service, as an agent, a reviewer and an admin use it."""

    def __init__(self, url, service_key, token):
        self.url = url
        self._service_key = service_key
        self.token = token

    async def call(self, method, path, credential=None, **options):
        headers = {"Authorization": f"Bearer {credential or self.token('root', admin=True)}"}
        async with httpx2.AsyncClient(timeout=60, verify=False) as client:
            url = f"{self.url}/api/review{path}"
            return await client.request(method, url, headers=headers, **options)

    async def request(self, id, data=None, **fields):
        body = {"user_id": "alice", "node_id": "refund", "graph_exec_id": "run", "graph_id": "shop"}
        body |= {"node_exec_id": id, "input_data": data or {"amount": 900}, **fields}
        answer = await self.call("POST", "/request", self._service_key, json=body)
        return answer.raise_for_status().json()["review"]

    async def vote(self, review, user, approved=True, **fields):
        item = {key: review[key] for key in ("node_exec_id", "digest")} | {"approved": approved}
        credential = self.token(user, groups=["finance"])
        answer = await self.call("POST", "/action", credential, json={"reviews": [item | fields]})
        return answer.raise_for_status().json()["reviews"][0]

    async def failures(self, **query):
        return (await self.call("GET", "/deliveries", params=query)).json()["items"]
