"""The codes by which people link their Slack accounts."""

import hashlib
import re
import secrets

# No two of these look alike. Ten of them hold about 49 bits.
_ALPHABET = "23456789ABCDEFGHJKMNPQRSTUVWXYZ"
_HALF = f"([{_ALPHABET}]{{5}})"
# It may come among other words, in any case, in backticks, and with any dash or none.
_CODE = re.compile(rf"(?<![A-Z0-9])(?={_HALF}[^A-Z0-9]{{0,3}}{_HALF}(?![A-Z0-9]))")
_READ_LENGTH = 300


def new_code() -> str:
    return "-".join("".join(secrets.choice(_ALPHABET) for _ in range(5)) for _ in range(2))


def codes_in(text: str) -> list[str]:
    return ["-".join(halves) for halves in _CODE.findall(text[:_READ_LENGTH].upper())]


def hash_of(code: str, used_by: str = "") -> bytes:
    """A used code is kept with its user, who alone may send it again: Slack repeats events."""
    return hashlib.sha256(f"{code} {used_by}".encode()).digest()
