"""Figures as Markdown, ready for docs/performance.md."""

from collections.abc import Iterable, Sequence


def print_table(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for cells in (titles, ["---", *["--:"] * (len(titles) - 1)], *rows):
        print("|", " | ".join(map(str, cells)), "|")
    print(flush=True)
