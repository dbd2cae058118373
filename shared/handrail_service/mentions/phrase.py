"""Whether stored JSON mentions some words, however they were typed or escaped."""

import html
import json
import re
import unicodedata
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

# JSON text inside a string inside JSON text, and so on. Each level doubles the backslashes.
MAX_LEVELS = 8

_JSON_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')
_ENTITY = re.compile(r"&#?\w{1,32};")
_TERMINAL_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
_INVISIBLE = re.compile(
    "[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff\U000e0100-\U000e01ef]"
)
# NFKC would join these to the word beside them, as letters or digits: footnotes, No. and TM.
_SIGNS = re.compile("[\u00b2\u00b3\u00b9\u2070\u2074-\u2079\u2116\u2120\u2122]")
# Turkish has two kinds of i, and keyboards differ in their apostrophes and hyphens.
_ALIKE = {"i\u0307": "i", "\u0131": "i", "\u2019": "'", "\u02bc": "'", "\u2010": "-"}
# These scripts put no space around a word: Thai, Lao, Burmese, Khmer, Japanese, Chinese, Korean.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\U00020000-\U0003ffff]"
)
# What comes along when a name is copied out of a sentence.
_AROUND = " \"'\u2018\u201c\u201d\u201e\u00ab\u00bb<>()[],;:"
_ENDINGS = ".!?\u3001\u3002"


class Phrase:
    """Matches whole words, in any letter case, with any spaces between them."""

    def __init__(self, text: str) -> None:
        words = " ".join(_folded(text).split()).lstrip(_AROUND).rstrip(_AROUND + _ENDINGS).split()
        # A URL's query has a plus for a space.
        self._pattern = re.compile(r"(?:[\s\0]+|\+)".join(map(re.escape, words)))

    def is_in(self, value: Any) -> bool:
        """Looks in the strings, numbers and keys of some JSON data."""
        if isinstance(value, dict):
            return self.is_in([*value, *value.values()])
        if isinstance(value, list):
            return any(map(self.is_in, value))
        if value is None or isinstance(value, bool):
            return False
        return self.is_in_text(str(value))

    def is_in_text(self, text: str) -> bool:
        """True of any JSON text whose data holds the phrase, so few rows need be parsed."""
        for reading in map(_folded, _readings(text)):
            start = 0
            while found := self._pattern.search(reading, start):
                if not any(_is_within_a_word(reading, index) for index in found.span()):
                    return True
                start = found.start() + 1
        return False


def _readings(text: str) -> Iterator[str]:
    """The text under each level of JSON's escapes, and each of those as a URL, page or terminal."""
    for _ in range(MAX_LEVELS):
        yield text
        if ("%" in text or "&" in text or "\x1b" in text) and (shown := _as_shown(text)) != text:
            yield shown
        if "\\" not in text:
            return
        text, count = _JSON_ESCAPES.subn(lambda escapes: json.loads(f'"{escapes[0]}"'), text)
        if not count:
            return


def _as_shown(text: str) -> str:
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), _TERMINAL_COLOUR.sub("", text))
    return unquote(text)


def _folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    text = _SIGNS.sub(r" \g<0> ", _INVISIBLE.sub("", text))
    # Folding can take a letter and its accents apart, so they are composed after it too.
    text = unicodedata.normalize("NFC", unicodedata.normalize("NFKC", text).casefold())
    for variant, usual in _ALIKE.items():
        text = text.replace(variant, usual)
    return text


def _is_within_a_word(text: str, index: int) -> bool:
    return 0 < index < len(text) and _is_of_a_word(text[index - 1]) and _is_of_a_word(text[index])


def _is_of_a_word(char: str) -> bool:
    return unicodedata.category(char)[0] in "LNM" and not _UNSPACED.match(char)
