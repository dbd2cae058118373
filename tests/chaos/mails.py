"""A mail, which goes from its user's own account, long after their first token has expired."""

import asyncio
from collections import defaultdict
from urllib.parse import parse_qs, urlsplit

from tests.chaos.calls import UsersCall
from tests.chaos.cast import FINANCE, USERS

# So few that both runners often need the same user's token at once.
SENDERS = USERS[:2]


class Accounts:
    def __init__(self, provider):
        self._provider = provider
        self._turns = defaultdict(asyncio.Lock)

    async def connect(self, client, user):
        token, path = client.cluster.token(user), "/tools/connections"
        async with self._turns[user]:
            while not (await client.send(path, token)).json()["items"][0]["connected"]:
                client.journal.note("connecting", user=user)
                started = await client.send(f"{path}/mail/start", token, {})
                (state,) = parse_qs(urlsplit(started.json()["authorize_url"]).query)["state"]
                back = {"code": self._provider.code_for(user), "state": state}
                # A request that is repeated finds its state or its code used.
                client.expect(await client.send(f"{path}/mail/finish", token, back), 200, 400)


class Mail(UsersCall):
    tool = "send_mail"

    def __init__(self, client, number, seed, accounts):
        super().__init__(client, number, seed, SENDERS)
        self.arguments = {"order": self.order}
        self.accounts = accounts

    async def must_repeat(self, output):
        if output["type"] != "need_connection" or await self._is_stored():
            return False
        await self.accounts.connect(self.client, self.user)
        return True

    async def review(self, id):
        await self.vote(id, self.chance.choice(FINANCE))

    async def _is_stored(self):
        query = f"session_id={self.body['session_id']}&tool_call_id={self.order}"
        return (await self.as_caller(f"/tools/operations?{query}")).json()["items"]
