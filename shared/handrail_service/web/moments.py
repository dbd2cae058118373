"""The `since` and `until` of a search, as people type them.

dateutil guesses where this refuses: it takes `01/02/2026` for January, passes over a zone that it
does not know, and reads `GMT+2` as two hours west. It also has no quarters and no `last month`.
"""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from itertools import product

from handrail_service.configuration.settings import parse_duration

_DAYS_AGO = {"tomorrow": -1, "today": 0, "yesterday": 1}
_DAY_FORMS = ("%Y %m %d", "%d %m %Y", "%m %d %Y")
_MONTH_FORMS = ("%Y %m", "%m %Y")
_OTHER_SPELLINGS = {"sept": "sep", "febuary": "feb"}
_QUARTER = re.compile(r"q(?P<quarter>[1-4]) (?P<year>\d{4})|(?P<first>\d{4}) ?q(?P<then>[1-4])")
_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
_THIS_OR_LAST = re.compile(rf"(this|last) ({'|'.join(_MONTHS_IN)})")
_MINUTES_OR_MONTHS = re.compile(r"([1-9]|1[0-2]) ?m")
_DAY_AND_TIME = re.compile(
    r"(.+?)(?:t| at | )(\d\d?)(:\d\d[\d:.]*|(?= ?[ap]m)) ?([ap]m)?"
    r" ?(z|utc|gmt|[+-]?\d\d(?::?\d\d)?)?"
)
_NOT_PART_OF_A_DAY = re.compile(
    r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b| of\b"
)


class _Ambiguous(Exception):
    pass


def read_moment(
    text: str, *, is_end: bool = False, zone: tzinfo | None = UTC, ahead: bool = False
) -> datetime:
    """A time, a duration ago, or the start of a day, month or quarter; if `is_end`, its end.

    What names no zone is in `zone`, where None is this machine's. With `ahead`, a duration
    lies in the future.
    """
    words = " ".join(unicodedata.normalize("NFKC", text).lower().replace(", ", " ").split())
    try:
        moment = _read(words, is_end, ahead, datetime.now(zone))
        return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC)
    except _Ambiguous as readings:
        raise ValueError(
            f"{text[:100]!r} is ambiguous: it could be {readings}. Write a date with the year "
            "first, such as 2026-03-01"
        ) from None
    except (ValueError, OverflowError):
        raise ValueError(
            f"{text[:100]!r} is not a date such as 2026-03-01, a month or quarter such as 2026-03 "
            "or 2026-Q1, a time such as 2026-03-01T09:30Z, or a duration "
            f"{'from now' if ahead else 'ago'} such as 24h or 7d"
        ) from None


def _read(words: str, is_end: bool, ahead: bool, now: datetime) -> datetime:
    if words == "now":
        return now
    if parts := _DAY_AND_TIME.fullmatch(words):
        day, hour, rest, half, offset = parts.groups("")
        if half:
            if not 1 <= int(hour) <= 12:
                raise ValueError(hour)
            hour = str(int(hour) % 12 + 12 * (half == "pm"))
        # In a query string, the `+` of an offset arrives as a space.
        offset = "Z" if offset.isalpha() else f"+{offset}" if offset[:1].isdigit() else offset
        return datetime.combine(_day(day, now), time.fromisoformat(f"{hour:0>2}{rest}{offset}"))
    words = words.removeprefix("in ") if ahead else words.removesuffix(" ago")
    if found := _MINUTES_OR_MONTHS.fullmatch(words):
        raise _Ambiguous(f"months, or minutes as in {found[1]}min")
    # A bare number might be seconds, a year or a Unix time.
    if words[-1:].isalpha() and words[:1].isdigit():
        with suppress(ValueError):
            duration = timedelta(seconds=parse_duration(words))
            return datetime.now(UTC) + (duration if ahead else -duration)
    if span := _months(_plain(words), now):
        first, months = span
        return datetime.combine(_months_after(first, months * is_end), time())
    return datetime.combine(_day(words, now) + timedelta(days=is_end), time())


def _months_after(day: date, months: int) -> date:
    """The first of that month."""
    years, month = divmod(day.month - 1 + months, 12)
    return date(day.year + years, month + 1, 1)


def _months(words: str, today: date) -> tuple[date, int] | None:
    """The first day of a month, a quarter or a year, and how many months it has."""
    if found := _THIS_OR_LAST.fullmatch(words):
        months = _MONTHS_IN[found[2]]
        ago = (today.month - 1) % months + months * (found[1] == "last")
        return _months_after(today, -ago), months
    if found := _QUARTER.fullmatch(words):
        year, quarter = found["year"] or found["first"], found["quarter"] or found["then"]
        return date(int(year), 3 * int(quarter) - 2, 1), 3
    return next(((first, 1) for first in _readings(words, _MONTH_FORMS)), None)


def _day(words: str, now: datetime) -> date:
    if words in _DAYS_AGO:
        return now.date() - timedelta(days=_DAYS_AGO[words])
    if re.fullmatch(r"\d{8}", words):
        return date.fromisoformat(words)
    days = sorted({*_readings(_plain(words), _DAY_FORMS)})
    if len(days) > 1:
        raise _Ambiguous(" or ".join(map(str, days)))
    if re.fullmatch(r"\d\d? \w+ \d\d", _plain(words)):
        raise _Ambiguous("several days, as no part is a year of four digits")
    if not days:
        raise ValueError(words)
    return days[0]


def _plain(words: str) -> str:
    """`sunday 1st of march, 2026` as `1 march 2026`."""
    parts = re.findall(r"q\d|\d+|[^\W\d_]+", _NOT_PART_OF_A_DAY.sub("", words))
    return " ".join(_OTHER_SPELLINGS.get(part, part) for part in parts)


def _readings(words: str, forms: tuple[str, ...]) -> Iterator[date]:
    """The dates that fit one of `forms`, with the month as a number, a short name or a name."""
    for form, month in product(forms, ("%m", "%b", "%B")):
        with suppress(ValueError):
            yield datetime.strptime(words, form.replace("%m", month)).replace(tzinfo=UTC).date()
