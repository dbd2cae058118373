"""What a person means by the words of a search, as regular expressions for PostgreSQL."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from handrail import jsontext

# A shorter part of an id would be in too many others by chance.
SHORTEST_PART_OF_ID = 6

_SMALL_WORDS = {
    *("a", "an", "the", "and", "or"),
    *("at", "by", "for", "from", "in", "of", "on", "to", "with"),
}
_OPENING = "#$€£¥\"'([{<¿¡«\u201c\u2018"
_CLOSING = ".,;:!?\"')]}>»\u201d\u2019"
_FINAL_S = re.compile(r"(?<=\w)['\u2019]s$|(?<=[a-z]{3}[a-rt-z])s$", re.IGNORECASE)
_NUMBER = re.compile(r"[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]+)?|[0-9]+\.[0-9]+")
_SMALL_NUMBER = re.compile(r"[1-9][0-9]{0,2}")

_ACCENTS = range(0x300, 0x370)
# Latin, Greek, and the Russian letter whose dots most people leave out.
_LETTERS = (*range(0xC0, 0x250), *range(0x1E00, 0x1F00), *range(0x386, 0x3CF), *map(ord, "Ёё"))
# Unicode does not take these apart.
_STROKED = str.maketrans("ØøŁłĐđ", "OoLlDd")
_BARE = {
    **{code: unicodedata.normalize("NFD", chr(code))[0].translate(_STROKED) for code in _LETTERS},
    **dict.fromkeys(_ACCENTS, ""),
}
_ACCENTED = defaultdict[str, set[str]](set)
for _code, _bare in _BARE.items():
    _ACCENTED[_bare.lower()].add(chr(_code))


class Word(NamedTuple):
    typed: str
    """Without the punctuation around it."""
    stem: str
    """What a text must hold: no final `s`, and no zeros at the end of a decimal."""

    @property
    def in_text(self) -> str:
        if _SMALL_NUMBER.fullmatch(self.stem):
            return f"(?:^|[^0-9.]|[^0-9][.]){self.stem}(?:$|[^0-9])"
        if _NUMBER.fullmatch(self.stem):
            return self.stem.replace(",", ",?").replace(".", "[.]")
        # JSON is stored as `jsontext` wrote it, so a search is escaped in the same way.
        escaped = jsontext.dumps(self.stem).decode()[1:-1]
        spellings = {escaped, self.stem} if self.stem.isprintable() else {escaped}
        return "|".join(map(_with_any_accents, spellings))

    @property
    def in_id(self) -> str:
        pattern = in_any_case(self.typed)
        return pattern if len(self.typed) >= SHORTEST_PART_OF_ID else f"^{pattern}$"


def words_in(search: str) -> list[Word]:
    typed = [word.lstrip(_OPENING).rstrip(_CLOSING) or word for word in search.split()]
    meant = [word for word in typed if word.lower() not in _SMALL_WORDS] or typed
    return [Word(word, _stem(word)) for word in dict.fromkeys(meant)]


def without_accents(text: str) -> str:
    return text if text.isascii() else text.translate(_BARE)


def in_any_case(text: str) -> str:
    """A pattern for `text` alone. The database's own case folding depends on its locale."""
    return "".join(_one_of(_cases(char)) for char in text)


def _stem(word: str) -> str:
    if _NUMBER.fullmatch(word):
        return word.rstrip("0").rstrip(".") if "." in word else word
    return _FINAL_S.sub("", without_accents(word) or word)


def _with_any_accents(bare: str) -> str:
    # An accent is either a part of its letter, or a character of its own that follows it.
    following = f"[\\u{_ACCENTS[0]:04x}-\\u{_ACCENTS[-1]:04x}]*"
    return following.join(_one_of({*_cases(c), *_ACCENTED.get(c.lower(), ())}) for c in bare)


def _cases(char: str) -> set[str]:
    return {each for each in (char, char.lower(), char.upper()) if len(each) == 1}


def _one_of(chars: Iterable[str]) -> str:
    return "[" + "".join(f"\\U{ord(char):08x}" for char in chars) + "]"
