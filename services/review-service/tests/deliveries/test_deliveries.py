"""Webhooks and messages, from a request to local receivers."""

import asyncio
import base64
import functools
import json
import re
from datetime import UTC, datetime, timedelta

import pytest
from standardwebhooks.webhooks import Webhook

from delivery_receivers import SECRET, HttpReceiver, Mailbox
from handrail.errors import ConfigurationError
from handrail_review.deliveries.jobs import sender
from handrail_review.deliveries.jobs.destinations import Destinations
from handrail_review.deliveries.jobs.transports import WebhookClient, seconds_to_wait
from handrail_review.reviews.wording import inert
from handrail_service.configuration.file import ConfigFile
from tests.harness import eventually, free_port

HOSTILE = (
    "@everyone <!channel> <@U123> &lt;!here&gt; [pay](https://evil.example) www.evil.example "
    "<img src=x>\r\nBcc: thief@evil.example\r\n\u202e\0"
)


def webhook(url, secret=SECRET):
    return f'[[webhook]]\nurl = "{url}"\nsecret = "{secret}"\n'


def policy(*notify, more=""):
    rules = 'name = "refunds"\nnodes = ["refund*"]\nreviewers = ["group:finance"]'
    return f"[[policy]]\n{rules}\nnotify = {json.dumps(notify)}\n{more}\n"


@pytest.fixture
async def receiver(serve):
    receiver = HttpReceiver()
    receiver.url = await serve(receiver.app)
    return receiver


@pytest.fixture
def start(open_desk, monkeypatch):
    monkeypatch.setattr(sender, "POLL_SECONDS", 0.02)
    return functools.partial(open_desk, delivery_first_retry="20ms")


async def failures_at(desk, **query):
    return (await desk.get("root", "/deliveries", **query))["items"]


async def until_failures(desk, count):
    async def reached():
        return len(await failures_at(desk)) == count

    await eventually(reached)


async def test_a_webhook_hears_of_each_change_signed_and_exact(start, receiver, monkeypatch):
    newer = base64.b64encode(b"the secret that takes its place").decode()
    monkeypatch.setenv("SECRETS", f"{newer}, {SECRET}")
    rules = 'quorum = 2\nescalate_after = "100ms"\nescalate_to = ["group:directors"]'
    desk = await start(webhook(f"{receiver.url}/hook", "${SECRETS}") + policy(more=rules))
    data = {"z": 2**70 + 1, "a": "\0é"}
    digest = (await desk.request("a/b c", data, node_id="refund"))["review"]["digest"]
    posts = receiver.posts["/hook"]
    await eventually(lambda: len(posts) == 2)
    await desk.vote("fay", "a/b c", digest=digest)
    await desk.vote("finn", "a/b c", digest=digest)
    await eventually(lambda: any(b"review.decided" in body for body, _ in posts))
    await eventually(lambda: len(posts) >= 4)

    events = {(event := Webhook(SECRET).verify(*post))["type"]: event["data"] for post in posts}
    assert set(events) == {f"review.{x}" for x in ("requested", "escalated", "voted", "decided")}
    assert list(events["review.requested"]["payload"].items()) == list(data.items())
    assert events["review.requested"]["url"].endswith("/reviews/a%2Fb%20c")
    assert [vote["user_id"] for vote in events["review.decided"]["votes"]] == ["fay", "finn"]
    assert len({headers["webhook-id"] for _, headers in posts}) == len(posts)
    # While a secret is rotated, either one verifies.
    assert Webhook(newer).verify(*posts[0]) == Webhook(SECRET).verify(*posts[0])


async def test_a_webhook_hears_how_an_action_ended_and_no_facts_or_totals(start, receiver, sql):
    total = '[[total]]\nname = "calls"\nnodes = ["refund"]\nwindow = "1h"\n'
    people = policy(f"json{receiver.url[4:]}/people")
    desk = await start(webhook(f"{receiver.url}/hook") + people + total)
    await desk.refund("r", 900, facts={"paid": 120})
    shown = await desk.vote("fay", "r")
    assert (shown["facts"], shown["totals"]) == ({"paid": 120}, {"calls": 1})
    for status in ("dispatched", "unknown", "succeeded", "succeeded"):
        await desk.call("service", "POST", "/items/r/outcome", {"status": status})
    await eventually(lambda: sql.fetchval("SELECT count(*) = 0 FROM outbox"))
    events = [Webhook(SECRET).verify(*post) for post in receiver.posts["/hook"]]
    ended = [e["data"]["outcome"]["status"] for e in events if e["type"] == "review.outcome"]
    assert (sorted(ended), len(receiver.posts["/people"])) == (["succeeded", "unknown"], 2)
    assert {(e["data"]["facts"], e["data"]["totals"]) for e in events} == {(None, None)}


async def test_a_failure_is_repeated_listed_and_retried_by_an_admin(start, receiver):
    receiver.statuses["/hook"] = 307
    desk = await start(webhook(f"{receiver.url}/hook"), delivery_attempts=3)
    await desk.refund("one", 900)
    (failure,) = await eventually(lambda: failures_at(desk, status="failed"))
    assert (failure["node_exec_id"], failure["event"]) == ("one", "requested")
    assert (failure["attempts"], failure["last_error"]) == (3, "The receiver answered 307")
    assert await failures_at(desk, status="retrying") == []
    assert "/redirected" not in receiver.posts

    retry = f"/deliveries/{failure['id']}/retry"
    await desk.get("alice", "/deliveries", expect=403)
    await desk.call("alice", "POST", retry, expect=403)
    receiver.statuses["/hook"] = 200
    assert (await desk.call("root", "POST", retry))["status"] == "retrying"
    await until_failures(desk, 0)
    assert len(receiver.posts["/hook"]) == 4
    assert len({headers["webhook-id"] for _, headers in receiver.posts["/hook"]}) == 1
    for path in (retry, "/deliveries/x/retry", f"/deliveries/{2**64}/retry"):
        await desk.call("root", "POST", path, expect=404)


async def test_410_closes_an_address_on_every_replica_until_an_admin_retries(start, receiver):
    receiver.statuses["/gone"] = 410
    config = webhook(f"{receiver.url}/gone") + webhook(f"{receiver.url}/works")
    desk = await start(config)
    await desk.refund("one", 900)
    await eventually(lambda: failures_at(desk, status="failed"))
    await (await start(config)).refund("two", 900)
    await until_failures(desk, 2)
    await eventually(lambda: len(receiver.posts["/works"]) == 2)
    newer, older = await failures_at(desk, status="failed")
    assert "410" in newer["last_error"]
    assert older["attempts"] == len(receiver.posts["/gone"]) == 1

    receiver.statuses["/gone"] = 200
    await desk.call("root", "POST", f"/deliveries/{newer['id']}/retry")
    await desk.refund("three", 900)
    await eventually(lambda: len(receiver.posts["/gone"]) == 3)
    await until_failures(desk, 1)


async def test_retry_after_holds_back_the_delivery_and_its_address(start, receiver):
    receiver.statuses |= {"/429": 429, "/503": 503}
    receiver.headers["Retry-After"] = "7200"
    desk = await start("".join(webhook(f"{receiver.url}/{to}") for to in ("429", "503", "works")))
    await desk.refund("first", 900)
    await until_failures(desk, 2)
    for failure in await failures_at(desk):
        wait = datetime.fromisoformat(failure["next_attempt_at"]) - datetime.now(UTC)
        assert timedelta(minutes=115) < wait <= timedelta(hours=2), failure["last_error"]

    for count in (2, 3, 4):
        await desk.refund(str(count), 900)
        await eventually(lambda count=count: len(receiver.posts["/works"]) == count)
    assert len(receiver.posts["/429"]) == len(receiver.posts["/503"]) == 1


async def test_sending_goes_on_after_a_pause(start, receiver):
    receiver.statuses["/busy"] = 429
    desk = await start(webhook(f"{receiver.url}/busy"))
    await desk.refund("one", 900)
    await until_failures(desk, 1)
    receiver.statuses["/busy"] = 200
    await until_failures(desk, 0)


def test_retry_after_is_a_number_or_a_date_and_at_most_a_day():
    assert seconds_to_wait("120") == 120
    for far in ("9" * 5000, "Fri, 31 Dec 9999 23:59:59 GMT", "Fri Dec 31 23:59:59 9999"):
        assert seconds_to_wait(far) == 86400
    for nothing in ("", "0", "-5", "nan", "soon", "Sun, 06 Nov 1994 08:49:37 GMT"):
        assert seconds_to_wait(nothing) is None


async def test_dead_receivers_delay_no_other_and_two_replicas_send_once(start, receiver):
    receiver.statuses["/hangs"] = receiver.statuses["/chat-hangs"] = None
    chat = receiver.url.replace("http", "json")
    config = webhook(f"{receiver.url}/hangs") + webhook(f"{receiver.url}/works")
    config += policy(f"{chat}/chat-hangs?rto=1", f"{chat}/chat")
    desks = [await start(config, delivery_timeout="1h", webhook_concurrency=2) for _ in range(2)]
    await asyncio.gather(*(desks[n % 2].refund(str(n), 900) for n in range(12)))

    await eventually(lambda: min(len(receiver.posts[path]) for path in ("/works", "/chat")) >= 12)
    heard = [json.loads(body)["data"]["node_exec_id"] for body, _ in receiver.posts["/works"]]
    assert sorted(map(int, heard)) == list(range(12))
    assert 1 <= len(receiver.posts["/hangs"]) <= 2 * 2


async def test_what_a_stopped_replica_was_sending_is_sent_again(
    start, serve, receiver, monkeypatch
):
    monkeypatch.setattr(sender, "LEASE_MARGIN", 0)
    receiver.statuses["/hook"] = None
    config = webhook(f"{receiver.url}/hook")
    desk = await start(config, delivery_timeout="500ms", delivery_longest_retry="20ms")
    await desk.refund("one", 900)
    assert (await eventually(lambda: failures_at(desk)))[0]["last_error"] == "No answer in 0.5 s"
    posts = receiver.posts["/hook"]
    await eventually(lambda: len(posts) >= 2)
    await serve.stop(desk.url)
    posts.clear()
    receiver.statuses["/hook"] = 200
    await start(config)
    await eventually(lambda: posts)


async def test_addresses_are_never_stored_listed_or_logged(
    start, receiver, sql, monkeypatch, capfd, caplog
):
    closed = f"127.0.0.1:{free_port()}"
    monkeypatch.setenv("HOOK", f"http://user:s3cret@{closed}/s3cret")
    receiver.statuses["/s3cret"] = 500
    chat = f"{receiver.url.replace('http', 'json')}/s3cret"
    config = webhook("${HOOK}") + webhook(f"http://{closed}/s3cret") + policy(chat)
    desk = await start(config, delivery_attempts=1)
    await desk.refund("one", 900)
    await until_failures(desk, 3)
    first = await desk.get("root", "/deliveries", limit=2)
    failures = first["items"] + await failures_at(desk, cursor=first["next_cursor"])
    names = sorted(failure["destination"].partition("#")[0] for failure in failures)
    assert names == ["${HOOK}", f"http://{closed}", "json://"]
    assert "Connection refused" in json.dumps(failures)
    stored = [
        tuple(row)
        for table in ("outbox", "reviews", "audit_records")
        for row in await sql.fetch(f"SELECT * FROM {table}")
    ]
    logged = "".join(capfd.readouterr()) + caplog.text
    assert "delivery_failed" in logged
    assert "s3cret" not in f"{failures} {stored} {logged}"


async def test_rows_for_a_removed_address_are_given_up_and_later_dropped(start, serve, monkeypatch):
    monkeypatch.setattr(sender, "TIDY_SECONDS", 0.02)
    monkeypatch.setattr(sender, "UNKNOWN_ADDRESS_GRACE", timedelta(hours=-1))
    desk = await start(webhook(f"http://127.0.0.1:{free_port()}/"))
    await desk.refund("one", 900)
    await serve.stop(desk.url)

    desk = await start("")
    (failure,) = await eventually(lambda: failures_at(desk, status="failed"))
    assert "no longer in handrail.toml" in failure["last_error"]
    await desk.call("root", "POST", f"/deliveries/{failure['id']}/retry", expect=409)
    await start("", delivery_retention="1ms")
    await until_failures(desk, 0)


async def test_hostile_text_mentions_nobody_and_a_mail_scanner_decides_nothing(start, receiver):
    public_url = f"http://127.0.0.1:{free_port()}"
    mailbox = Mailbox()
    async with mailbox.listening() as mail_url:
        chat_url = f"{receiver.url.replace('http', 'json')}/chat"
        desk = await start(
            policy(mail_url, chat_url),
            at=public_url,
            public_url=public_url,
            notify_excerpt_length=500,
        )
        await desk.request("a/b", {HOSTILE: 1}, node_id="refund @all <!channel>")
        (mail,) = await eventually(lambda: mailbox.mails)

        assert mail["Subject"].startswith("Review needed: refund")
        text = "".join(part.get_content() for part in mail.walk() if not part.is_multipart())
        links = set(re.findall(r"https?://[^\s<\"]+", text))
        assert links == {f"{public_url}/reviews/a%2Fb"}
        for method, headers in (("HEAD", {}), ("GET", {}), ("GET", desk.headers("fay"))):
            await desk.http.request(method, *links, headers=headers, follow_redirects=True)
        trail = (await desk.get("root", "/audit"))["items"]
        assert [record["event"] for record in trail] == ["requested"]

        await desk.vote("fay", "a/b", approved=False, message=HOSTILE)
        await eventually(lambda: mailbox.mails[-1]["Subject"].startswith("Rejected: refund"))

    assert set(mailbox.recipients) == {"finance@example.org"}
    assert not any("Bcc" in mail for mail in mailbox.mails)
    await eventually(lambda: len(receiver.posts["/chat"]) == len(mailbox.mails))
    for body, _ in receiver.posts["/chat"]:
        said = json.loads(body)["title"] + json.loads(body)["message"]
        assert "everyone" in said
        assert not re.search(r"[@<>&\[\0\u202e]|://evil|www\.|\nBcc", said)


async def test_people_are_spared_what_never_waited_and_payloads_can_be_left_out(start, receiver):
    chat_url = f"{receiver.url.replace('http', 'json')}/chat"
    desk = await start(policy(chat_url, more="allow_grants = true"), notify_excerpt_length=0)
    await desk.refund("first", 900)
    await desk.vote("fay", "first", auto_approve_future=True)
    assert (await desk.refund("granted", 900))["resolution"] == "grant"
    await desk.refund("last", 900, graph_exec_id="another")
    await eventually(lambda: b"/last" in b"".join(body for body, _ in receiver.posts["/chat"]))
    assert not any(b"/granted" in body or b"amount" in body for body, _ in receiver.posts["/chat"])


def test_a_cut_text_says_so():
    assert inert("x" * 500, 500) == "x" * 500
    assert inert("x" * 502, 500) == "x" * 500 + "… (2 more characters)"


@pytest.mark.parametrize(
    ("config", "problem"),
    [
        (webhook("ftp://s3cret"), "webhook.0: url must start with http"),
        (webhook("http://[s3cret"), "webhook.0: url"),
        (webhook("http://127.0.0.1", "s3cret"), "webhook.0: secret must be the base64 of 16 bytes"),
        (webhook("${NOT_SET}"), "webhook.0: the environment variable NOT_SET is not set"),
        (webhook("http://127.0.0.1") * 2, "webhook.1: an earlier webhook has the same url"),
        (webhook("http://127.0.0.1") + 'token = "s3cret"', "webhook.0.token"),
        (policy("json://127.0.0.1", "nonsense://s3cret"), "policy.0.notify.1: is not a URL"),
    ],
)
def test_a_wrong_address_stops_start_up_by_key_and_unquoted(config, problem, tmp_path, caplog):
    (tmp_path / "handrail.toml").write_text(config)
    with pytest.raises(ConfigurationError, match=problem) as caught:
        Destinations.read(ConfigFile.read(None))
    assert "s3cret" not in str(caught.value) + caplog.text


def test_a_secret_needs_16_bytes():
    WebhookClient("http://127.0.0.1", base64.b64encode(bytes(16)).decode().rstrip("="))
    with pytest.raises(ValueError, match="16 bytes or more"):
        WebhookClient("http://127.0.0.1", base64.b64encode(bytes(15)).decode())


async def test_a_review_keeps_its_messages_when_its_policy_goes(start, monkeypatch, sql):
    monkeypatch.setattr(sender, "TIDY_SECONDS", 0.02)
    monkeypatch.setattr(sender, "UNKNOWN_ADDRESS_GRACE", timedelta())
    mailbox = Mailbox()
    async with mailbox.listening() as url:
        desk = await start(policy(url))
        for name in ("renamed", "older", "denied", "removed"):
            await desk.refund(name, 900, repeat_of="first")
        await eventually(lambda: len(mailbox.mails) == 4)
        await sql.execute("UPDATE reviews SET messengers = NULL WHERE node_exec_id = 'older'")
        assert "An equal call has just run" in mailbox.mails[0].get_body().get_content()

        renamed = policy(url).replace('"refunds"', '"payouts"')
        await desk.reload(renamed)
        await desk.vote("fay", "renamed")
        await desk.vote("fay", "older")
        never = '[[policy]]\nname = "no"\nnodes = ["refund"]\naction = "deny"\n'
        await desk.reload(never + renamed)
        await desk.vote("fay", "denied", expect=400)
        await eventually(lambda: len(mailbox.mails) == 7)
        subjects = [mail["Subject"] for mail in mailbox.mails[4:]]
        assert subjects == ["Approved: refund"] * 2 + ["Rejected: refund"]

    await desk.reload("")
    await desk.vote("fay", "removed")

    async def is_listed():
        return "removed" in {each["node_exec_id"] for each in await failures_at(desk)}

    await eventually(is_listed)
