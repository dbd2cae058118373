"""Values in words, as several commands print them."""

import json
from datetime import UTC, datetime
from typing import Any

from handrail.models import Key, Stop
from handrail.models.agents import STOP_FIELDS

_EXCERPT = 60
_UNITS = {"d": 86400, "h": 3600, "m": 60}


def local_time(moment: datetime | None) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M %Z}" if moment else "never"


def as_duration(seconds: float) -> str:
    whole = (f"{seconds / n:g}{unit}" for unit, n in _UNITS.items() if seconds % n == 0)
    return next(whole, f"{seconds:g}s")


def excerpt(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _EXCERPT else f"{text[:_EXCERPT]}…"


def counted(number: int, one: str, several: str) -> str:
    return f"{number:,} {one if number == 1 else several}"


def state_of(key: Key) -> str:
    if key.revoked_at:
        return "revoked"
    return "expired" if key.expires_at and key.expires_at <= datetime.now(UTC) else "active"


def covered_by(stop: Stop) -> str:
    labels = zip(("agent", "node", "user", "run"), STOP_FIELDS, strict=True)
    parts = [f"{label} {value}" for label, field in labels if (value := getattr(stop, field))]
    return ", ".join(parts) or "everything"
