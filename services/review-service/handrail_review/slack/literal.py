"""Showing JSON in Slack as exactly what it is."""

import json
import re
from typing import Any, NamedTuple

from handrail_service.printable import escaped, printable

# What Slack could read as a mention, a link or an entity, and characters that Python calls
# printable but that show nothing.
_MISLEADING = re.compile(
    r"<|&(?=#?\w+;)|[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    r"\U000e0100-\U000e01ef]"
)


class Excerpt(NamedTuple):
    text: str
    is_whole: bool


def excerpt_of(value: Any, most: int) -> Excerpt:
    """Its first `most` characters. Escapes are JSON's."""
    text = ""
    for piece in json.JSONEncoder(ensure_ascii=False, indent=2).iterencode(value):
        if len(text := text + piece) > most:
            break
    text = "\n".join(map(_visible, text[: most + 1].split("\n")))
    # Slack does not say what it counts as a character, so take the larger count.
    shown = text.encode("utf-16-le")[: 2 * most].decode("utf-16-le", "ignore")
    return Excerpt(shown, shown == text)


def _visible(line: str) -> str:
    return _MISLEADING.sub(lambda found: escaped(found[0]), printable(line))
