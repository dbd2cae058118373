"""Limits, calendar periods, marks and examples, as a file declares them."""

from datetime import datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from handrail.errors import ConfigurationError
from handrail_review.policies.condition import Condition, Subject
from handrail_review.policies.spans import Calendar
from review_bench import policies_in
from review_desk import BUDGET

FILE = """
[[total]]
name = "refunded"
nodes = ["refund"]
sum = "data.amount"
limit = 2000.10
period = "day"
tz = "europe/berlin"

[[mark]]
name = "read_outside"
nodes = ["fetch_*"]

[[policy]]
name = "finance"
nodes = ["refund"]
when = "over.refunded || marks.read_outside"
stages = [{reviewers = ["group:leads"]}, {reviewers = ["group:finance"], quorum = 2}]

[[policy]]
name = "others"
nodes = ["refund"]
action = "allow"

[[example]]
node = "refund"
data = {amount = 5}
marks = ["read_outside"]
action = "review"
reviewers = ["group:leads", "group:finance"]
quorum = 3
"""


@pytest.mark.parametrize(
    ("total", "marks", "action"),
    [
        ("2000.10", (), "allow"),
        ("2000.100000000000000001", (), "review"),
        (None, (), "review"),
        ("1", ("read_outside",), "review"),
        ("1", ("another",), "allow"),
    ],
)
def test_a_total_is_over_only_above_its_limit_or_while_unknown(total, marks, action):
    totals = {"refunded": total and Decimal(total)}
    subject = Subject({}, "kim", "shop", "refund", totals=totals, marks=frozenset(marks))
    assert policies_in(FILE).judge(subject).action == action


@pytest.mark.parametrize(
    ("right", "wrong", "complaint"),
    [
        ("over.refunded", "totals.refunded > 5", "no policy's condition reads over.refunded"),
        ("limit = 2000.10", "", "over.refunded needs a limit"),
        ("over.refunded", "over.refund", "did you mean refunded"),
        ("marks.read_outside", "marks.read_outsde", "did you mean read_outside"),
        ("marks.read_outside", "has(marks.read_outside)", "only as marks.NAME"),
        ("marks.read_outside", "'read_outside' in marks", "only as marks.NAME"),
        ("marks.read_outside", "marks[data.name]", "only as marks.NAME"),
        ("over.refunded", "over.refunded || over.exists(t, true)", "only as over.NAME"),
        ('sum = "data.amount"', 'sum = "marks.read_outside ? 1 : 0"', "cannot read totals or"),
        ("limit = 2000.10", 'limit = "2,000"', "total.0.limit: .*must be a number"),
        ("europe/berlin", "localtime", "not a time zone"),
        ("limit = 2000.10", "limit = -1", "total.0.limit"),
        ('period = "day"', 'period = "daily"', "total.0.period"),
        ('period = "day"', 'period = "day"\nwindow = "24h"', "either a window"),
        ('period = "day"', 'window = "24h"', "tz has no effect"),
        ("europe/berlin", "Berlin", "not a time zone"),
        ('name = "read_outside"', 'name = "read-outside"', "letters, digits and _"),
        ('marks = ["read_outside"]', 'marks = ["outside"]', "example.0.marks"),
        ('marks = ["read_outside"]', "marks = {read_outside = false}", "example.0.action"),
        ('"group:leads", "group:finance"]', '"group:leads"]', "example.0.reviewers"),
        ("quorum = 3", "quorum = 2", "example.0.quorum"),
        ('marks = ["read_outside"]\naction = "review"', "", "nobody is asked"),
    ],
)
def test_a_file_that_cannot_mean_what_it_says_does_not_load(right, wrong, complaint):
    assert right in FILE
    with pytest.raises(ConfigurationError, match=complaint):
        policies_in(FILE.replace(right, wrong))


def test_a_new_limit_outdates_reviews_and_ends_no_standing_approval():
    before, after = policies_in(FILE), policies_in(FILE.replace("2000.10", "500"))
    assert not before.rankings & after.rankings
    assert before.all[0].terms.fingerprint == after.all[0].terms.fingerprint
    assert policies_in(FILE.replace('"day"', '"day"\nunit = "EUR"')).rankings == before.rankings


def test_a_file_with_none_of_these_ranks_as_stored_reviews_have_it():
    stored = "dbd2040f07caa1b954f92b1c608df0fbb16fdf00da015b448ba5992b7f31db57"
    assert stored in policies_in(BUDGET).rankings


@pytest.mark.parametrize(
    ("period", "zone", "now", "start", "end"),
    [
        ("day", "UTC", "2030-05-01T00:00Z", "2030-05-01T00:00Z", "2030-05-02T00:00Z"),
        ("day", "Europe/Berlin", "2024-12-31T23:30Z", "2024-12-31T23:00Z", "2025-01-01T23:00Z"),
        # Days of 23 and of 25 hours.
        ("day", "Europe/Berlin", "2024-03-31T21:59Z", "2024-03-30T23:00Z", "2024-03-31T22:00Z"),
        ("day", "Europe/Berlin", "2024-10-27T22:59Z", "2024-10-26T22:00Z", "2024-10-27T23:00Z"),
        # Havana skips midnight in March, and has two in November.
        ("day", "America/Havana", "2024-03-10T05:00Z", "2024-03-10T05:00Z", "2024-03-11T04:00Z"),
        ("day", "America/Havana", "2024-11-03T05:30Z", "2024-11-03T04:00Z", "2024-11-04T05:00Z"),
        ("week", "Europe/Berlin", "2024-03-31T21:59Z", "2024-03-24T23:00Z", "2024-03-31T22:00Z"),
        ("month", "UTC", "2024-02-29T23:59Z", "2024-02-01T00:00Z", "2024-03-01T00:00Z"),
        ("month", "Asia/Kolkata", "2024-12-31T18:30Z", "2024-12-31T18:30Z", "2025-01-31T18:30Z"),
        ("month", "Europe/Berlin", "2024-10-31T22:59Z", "2024-09-30T22:00Z", "2024-10-31T23:00Z"),
    ],
)
def test_a_period_runs_from_one_local_midnight_to_another(period, zone, now, start, end):
    span, (now, start, end) = Calendar(period, ZoneInfo(zone)), map(at, (now, start, end))
    assert (span.start(now), span.end(now)) == (start, end)
    assert (span.start(start), span.start(end)) == (start, end)
    assert span.start(end - datetime.resolution) == start
    assert end - start <= span.reach


def at(text):
    return datetime.fromisoformat(text)


def test_text_can_be_trimmed_and_put_in_lower_case():
    subject = Subject({"to": "\u00a0 Kim@\u212aÉ.ORG\n\u2003", "odd": "\x1f\u200b"}, "", "", "")
    assert Condition("data.to.trim().lowerAscii() == 'kim@\u212aÉ.org'").holds(subject)
    assert Condition("size(data.odd.trim()) == 2").holds(subject)
