"""Checking callers' schemas and conditions, where they cannot harm the service."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

from handrail import jsontext
from handrail_review.policies.condition import Subject
from handrail_review.reviews import checks
from handrail_service.checks.checker import CannotCheck, Checker

MAX_REMEMBERED_SCHEMAS = 4096


class Checks:
    def __init__(self, checker: Checker) -> None:
        self._checker = checker
        self._valid_schemas: set[str] = set()

    async def schema_problem(self, schema: dict[str, Any]) -> str | None:
        digest = jsontext.digest(schema)
        if digest in self._valid_schemas:
            return None
        if problem := await self._problem(checks.schema_problem, schema):
            return problem
        if len(self._valid_schemas) >= MAX_REMEMBERED_SCHEMAS:
            self._valid_schemas.clear()
        self._valid_schemas.add(digest)
        return None

    async def edit_problem(self, schema: dict[str, Any], data: Any) -> str | None:
        return await self._problem(checks.edit_problem, schema, data)

    async def condition_problem(self, source: str, marks: list[str]) -> str | None:
        return await self._problem(
            checks.condition_problem, source, marks, warm_up=checks.load_conditions
        )

    async def holds(self, source: str, subject: Subject) -> bool:
        """Whether a condition is true of a request. Raises `CannotCheck` if it ran away."""
        named = {field.name: getattr(subject, field.name) for field in fields(subject)}
        return await self._checker.run(
            checks.condition_holds, source, named, warm_up=checks.load_conditions
        )

    async def _problem(
        self, check: Callable[..., str | None], *arguments: Any, **options: Any
    ) -> str | None:
        try:
            return await self._checker.run(check, *arguments, **options)
        except CannotCheck as error:
            return f"cannot be checked, as {error}"
