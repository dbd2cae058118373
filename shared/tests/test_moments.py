from datetime import UTC, datetime, timedelta, timezone

import pytest

from handrail_service.web.moments import read_moment
from handrail_service.zones import read_zone

MORNING = datetime(2026, 3, 1, 9, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    "text",
    [
        *("2026-03-01T09:30:00Z", "2026-03-01t09:30z", " 2026-03-01  9:30 ", "2026/3/1 09:30 UTC"),
        *("2026-03-01T11:30:00+02:00", "2026-03-01T11:30:00 02:00", "2026-03-01 04:30:00.000-05"),
        *("1 March 2026 09:30", "Mar 1, 2026, 9:30 GMT", "2026-03-01 11:30 +0200"),
        *("Sunday, 1st of March 2026 at 9:30 AM", "01-MAR-2026 9:30\u202fam", "20260301 09:30"),
    ],
)
def test_a_time_reads_the_same_however_it_is_typed(text):
    assert read_moment(text) == read_moment(text, is_end=True) == MORNING


def test_a_day_is_whole_and_in_the_zone_of_whoever_typed_it():
    zone = timezone(timedelta(hours=2))

    assert read_moment("2026-03-01", zone=zone) == datetime(2026, 2, 28, 22, tzinfo=UTC)
    assert read_moment("2026-03-01", is_end=True) == datetime(2026, 3, 2, tzinfo=UTC)
    assert read_moment("Yesterday") < read_moment("today") <= datetime.now(UTC)


@pytest.mark.parametrize("text", ["90m", "1h30m", "1.5h ago"])
def test_a_duration_is_that_long_ago(text):
    earliest = datetime.now(UTC) - timedelta(minutes=90)

    assert earliest <= read_moment(text) <= datetime.now(UTC) - timedelta(minutes=90)


def test_a_moment_ahead_is_never_minutes_where_a_month_may_be_meant():
    soonest = datetime.now(UTC) + timedelta(days=14)

    assert soonest <= read_moment("In 2 weeks", ahead=True) < soonest + timedelta(hours=1)
    assert read_moment("tomorrow", ahead=True) > datetime.now(UTC)
    for text, cause in [("1m", "ambiguous"), ("2d ago", "a duration from now")]:
        with pytest.raises(ValueError, match=cause):
            read_moment(text, ahead=True)


@pytest.mark.parametrize(
    "text",
    [
        *("01/02/2026", "1.2.26", "26-03-01", "2026", "1772357400", "", "soon", "2026-02-30"),
        *("2026-03-01 19:30 PM", "2026-03-01 09:30 EST", "9" * 400 + "d", "0001-01-01 00:00+05"),
    ],
)
def test_what_is_ambiguous_or_no_time_is_refused_with_an_example(text):
    with pytest.raises(ValueError, match="such as 2026-03-01"):
        read_moment(text)


@pytest.mark.parametrize(
    ("texts", "first", "after"),
    [
        (
            ["30/09/2026", "9/30/2026", "30.9.2026", "Sept. 30, 2026", "2026-Sep-30"],
            (9, 30),
            (10, 1),
        ),
        (["03/03/2026", "3 march 2026", "03MAR2026", "2026\u201303\u201303"], (3, 3), (3, 4)),
        (["2026-02", "February 2026", "02/2026", "2026 feb"], (2, 1), (3, 1)),
        (["2026-Q3", "q3 2026", "Q3/2026", "2026Q3"], (7, 1), (10, 1)),
    ],
)
def test_a_day_month_or_quarter_is_whole_however_it_is_typed(texts, first, after):
    for text in texts:
        assert read_moment(text) == datetime(2026, *first, tzinfo=UTC), text
        assert read_moment(text, is_end=True) == datetime(2026, *after, tzinfo=UTC), text
    assert read_moment("2026-Q4", is_end=True) == datetime(2027, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize(("name", "months"), [("month", 1), ("quarter", 3), ("year", 12)])
def test_this_and_last_period_follow_the_calendar(name, months):
    earliest = datetime.now(UTC)
    last, this = read_moment(f"Last {name}"), read_moment(f"this-{name}")

    assert read_moment(f"last {name}", is_end=True) == this <= datetime.now(UTC)
    assert earliest < read_moment(f"this {name}", is_end=True)
    assert 12 * (this.year - last.year) + this.month - last.month == months
    assert (this.day, (this.month - 1) % months) == (1, 0)


def test_an_hour_needs_no_minutes():
    assert read_moment("1 March 2026 9pm") == read_moment("2026-03-01 21:00")


def test_a_few_m_are_not_taken_for_minutes():
    with pytest.raises(ValueError, match="could be months, or minutes as in 3min"):
        read_moment("3M")
    assert datetime.now(UTC) - timedelta(minutes=3) <= read_moment("3min")


def test_both_readings_of_an_ambiguous_date_are_named():
    with pytest.raises(ValueError, match=r"'01/02/2026' is ambiguous: .* 2026-01-02 or 2026-02-01"):
        read_moment("01/02/2026")


def test_a_zone_is_known_in_any_case_or_refused_by_name():
    assert str(read_zone(" america/new york")) == "America/New_York"
    for name in ("Paris", "../etc/passwd", "+02:00", ""):
        with pytest.raises(ValueError, match="is not a time zone"):
            read_zone(name)
