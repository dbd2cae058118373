"""Showing JSON in Slack as exactly what it is."""

import json
import re
from typing import Any, NamedTuple

SECTION_LENGTH = 3000
# No line of Handrail's own starts so, and JSON cannot start a line of its own.
MARGIN = "│ "
# What Slack could read as a mention, a link or an entity, and characters that Python calls
# printable but that show nothing.
_MISLEADING = re.compile(
    r"<|&(?=#?\w+;)|[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    r"\U000e0100-\U000e01ef]"
)
_INDENT = re.compile(r"^ +")
# Slack may drop ordinary spaces at the start of a line.
_FIGURE_SPACE = "\u2007"
_LINE_LENGTH = SECTION_LENGTH // 3


class Listing(NamedTuple):
    sections: list[str]
    is_whole: bool


def listing_of(value: Any, most: int) -> Listing:
    """The texts of sections that hold about `most` characters at most. Escapes are JSON's."""
    text = ""
    for piece in json.JSONEncoder(ensure_ascii=False, indent=2).iterencode(value):
        if len(text := text + piece) > most:
            break
    lines = [_visible(line) for line in text[: most + 1].split("\n")]
    parts = [
        MARGIN + line[start : start + _LINE_LENGTH]
        for line in lines
        for start in range(0, len(line), _LINE_LENGTH)
    ]
    sections, used = [parts[0]], _length(parts[0])
    for part in parts[1:]:
        if (used := used + _length(part)) > most:
            return Listing(sections, False)
        if _length(sections[-1]) + _length(part) < SECTION_LENGTH:
            sections[-1] += f"\n{part}"
        else:
            sections.append(part)
    return Listing(sections, len(text) <= most)


def _visible(line: str) -> str:
    spelt = "".join(char if char.isprintable() else _escaped(char) for char in line)
    spelt = _MISLEADING.sub(lambda found: _escaped(found[0]), spelt)
    return _INDENT.sub(lambda found: _FIGURE_SPACE * len(found[0]), spelt)


def _escaped(char: str) -> str:
    return f"\\u{ord(char):04x}" if char.isascii() else json.dumps(char)[1:-1]


def _length(text: str) -> int:
    """Slack does not say what it counts as a character, so take the larger count."""
    return len(text.encode("utf-16-le")) // 2
