"""Review services with a mail server and a Slack of their own, and people who sign in."""

from datetime import UTC, datetime, timedelta

import pytest

from delivery_receivers import Mailbox
from handrail_review.deliveries.jobs import sender
from handrail_review.messages.jobs import teller
from slack_stand_in import Slack, text_of
from tests.harness import eventually


def in_days(days):
    return (datetime.now(UTC) + timedelta(days=days)).isoformat()


class Office:
    """People are named by their user id, which is also their id in Slack."""

    def __init__(self, open_desk, token, sql, mailbox, mail_url, slack):
        self._open_desk, self._token, self.sql = open_desk, token, sql
        self.mailbox, self.slack = mailbox, slack
        self.tables = f'[messages]\nmail = "{mail_url}"\n{slack.table}'
        self.tokens = {}

    async def open(self, policies, replicas=1, tables=None, **settings):
        settings = {"delivery_first_retry": "20ms"} | settings
        config = f"{policies}\n{self.tables if tables is None else tables}"
        desks = [await self._open_desk(config, **settings) for _ in range(replicas)]
        self.desk = desks[0]
        if "[slack]" in config:
            await eventually(lambda: len(self.slack.sockets) == replicas)
        return self.desk

    async def call(self, who, method, path, body=None, expect=200, **query):
        who, url = self.tokens.get(who, who), f"{self.desk.url}/api{path}"
        response = await self.desk.call(who, method, url, body, None, **query)
        assert response.status_code == expect, response.text
        return response.json() if response.content else None

    async def sign_in(self, who, *groups, **claims):
        claims = {"email": f"{who}@example.org", "email_verified": True} | claims
        self.tokens[who] = self._token(who, groups, **{"name": who.title()} | claims)
        return await self.call(who, "PUT", "/people/self")

    async def link(self, who, *groups):
        await self.sign_in(who, *groups)
        await self.slack.say(who, (await self.call(who, "POST", "/slack/link"))["code"])
        await self.told(who, f"linked to {who}")
        self.slack.seen_by(who).clear()

    async def delegate(self, giver, to, days=7, expect=201):
        body = {"to": to, "until": in_days(days)}
        return await self.call(giver, "POST", "/delegations", body, expect)

    async def told(self, who, words):
        """Their newest Slack message that has these words, once there is one."""
        seen = self.slack.seen_by(who)
        return (await eventually(lambda: [m for m in seen if words in text_of(m)], 20))[-1]

    def mails_to(self, who):
        return [mail for mail in self.mailbox.mails if mail["To"] == f"{who}@example.org"]

    async def quiet(self):
        """Wait until all that is due has been sent."""
        due = """
            SELECT count(*) = 0 FROM outbox WHERE lane IN ('people', 'notify')
                AND due_at IS NOT NULL AND (due_at <= clock_timestamp() OR attempts > 0)
        """
        await eventually(lambda: self.sql.fetchval(due), 20)

    async def subjects(self):
        """What has been mailed since the last call, as the start of its subject by recipient."""
        await self.quiet()
        mails, self.mailbox.mails = self.mailbox.mails, []
        return sorted(f"{m['To'].partition('@')[0]}: {m['Subject'].split(':')[0]}" for m in mails)


@pytest.fixture
async def office(open_desk, token, sql, serve, monkeypatch):
    monkeypatch.setattr(sender, "POLL_SECONDS", 0.05)
    monkeypatch.setattr(sender, "PERSONAL_REST_SECONDS", 0)
    monkeypatch.setattr(teller, "POLL_SECONDS", 0.05)
    mailbox, slack = Mailbox(), Slack()
    slack.url = await serve(slack.app)
    async with mailbox.on_a_port() as port:
        mail_url = f"smtp://127.0.0.1:{port}?from=handrail@example.org"
        yield Office(open_desk, token, sql, mailbox, mail_url, slack)
