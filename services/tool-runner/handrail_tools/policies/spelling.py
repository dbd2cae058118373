"""Telling a misspelt name from another name. `refnd` is `refund`; `refund_order` is not.

A ratio of likeness cannot do it: `set_user` is nearer to `get_user` than `refunt` is to `refund`.
"""

import difflib
import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import takewhile

from handrail_tools.toolbox.outside import SEPARATOR

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W_]+")


def meant_by(typed: str, names: Iterable[str]) -> str | None:
    """The name that `typed` is all but sure to be a mistake for."""
    return closest(typed, [name for name in names if _is_mistake_for(typed, name)], cutoff=0)


def closest(typed: str, names: Iterable[str], cutoff: float = 0.6) -> str | None:
    """A guess, for a name that is known to be wrong."""
    return next(iter(difflib.get_close_matches(typed, list(names), 1, cutoff)), None)


def tool_meant_by(glob: str, names: Iterable[str]) -> str | None:
    """As `meant_by`, for a glob, and for an MCP server's tool that lacks its prefix."""
    typed = glob.removeprefix(f"mcp{SEPARATOR}")
    shape = re.sub(r"[^\W_](.*[^\W_])?", "x", typed, flags=re.DOTALL)
    pieces = _pieces_of(frozenset(names), shape)
    piece = meant_by(typed.strip("*"), pieces)
    return pieces[piece] if piece else None


@lru_cache(maxsize=16)
def _pieces_of(names: frozenset[str], shape: str) -> dict[str, str]:
    """The pieces of `names` that a glob could stand for, each mapped to the name that it is from.

    They are the same for all globs that start and end as `shape` does.
    """
    return {
        piece: name
        for name in sorted(names, reverse=True)
        for spelling in (name.partition(SEPARATOR)[2], name)
        for piece in _pieces_for(shape, spelling)
    }


def _pieces_for(glob: str, name: str) -> list[str]:
    """The runs of words in `name` that the text between a glob's stars could stand for."""
    words = list(_WORD.finditer(name))
    starts = [word.start() for word in words] if glob.startswith("*") else [0]
    ends = [word.end() for word in words] if glob.endswith("*") else [len(name)]
    # `refund_*` asks for more words than `refund` has.
    if re.match(r"\*[\W_]", glob):
        starts = starts[1:]
    if re.search(r"[\W_]\*$", glob):
        ends = ends[:-1]
    return [name[start:end] for start in starts for end in ends if start < end]


@lru_cache(maxsize=16384)
def _words_of(name: str) -> tuple[str, ...]:
    return tuple(word.casefold() for word in _WORD.findall(name))


def _is_mistake_for(typed: str, name: str) -> bool:
    """It differs only in case and separators, and by one slip in each word."""
    ours, theirs = _words_of(typed), _words_of(name)
    if len(ours) == len(theirs) and all(map(_is_within_a_slip, ours, theirs)):
        return bool(ours)
    if len(ours) == len(theirs):
        return "".join(ours) == "".join(theirs)
    # `plan_b` is one letter from `plan`, but it is another name.
    adds_a_word = set(ours) < set(theirs) or set(theirs) < set(ours)
    return not adds_a_word and _is_within_a_slip("".join(ours), "".join(theirs))


def _is_within_a_slip(typed: str, word: str) -> bool:
    """One letter is added, dropped or changed, or two are swapped."""
    if typed == word:
        return True
    if abs(len(typed) - len(word)) > 1 or (typed[:1] != word[:1] and typed[-1:] != word[-1:]):
        return False  # The quick way to the same answer, for nearly all pairs.
    start = _shared_start(typed, word)
    end = _shared_start(typed[start:][::-1], word[start:][::-1])
    ours, theirs = typed[start : len(typed) - end], word[start : len(word) - end]
    # `step1` and `step2` are two names, and so are `to` and `go`, and `get` and `set`.
    if not (ours + theirs).isalpha() or len(word) < 3:
        return False
    if len(ours) == len(theirs) == 1:
        return start > 0 or len(word) > 4
    return len(ours + theirs) == 1 or (len(ours) == 2 and ours == theirs[::-1])


def _shared_start(one: str, other: str) -> int:
    return len(list(takewhile(bool, map(str.__eq__, one, other))))
