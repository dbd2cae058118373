"""Time zones, as people type them."""

from datetime import tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones


def read_zone(name: str) -> tzinfo:
    if known := _zones().get(name.strip().lower().replace(" ", "_")):
        return ZoneInfo(known)
    raise ValueError(f"{name[:100]!r} is not a time zone such as Europe/Paris or UTC")


@cache
def _zones() -> dict[str, str]:
    # Debian lists the host's own zone too, on which replicas might differ.
    return {name.lower(): name for name in available_timezones() - {"localtime"}}
