"""Local receivers of webhooks and mail."""

import asyncio
import base64
import email
import email.policy
from collections import defaultdict
from contextlib import asynccontextmanager, closing
from functools import partial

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
        self.headers = {"Location": "/redirected"}
        self.app = Starlette(routes=[Route("/{path}", self._take, methods=["POST"])])

    async def _take(self, request):
        status = self.statuses[request.url.path]
        self.posts[request.url.path].append((await request.body(), dict(request.headers)))
        if status is None:
            await request.receive()
        return Response("ok", status or 200, self.headers)


class Mailbox:
    def __init__(self):
        self.mails = []
        self.recipients = []
        self.refusals = {}
        """By address, the answer that it gets in place of 250."""

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address not in self.refusals:
            envelope.rcpt_tos.append(address)
        return self.refusals.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):
        self.recipients += envelope.rcpt_tos
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    @asynccontextmanager
    async def on_a_port(self, **options):
        """Gives the port. `options` are those of aiosmtpd's `SMTP`."""
        loop = asyncio.get_running_loop()
        protocol = partial(SMTP, self, hostname="test", **options)
        with closing(await loop.create_server(protocol, "127.0.0.1")) as server:
            yield server.sockets[0].getsockname()[1]

    @asynccontextmanager
    async def listening(self):
        """Gives an Apprise URL that reaches this mailbox."""
        async with self.on_a_port() as port:
            yield f"mailto://127.0.0.1:{port}?from=handrail@example.org&to=finance@example.org"
