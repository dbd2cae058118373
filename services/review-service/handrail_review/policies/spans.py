"""How far back a total counts: a window that slides, or a period of the calendar."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from handrail_service.configuration.tables.policies import Period

_DAYS_AT_MOST: dict[Period, int] = {"day": 1, "week": 7, "month": 31}
# More than any zone puts its clocks back.
_DAYLIGHT_SAVING = timedelta(hours=3)
LONGEST_REACH = timedelta(days=31) + _DAYLIGHT_SAVING


@dataclass(frozen=True, slots=True)
class Window:
    reach: timedelta

    def start(self, now: datetime) -> datetime:
        """What was approved before this no longer counts."""
        return now - self.reach

    def end(self, approved_at: datetime) -> datetime:
        """When what was approved at that moment stops counting."""
        return approved_at + self.reach


@dataclass(frozen=True, slots=True)
class Calendar:
    period: Period
    zone: tzinfo

    @property
    def reach(self) -> timedelta:
        """The longest that anything counts."""
        return timedelta(days=_DAYS_AT_MOST[self.period]) + _DAYLIGHT_SAVING

    def start(self, now: datetime) -> datetime:
        return self._midnight(self._first_day(now.astimezone(self.zone).date()))

    def end(self, approved_at: datetime) -> datetime:
        first = self._first_day(approved_at.astimezone(self.zone).date())
        return self._midnight(self._first_day(first + timedelta(days=_DAYS_AT_MOST[self.period])))

    def _first_day(self, day: date) -> date:
        days_past = {"day": 0, "week": day.weekday(), "month": day.day - 1}
        return day - timedelta(days=days_past[self.period])

    def _midnight(self, day: date) -> datetime:
        """Where clocks skip midnight or repeat it, this is still the day's first moment."""
        return datetime.combine(day, time(), self.zone).astimezone(UTC)


Span = Window | Calendar
