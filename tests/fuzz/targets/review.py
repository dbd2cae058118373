"""What people type for the review service, and what it writes for them."""

import json
import struct
from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import available_timezones

from handrail_review.messages.mail_server import MailServer
from handrail_review.people.introduction import is_address
from handrail_review.policies.spans import Calendar
from handrail_review.slack.codes import codes_in
from handrail_review.slack.literal import excerpt_of
from handrail_service.mentions.phrase import Phrase
from handrail_service.zones import read_zone

_SECONDS_IN_FORTY_YEARS = 40 * 365 * 86400


def mentions(data):
    """The quick test misses no row, however its JSON is written, and a text mentions itself."""
    words, _, stored = data.decode(errors="replace").partition("|")
    if not words.split():
        return
    phrase = Phrase(words)
    assert phrase.is_in(words) or not any(map(str.isalnum, words))
    if phrase.is_in({"note": stored}):
        for ensure_ascii in (False, True):
            assert phrase.is_in_text(json.dumps({"note": stored}, ensure_ascii=ensure_ascii))


def mail_servers(data):
    """A refusal is one of our own sentences, which quote no password."""
    try:
        server = MailServer.at(data.decode(errors="replace"), "inbox.example")
    except ValueError as error:
        assert str(error).startswith(("must look like", "takes only", "needs "))
    else:
        assert is_address(server.sender)
        assert 0 < server.port < 2**16


def slack_codes(data):
    for code in codes_in(data.decode(errors="replace")):
        assert code in codes_in(code)


def slack_listings(data):
    """What is called whole reads back as the payload."""
    text = data.decode(errors="replace")
    shown, is_whole = excerpt_of(payload := {text: [text]}, 6000)
    assert len(shown) <= 6000
    assert "<" not in shown
    if is_whole:
        assert json.loads(shown) == payload


def periods(data):
    """In any zone, each moment lies in its period, and the next begins where that ends."""
    zone, seconds = struct.unpack("!HI", data[:6].ljust(6, b"\0"))
    zone = read_zone(_zones()[zone % len(_zones())].upper())
    now = datetime(2020, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds % _SECONDS_IN_FORTY_YEARS)
    for period in ("day", "week", "month"):
        span = Calendar(period, zone)
        start, end = span.start(now), span.end(now)
        assert start <= now < end <= start + span.reach
        assert span.start(end) == end
        assert span.start(end - timedelta(seconds=1)) == start


@cache
def _zones():
    # Each machine has its own `localtime`, so Handrail refuses it.
    return sorted(available_timezones() - {"localtime"})


SEEDS = {
    mentions: ['Zoë  O\u2019Neil|{"to": "zo\\u00eb o\'neil"}'.encode(), b"cust-7|cust-77 CUST-7"],
    mail_servers: [b"smtp://a%40b.org:p@relay:587?from=Desk <a@c.org>&starttls=yes"],
    slack_codes: [b"link `abcde-23456`"],
    slack_listings: ["<!here> &lt;\n\u202e é😀".encode()],
    periods: [b"\0\x90\x0b\x00\0\0"],
}
