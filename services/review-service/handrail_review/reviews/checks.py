"""Checks of what callers wrote. Each may take any time, so it runs in the `Checker`'s process."""

from typing import Any

from handrail.errors import shortened, summarise
from handrail.schemas.validator import InvalidSchema, Validator
from handrail_review.policies.condition import CannotEvaluate, Condition, Subject


def load_conditions() -> None:
    Condition("true")


def schema_problem(schema: dict[str, Any]) -> str | None:
    try:
        # A pattern that cannot be read, or a `$ref` that leads nowhere, only matters to an edit.
        Validator(schema)
    except InvalidSchema as error:
        return str(error)
    return None


def edit_problem(schema: dict[str, Any], data: Any) -> str | None:
    found = Validator(schema, seconds=None).problems(data)
    return shortened(summarise(found[:1])) or None


def condition_problem(source: str, marks: list[str]) -> str | None:
    try:
        unknown = Condition(source).marks_named.difference(marks)
    except ValueError as error:
        return str(error)
    return f"reads marks.{min(unknown)}, but there is no such mark" if unknown else None


def condition_holds(source: str, subject: dict[str, Any]) -> bool:
    try:
        return Condition(source).holds(Subject(**subject))
    except CannotEvaluate:
        return False
