"""Reading whatever properties a publisher gave its message.

pamqp drops the connection at one that it cannot decode, such as a timestamp in microseconds. A
stream would offer that message again at every attempt, to every replica, until it expired.
"""

from datetime import datetime

from pamqp import decode


def tolerate_odd_properties() -> None:
    """pamqp has no setting for this, so it holds for the whole process."""
    decode.METHODS["timestamp"] = decode.TABLE_MAPPING[b"T"] = _timestamp
    decode.METHODS["shortstr"] = _short_string


def _timestamp(data: bytes) -> tuple[int, datetime | None]:
    try:
        return decode.timestamp(data)
    except (ValueError, OverflowError, OSError):
        return 8, None


def _short_string(data: bytes) -> tuple[int, str]:
    try:
        return decode.short_str(data)
    except UnicodeDecodeError as error:
        return 1 + len(error.object), error.object.decode(errors="replace")
