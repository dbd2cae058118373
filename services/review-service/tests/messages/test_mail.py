"""Mail to whoever must act, from a request to a real SMTP server."""

import asyncio
import json
import ssl
from datetime import UTC, datetime, timedelta

import pytest
import trustme
from aiosmtpd.smtp import AuthResult

from delivery_receivers import Mailbox
from handrail.errors import ConfigurationError
from handrail_cli.doctor import messages as doctor
from handrail_review.deliveries.jobs.transports import Undelivered
from handrail_review.messages import pace
from handrail_review.messages.jobs import smtp
from handrail_review.messages.mail_server import MailServer
from handrail_review.messages.pace import Pace
from handrail_review.reaching import Channels
from handrail_service.configuration.file import ConfigFile
from tests.harness import eventually, free_port
from tests.harness.manual import examples_in
from tests.harness.queues import events_until

REFUNDS = '[[policy]]\nname = "refunds"\nnodes = ["refund*"]\n'
FINANCE = REFUNDS + 'reviewers = ["group:finance"]\n'
STAGED = f"""{REFUNDS}expires_in = "4h"
allow_delegation = true
[[policy.stages]]
reviewers = ["group:leads"]
[[policy.stages]]
reviewers = ["group:finance"]
quorum = 2
escalate_after = "1h"
escalate_to = ["user:dee"]
"""


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("smtp://relay", {"port": 25, "starts_tls": None, "sender": "handrail@inbox.example"}),
        (" SMTP://a%40b.org:p%2Fw@relay/ ", {"port": 587, "password": "p/w", "starts_tls": True}),
        ("smtp://a@b.org:p@w@relay", {"password": "p@w", "sender": "a@b.org"}),
        ("smtps://a:p@relay", {"port": 465, "is_tls": True, "starts_tls": False}),
        ("smtp://a:p@relay:465", {"is_tls": True, "starts_tls": False}),
        ("smtp://a:p@relay?starttls=no", {"starts_tls": False}),
        ("smtp://relay?starttls=True", {"starts_tls": True}),
        ("smtp://a:p@127.0.0.1", {"starts_tls": None}),
        ("mailto://relay?from=Desk <a+b@c.org>", {"sender_name": "Desk", "sender": "a+b@c.org"}),
    ],
)
def test_a_mail_servers_address_is_read_as_people_write_it(url, expected):
    assert vars(MailServer.at(url, "inbox.example")).items() >= expected.items()


@pytest.mark.parametrize(
    ("sections", "cause"),
    [
        ({"messages": {"mail": "relay:25"}}, "messages.mail: must look like"),
        ({"messages": {"mail": "smtp://a:hunter2/x@relay"}}, "percent-encoded"),
        ({"messages": {"mail": "smtp://a:12#hunter2@relay"}}, "percent-encoded"),
        ({"messages": {"mail": "smtp://a:hunter2@relay?to=b@c.org"}}, "only the options"),
        ({"messages": {"mail": "smtp://hunter2@relay"}}, "both a user and a password"),
        ({"messages": {"mail": "smtp://relay?from=desk"}}, "needs a sender"),
        ({"messages": {"mail": "smtp://relay?from=a@bücher.de"}}, "address is ASCII"),
        ({"messages": {"mail": "${NO_SUCH_URL}"}}, "NO_SUCH_URL is not set"),
        (
            {"slack": {"bot_token": "xapp-hunter2", "app_token": "xoxb-1"}},
            "slack.bot_token: .*xoxb-",
        ),
        ({"slack": {"bot_token": "xoxb-hunter2"}}, "app_token"),
    ],
)
def test_a_table_that_cannot_work_is_named_and_never_quoted(sections, cause):
    with pytest.raises(ConfigurationError, match=cause) as refusal:
        Channels.read(ConfigFile(sections=sections), "https://inbox.example")
    assert "hunter2" not in str(refusal.value)


def test_past_ten_messages_summaries_come_at_most_every_five_minutes():
    start = datetime.now(UTC)
    ann = Pace("ann", start)

    def summary_after(count, seconds):
        due = ann.take(count, start + timedelta(seconds=seconds))
        return due and (due - start).total_seconds()

    assert [summary_after(9, 0), summary_after(1, 1), summary_after(1, 2)] == [None, None, 17]
    assert [summary_after(1, 3), summary_after(1, 20), summary_after(1, 21)] == [17, 317, 317]
    assert [summary_after(10, 320), summary_after(1, 900)] == [None, None]
    assert summary_after(11, 2000) == 2015


async def test_each_is_told_when_it_is_their_turn(office, amqp_url):
    desk = await office.open(STAGED, public_url="https://inbox.example")
    for who, *groups in [
        ("lee", "leads", "finance"), ("alice", "leads"), ("gone", "leads"), ("mute", "leads"),
        ("fay", "finance"), ("finn", "finance"), ("dee",), ("dan",), ("don",),
    ]:  # fmt: skip
        await office.sign_in(who, *groups)
    await office.sign_in("unverified", "leads", email_verified=False)
    await office.call("mute", "PUT", "/people/self/channel", {"channel": "none"})
    stale = "UPDATE people SET groups_seen_at = now() - interval '31 days' WHERE user_id = 'gone'"
    await office.sql.execute(stale)
    await office.delegate("fay", "dan")

    review = await desk.refund("r/1", 987654, agent="desk-bot")
    (mail,) = await eventually(lambda: office.mails_to("lee"))
    assert mail["Subject"] == "Review needed: refund, asked by desk-bot"
    lines = mail.get_content().splitlines()
    assert lines[0] == "https://inbox.example/reviews/r%2F1"
    assert f"Deadline: {review['expires_at'][:16].replace('T', ' ')} UTC" in lines
    assert "987654" not in mail.as_string()
    assert await office.subjects() == ["lee: Review needed"]
    reach = await office.call("root", "GET", "/reach/r/1")
    assert reach == {"known": 3, "reachable": 1, "has_channels": True}

    await desk.vote(office.tokens["lee"], "r/1", digest=review["digest"])
    (mail,) = await eventually(lambda: office.mails_to("dan"))
    assert "You stand in for someone" in mail.get_content()
    assert await office.subjects() == [f"{who}: Review needed" for who in ("dan", "fay", "finn")]
    await events_until(amqp_url, lambda got: any(e.get("user_id") == "dan" for e in got))

    await office.delegate("finn", "don")
    assert await office.subjects() == ["don: Review needed"]
    await office.delegate("mute", "don")  # It adds nothing to what he has been told.
    assert await office.subjects() == []
    await desk.vote(office.tokens["dan"], "r/1", digest=review["digest"])
    assert await office.subjects() == []
    await office.sql.execute("UPDATE reviews SET escalate_at = now(), due_at = now()")
    await desk.review("r/1")
    assert await office.subjects() == [f"{who}: Escalated" for who in ("dee", "don", "finn")]

    await desk.vote("finn", "r/1", digest=review["digest"])
    await desk.request("mine", user_id="dee")
    assert await office.subjects() == ["dee: Review needed"]


async def test_three_replicas_send_each_reminder_once_to_those_who_have_not_voted(office):
    rules = FINANCE + 'quorum = 2\nremind_every = "1h"'
    desk = await office.open(rules, replicas=3)
    for who in ("fay", "finn", "flo"):
        await office.sign_in(who, "finance")

    async def after_an_hour():
        await office.sql.execute("UPDATE reminders SET due_at = now()")
        due = "SELECT count(*) = 0 FROM reminders WHERE due_at <= clock_timestamp()"
        await eventually(lambda: office.sql.fetchval(due))
        return await office.subjects()

    digest = (await desk.refund("r", 900))["digest"]
    assert len(await office.subjects()) == 3
    await desk.vote("fay", "r", digest=digest)
    for _ in range(2):
        assert await after_an_hour() == ["finn: Reminder", "flo: Reminder"]
    await desk.vote("finn", "r", reviewed_data={"amount": 800}, digest=digest)
    assert await office.subjects() == ["fay: Review needed", "flo: Review needed"]
    await desk.vote(office.tokens["flo"], "r", approved=False)
    assert await after_an_hour() == []
    assert await office.sql.fetchval("SELECT count(*) FROM reminders") == 0


async def test_a_flood_becomes_one_summary(office, monkeypatch):
    monkeypatch.setattr(pace, "SUMMARY_DELAY", timedelta(hours=1))
    desk = await office.open(FINANCE)
    await office.sign_in("fay", "finance")
    await office.link("finn", "finance")
    for wave in range(3):
        await asyncio.gather(*(desk.refund(f"r{wave}-{n}", 900) for n in range(10)))
        await office.quiet()
    assert len(await office.subjects()) == len(office.slack.seen_by("finn")) == 10

    await desk.vote("fay", "r2-0")
    await office.sql.execute("UPDATE outbox SET due_at = now()")
    assert await office.subjects() == ["fay: 29 reviews wait for you"]
    await office.told("finn", "29 reviews wait for you")
    assert len(office.slack.seen_by("finn")) == 11


async def test_a_review_that_follows_a_late_summary_gets_the_next_one(office, monkeypatch):
    monkeypatch.setattr(pace, "SUMMARY_DELAY", timedelta(hours=1))
    desk = await office.open(FINANCE)
    await office.sign_in("fay", "finance")
    await office.sql.execute("INSERT INTO paces VALUES ('fay', now(), 10)")

    async def request(review_id):
        await desk.refund(review_id, 900)
        await office.quiet()

    async def summary():
        await office.sql.execute("UPDATE outbox SET due_at = now()")
        return await office.subjects()

    await request("first")
    # The summary's time has come, and it still waits behind those of others.
    await office.sql.execute("UPDATE paces SET summary_at = now()")
    await request("second")
    assert await summary() == ["fay: 2 reviews wait for you"]
    await request("third")
    assert await summary() == ["fay: 3 reviews wait for you"]


async def test_a_mail_outlasts_its_replica_and_a_dead_server(office, serve):
    dead = f'[messages]\nmail = "smtp://127.0.0.1:{free_port()}"'
    desk = await office.open(FINANCE, tables=dead)
    for who in ("fay", "finn"):
        await office.sign_in(who, "finance")
    hostile = "refund =?utf-8?q?x=0ABcc:_thief@evil.example?= https://evil.example"
    await desk.request("kept", node_id=hostile)
    await desk.refund("decided", 900)

    async def failures(count, **query):
        found = (await office.desk.get("root", "/deliveries", **query))["items"]
        return len(found) == count and found

    for failure in await eventually(lambda: failures(4)):
        assert failure["destination"] == "mail"
        assert failure["last_error"] == "The mail server cannot be reached: Connection refused"
    assert (await desk.vote("fay", "decided"))["status"] == "APPROVED"
    await serve.stop(desk.url)

    office.mailbox.refusals["finn@example.org"] = "550 finn@example.org is unknown"
    await office.open(FINANCE)
    await office.sql.execute("UPDATE outbox SET due_at = now()")
    (failure,) = await eventually(lambda: failures(1, status="failed"))
    assert failure["last_error"] == "The mail server refused the recipient, with 550"
    await office.quiet()
    (mail,) = office.mailbox.mails
    assert office.mailbox.recipients == ["fay@example.org"]
    assert "https://evil" not in mail["Subject"] + mail.get_content()
    assert ("\n" in mail["Subject"], mail["Bcc"]) == (False, None)


@pytest.mark.integration
async def test_mails_share_a_connection_up_to_a_limit_and_never_after_a_failure(monkeypatch):
    monkeypatch.setattr(smtp, "IDLE_SECONDS", 60)
    mailbox, used = Mailbox(), set()
    mailbox.refusals["full@example.org"] = "452 full@example.org has no room"

    async def send(to="fay@example.org"):
        async with connection.use() as client:
            used.add(client)
            await client.sendmail("desk@example.org", [to], "Subject: Hello\n\nHello")
        return len(used)

    async with mailbox.on_a_port() as port:
        connection = smtp.Connection(MailServer.at(f"smtp://127.0.0.1:{port}", "inbox.example"))
        assert [await send() for _ in range(21)][-2:] == [1, 2]
        with pytest.raises(Undelivered, match=r"^The mail server refused the recipient, with 452$"):
            await send("full@example.org")
        monkeypatch.setattr(smtp, "IDLE_SECONDS", 0)
        assert await send() == 3
        await eventually(lambda: not any(each.is_connected for each in used))
    assert len(mailbox.mails) == 22


async def test_doctor_tries_the_manuals_tables_over_tls(office, tmp_path, monkeypatch):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    mail, slack = (examples_in(f"how-to/{page}.md", "toml")[0] for page in ("people", "slack"))
    slack = slack.replace("[slack]", f"[slack]\napi_url = {json.dumps(office.slack.url + '/api')}")
    (tmp_path / "handrail.toml").write_text(f"{mail.partition('[[policy]]')[0]}\n{slack}")
    monkeypatch.setenv("SLACK_APP_TOKEN", "xapp-1-stand-in-app")

    def admits(server, session, envelope, mechanism, login):
        return AuthResult(success=login.password == b"p/w", handled=False)

    async def findings(password, bot_token):
        monkeypatch.setenv("SMTP_URL", f"smtp://desk%40example.org:{password}@127.0.0.1:{port}")
        monkeypatch.setenv("SLACK_BOT_TOKEN", bot_token)
        return [f"{each.status}: {each.detail}" for each in await doctor.check()][:2]

    options = {"tls_context": tls, "require_starttls": True, "auth_required": True}
    async with Mailbox().on_a_port(authenticator=admits, **options) as port:
        untrusted, wrong_token = await findings("p%2Fw", "xoxb-wrong")
        assert "CERTIFICATE_VERIFY_FAILED" in untrusted
        assert wrong_token == "problem: Slack failed auth.test: invalid_auth"
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        assert "the user or the password, with 535" in (await findings("no", "xoxb-wrong"))[0]
        assert await findings("p%2Fw", "xoxb-stand-in-bot") == [
            "ok: the server takes mail from desk@example.org",
            "ok: both tokens work, in the workspace Stand-in",
        ]
