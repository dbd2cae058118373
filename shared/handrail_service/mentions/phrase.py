"""Whether stored JSON mentions some words, however they were typed or escaped."""

import json
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

# JSON text inside a string inside JSON text, and so on. Each level doubles the backslashes.
MAX_LEVELS = 8

_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
# Turkish has two kinds of i, and keyboards differ in their apostrophes and hyphens.
_ALIKE = {"i\u0307": "i", "\u0131": "i", "\u2019": "'", "\u2010": "-"}
# These scripts put no space around a word: Thai, Lao, Burmese, Khmer, Japanese, Chinese, Korean.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\U00020000-\U0003ffff]"
)


class Phrase:
    """Matches whole words, in any letter case, with any spaces between them."""

    def __init__(self, text: str) -> None:
        self._words = _folded(text).split()
        self._pattern = re.compile(r"\s+".join(map(re.escape, self._words)))

    def may_be_in(self, json_text: str) -> bool:
        """A quick test that spares parsing nearly every row. It is true wherever `is_in` is."""
        return any(all(word in text for word in self._words) for text in _readings(json_text))

    def is_in(self, value: Any) -> bool:
        """Looks in the strings, numbers and keys of some JSON data."""
        if isinstance(value, dict):
            return self.is_in([*value, *value.values()])
        if isinstance(value, list):
            return any(map(self.is_in, value))
        if value is None or isinstance(value, bool):
            return False
        return any(map(self._is_whole_in, _readings(str(value))))

    def _is_whole_in(self, text: str) -> bool:
        start = 0
        while found := self._pattern.search(text, start):
            if not (_is_within_a_word(text, found.start()) or _is_within_a_word(text, found.end())):
                return True
            start = found.start() + 1
        return False


def _readings(text: str) -> Iterator[str]:
    """The text, and what is left as each level of JSON's escapes is undone."""
    for _ in range(MAX_LEVELS):
        yield _folded(text)
        if "\\" not in text:
            return
        text, count = _ESCAPES.subn(lambda escapes: json.loads(f'"{escapes[0]}"'), text)
        if not count:
            return


def _folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).casefold()
    for variant, usual in _ALIKE.items():
        text = text.replace(variant, usual)
    return text


def _is_within_a_word(text: str, index: int) -> bool:
    return 0 < index < len(text) and all(
        unicodedata.category(char)[0] in "LNM" and not _UNSPACED.match(char)
        for char in text[index - 1 : index + 1]
    )
