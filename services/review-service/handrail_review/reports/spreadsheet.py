"""Reviews as CSV that a spreadsheet opens without changing or running anything."""

import csv
import io
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Any, Literal

# Excel spills a cell of over 32,767 characters into the next rows.
LONGEST_CELL = 32_000
CUT = " [cut short]"
BROKEN_OFF = "INCOMPLETE: this export broke off here. Download it again."
HEADINGS = (
    *("node_exec_id", "status", "resolution", "kind", "agent", "node_id", "instructions"),
    *("user_id", "policy", "approved_by", "rejected_by", "voter_names", "review_message"),
    *("created_at", "reviewed_at", "time_zone", "wait_seconds", "was_edited", "outcome"),
    *("erased", "graph_id", "graph_exec_id", "payload", "original_payload", "context"),
    *("facts", "totals"),
)

Separator = Literal["comma", "semicolon"]

_FORMULA = r"[-=+@\uff1d\uff0b\uff0d\uff20]"
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_NOT_READ_AS_TEXT = re.compile(
    rf"""
    ['\t\r\n] | \s* (?: {_FORMULA} | \# )            # a formula, an error, or our own mark
    | \s* (?: true | false ) \s* \Z
    | (?! [1-9][0-9]{{0,10}} \Z )                       # a short whole number comes to no harm
      (?= \D{{0,12}} \d ) (?: [\W\dezt] | [ap]m | {_MONTH} )++ \Z    # a number, a date or a time
    """,
    re.VERBOSE | re.IGNORECASE,
)
# Opened with the other separator, a file's quotes no longer enclose its cells. A cell then begins
# after each such separator and each line break in a text.
_INNER_FORMULA = {
    separator: re.compile(rf"""(?<=[{other}\t\r\n])(?='|(?:"|[^\S\t\r\n])*+{_FORMULA})""")
    for separator, other in (("comma", ";"), ("semicolon", ","))
}
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def as_text(text: str | None, separator: Separator = "comma") -> str:
    """The cell for users' text. An apostrophe goes before what would not stay text."""
    if not text:
        return ""
    if not text.isprintable():
        text = _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text[: LONGEST_CELL + 1])
    text = _INNER_FORMULA[separator].sub("'", text[: LONGEST_CELL + 1])
    if len(text) > LONGEST_CELL // 2 and len(units := text.encode("utf-16-le")) > 2 * LONGEST_CELL:
        text = units[: 2 * LONGEST_CELL].decode("utf-16-le", "ignore") + CUT
    return f"'{text}" if _NOT_READ_AS_TEXT.match(text) else text


@dataclass(frozen=True)
class Sheet:
    zone: tzinfo
    separator: Separator

    def head(self) -> bytes:
        # Without the byte order mark, Excel reads UTF-8 as the local code page.
        return self._encode([HEADINGS], "utf-8-sig")

    def lines(self, reviews: Iterable[Mapping[str, Any]]) -> bytes:
        return self._encode(map(self._cells, reviews))

    def broken_off(self) -> bytes:
        return self._encode([[BROKEN_OFF]])

    def _cells(self, review: Mapping[str, Any]) -> list[object]:
        voters, began, ended = review["voters"] or (), review["created_at"], review["reviewed_at"]
        texts = {
            **review,
            "approved_by": ", ".join(user for user, _, approved in voters if approved),
            "rejected_by": ", ".join(user for user, _, approved in voters if not approved),
            "voter_names": ", ".join(name or user for user, name, _ in voters),
        }
        values = {
            "created_at": self._time(began),
            "reviewed_at": ended and self._time(ended),
            "time_zone": self.zone,
            "wait_seconds": ended and round((ended - began).total_seconds()),
            "was_edited": "true" if review["was_edited"] else "false",
            "erased": "true" if review["erased"] else "false",
        }
        return [
            values[name] if name in values else as_text(texts[name], self.separator)
            for name in HEADINGS
        ]

    def _time(self, moment: datetime) -> str:
        # With an offset, a spreadsheet would take it for text.
        return moment.astimezone(self.zone).replace(tzinfo=None).isoformat(" ", "seconds")

    def _encode(self, rows: Iterable[Iterable[object]], encoding: str = "utf-8") -> bytes:
        text = io.StringIO()
        delimiter = "," if self.separator == "comma" else ";"
        # LibreOffice splits at commas, semicolons and tabs alike, except within quotes.
        csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_ALL).writerows(rows)
        return text.getvalue().encode(encoding)
