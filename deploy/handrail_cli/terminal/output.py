"""Printing. Users' text passes through `printable`, so that it cannot drive the terminal."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import click

from handrail import jsontext
from handrail_service.printable import printable

T = TypeVar("T")


def say(line: str, *, err: bool = False) -> None:
    click.echo(printable(line), err=err)


def warn(line: str) -> None:
    say(f"Warning: {line}", err=True)


def print_json(value: Any, *, one_line: bool = False) -> None:
    """Print models or plain data as JSON, exactly and safely."""
    # Stored values may be as deep as the limit allows, before we wrap them in others.
    data = jsontext.plain(value, max_depth=250)
    text = json.dumps(data, ensure_ascii=False, indent=None if one_line else 2)
    click.echo("\n".join(map(printable, text.split("\n"))))


def print_result(value: Any, line: str, as_json: bool) -> None:
    if as_json:
        print_json(value)
    else:
        say(line)


def print_list(
    found: Sequence[T],
    row: Callable[[T], Mapping[str, object]],
    empty: str,
    limit: int,
    as_json: bool,
) -> None:
    """Print the first `limit`. `row` gives an item's cells by their headers."""
    if len(found) > limit:
        say(f"There are more than {limit}; raise --limit to see them.", err=True)
    if as_json:
        print_json(found[:limit])
    else:
        rows = [row(item) for item in found[:limit]]
        print_table(list(rows[0]) if rows else [], (each.values() for each in rows), empty)


def print_facts(facts: Mapping[str, object]) -> None:
    """Print those that have a value, a line each."""
    print_table([], [(name, value) for name, value in facts.items() if value])


def print_table(headers: Sequence[str], rows: Iterable[Iterable[object]], empty: str = "") -> None:
    """Print aligned columns, or `empty` if there are no rows. No cell is cut or wrapped."""
    from rich.cells import cell_len

    body = [["" if cell is None else printable(str(cell)) for cell in row] for row in rows]
    if not body and empty:
        click.echo(empty)
        return
    lines = [[header.upper() for header in headers], *body] if headers else body
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (c + " " * (width - cell_len(c)) for c, width in zip(line, widths, strict=True))
        click.echo("  ".join(cells).rstrip())
