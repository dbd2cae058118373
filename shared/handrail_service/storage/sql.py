"""Small pieces of SQL. Names come from our own tables and models, never from a caller."""

import sys
from collections.abc import Iterable, Sequence

from sqlalchemy import JSON, DateTime, Table

# `json`, unlike `jsonb` and `text`, keeps NUL and the order of keys, so users' data goes in it.
Json = JSON(none_as_null=True)
Time = DateTime(timezone=True)


def column_names(table: Table, but: Iterable[str] = ()) -> tuple[str, ...]:
    # SQLAlchemy's own kind of string is several times slower as a keyword or an attribute's name.
    return tuple(sys.intern(str(column.name)) for column in table.c if column.name not in but)


def listed(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def insert_into(table: Table, names: Sequence[str]) -> str:
    """`INSERT INTO table (a, b) VALUES (:a, :b)`"""
    return f"INSERT INTO {table} ({listed(names)}) VALUES ({', '.join(f':{n}' for n in names)})"


def equal(names: Iterable[str]) -> list[str]:
    """`a = :a` for each name, to set or to compare."""
    return [f'"{name}" = :{name}' for name in names]


def all_of(conditions: Iterable[str]) -> str:
    return " AND ".join(f"({condition})" for condition in conditions) or "true"
