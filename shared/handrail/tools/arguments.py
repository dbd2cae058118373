"""Validated arguments, and validating them against a JSON Schema."""

import copy
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from itertools import islice
from typing import Any

import jsonschema
import referencing
from referencing.exceptions import Unresolvable

from handrail import jsontext
from handrail.errors import shortened, summarise
from handrail.tools.results import ToolError

MAX_PROBLEMS = 20


class InvalidArguments(ToolError):
    """Lists `{type, loc, msg}` by field, so that a model can correct its call."""

    def __init__(self, found: list[dict[str, Any]]) -> None:
        found = [each | {"msg": shortened(each["msg"])} for each in found[:MAX_PROBLEMS]]
        message = f"Invalid arguments: {summarise(found)}"
        super().__init__(message, code="invalid_arguments", details={"errors": found})


@dataclass(frozen=True, slots=True)
class Arguments:
    data: dict[str, Any]
    """As JSON, with defaults filled in: what a reviewer is shown."""
    values: dict[str, Any]
    """What the tool receives."""
    typed: Any = None
    """`data` before its decimals, times and sets became JSON."""

    def are(self, payload: Any) -> bool:
        """Whether validation left `payload` as it was, apart from how a value is spelt."""
        return _equal(payload, self.data, self.typed)


def _equal(payload: Any, data: Any, typed: Any) -> bool:
    if jsontext.same(payload, data):
        return True
    with suppress(ValueError, ArithmeticError):
        match payload, typed:
            case dict(), dict() if payload.keys() == data.keys():
                fields = zip(data, typed.values(), strict=True)
                return all(_equal(payload[key], data[key], value) for key, value in fields)
            case list(), list() | tuple():
                return all(_equal(*items) for items in zip(payload, data, typed, strict=True))
            case list(), set() | frozenset():
                return sorted(map(jsontext.digest, payload)) == sorted(map(jsontext.digest, data))
            case int() | float() | str(), Decimal():
                return Decimal(str(payload)) == typed
            case str(), datetime():
                return datetime.fromisoformat(payload).isoformat() == typed.isoformat()
    return False


class Schema:
    """A tool's parameters. A `$ref` reaches only into the schema itself."""

    def __init__(self, schema: dict[str, Any]) -> None:
        kind = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
        kind.check_schema(schema)
        self._schema = schema
        self._validator = kind(schema, registry=referencing.Registry())
        self._resolver = referencing.Registry().resolver_with_root(
            referencing.Resource.opaque(schema)
        )

    def validate(self, given: dict[str, Any]) -> Arguments:
        data = copy.deepcopy(given)
        self._fill_defaults(self._schema, data)
        if found := list(islice(self._validator.iter_errors(data), MAX_PROBLEMS)):
            raise InvalidArguments([_problem(each) for each in found])
        # A copy, so that a tool which changes its arguments does not change the record of them.
        return Arguments(data, copy.deepcopy(data))

    def _fill_defaults(self, schema: Any, value: Any) -> None:
        if not isinstance(schema, dict) or not isinstance(value, dict | list):
            return
        with suppress(KeyError, Unresolvable):
            self._fill_defaults(self._resolver.lookup(schema["$ref"]).contents, value)
        for part in schema.get("allOf", ()):
            self._fill_defaults(part, value)
        options = [*schema.get("anyOf", ()), *schema.get("oneOf", ())]
        self._fill_defaults(next((o for o in options if self._allows(o, value)), None), value)
        if isinstance(value, list):
            for item in value:
                self._fill_defaults(schema.get("items"), item)
            return
        for name, field in schema.get("properties", {}).items():
            if name in value:
                self._fill_defaults(field, value[name])
            # Schemas often give an optional string the default null, which they do not allow.
            elif _has_default(field) and self._allows(field, field["default"]):
                value[name] = copy.deepcopy(field["default"])
                self._fill_defaults(field, value[name])

    def _allows(self, schema: Any, value: Any) -> bool:
        return self._validator.evolve(schema=schema).is_valid(value)


def _has_default(field: Any) -> bool:
    return isinstance(field, dict) and "default" in field


def _problem(found: jsonschema.ValidationError) -> dict[str, Any]:
    location = list(found.absolute_path)
    if found.validator == "required" and isinstance(found.validator_value, list):
        location += [n for n in found.validator_value if found.message.startswith(f"{n!r} ")]
    return {"type": str(found.validator), "loc": location, "msg": found.message}
