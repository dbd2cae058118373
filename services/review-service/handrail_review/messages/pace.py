"""How many messages a person gets before the rest become one summary."""

from dataclasses import dataclass
from datetime import datetime, timedelta

WINDOW = timedelta(minutes=5)
MOST_IN_A_WINDOW = 10
# Lets a burst end, so that one summary covers it.
SUMMARY_DELAY = timedelta(seconds=15)


@dataclass
class Pace:
    user_id: str
    since: datetime
    sent: int = 0
    summary_at: datetime | None = None
    """When their latest summary was due, or will be."""

    def take(self, count: int, now: datetime) -> datetime | None:
        """None if all `count` messages may be sent, or else the time to send a summary instead."""
        if now - self.since >= WINDOW:
            self.since, self.sent = now, 0
        self.sent += count
        if self.sent <= MOST_IN_A_WINDOW:
            return None
        if self.summary_at is None:
            self.summary_at = now + SUMMARY_DELAY
        elif self.summary_at <= now:
            self.summary_at = max(now + SUMMARY_DELAY, self.summary_at + WINDOW)
        return self.summary_at
