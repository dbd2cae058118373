"""The schema of a tool's arguments, cut out of a document so that it stands alone."""

import json
import re
from typing import Any

from handrail.schemas.drafts import modern, with_parts
from handrail.schemas.references import Schema
from handrail_tools.rest_services.document import Json, Unusable, followed, target_of

# These cost a model's attention and check nothing, or mean nothing outside the document.
_DROPPED = {
    *("example", "examples", "xml", "externalDocs", "discriminator", "readOnly", "writeOnly"),
    *("$id", "$schema", "$defs", "definitions", "$comment", "default"),
}


class Schemas:
    def __init__(self, document: Json) -> None:
        self._document = document
        self._parts: dict[str, tuple[Any, dict[str, None]]] = {}
        """By `$ref`: that part tidied, and the `$ref`s in it."""

    def standing_alone(self, schema: Schema) -> Schema:
        wanted: dict[str, None] = {}
        root = self._tidied(schema, wanted)
        parts: dict[str, Any] = {}
        while wanted:
            reference, _ = wanted.popitem()
            parts[reference], inner = self._part(reference)
            wanted |= {each: None for each in inner if each not in parts}
        definitions = {_key_of(each): {_name_of(each): part} for each, part in parts.items()}
        # `modern` moves each part to `$defs`, under the last step of the pointer to it.
        return modern(root | {"$defs": definitions})

    def _part(self, reference: str) -> tuple[Any, dict[str, None]]:
        if reference not in self._parts:
            inner: dict[str, None] = {}
            target = target_of(reference, self._document)
            followed(target, self._document)
            self._parts[reference] = self._tidied(target, inner), inner
        return self._parts[reference]

    def _tidied(self, written: Any, references: dict[str, None]) -> Any:
        if not isinstance(written, dict):
            return written
        if "$dynamicRef" in written:
            raise Unusable("its schema has a $dynamicRef")
        schema = {
            key: value
            for key, value in written.items()
            if key not in _DROPPED and not key.startswith("x-")
        }
        # The service applies its defaults itself. Sent in a PATCH, they would overwrite values.
        if written.get("default") is not None:
            default = json.dumps(written["default"], ensure_ascii=False, default=str)
            schema["description"] = f"{schema.get('description') or ''} Default: {default}".strip()
        # The service tells such alternatives apart by a property, so they may overlap.
        if "discriminator" in written and "oneOf" in schema and "anyOf" not in schema:
            schema["anyOf"] = schema.pop("oneOf")
        schema = _without(self._read_only_in(written), schema)
        if "$ref" in schema:
            references[reference := str(schema["$ref"])] = None
            schema["$ref"] = f"#/$defs/{_key_of(reference)}/{_name_of(reference)}"
        return with_parts(schema, lambda part: self._tidied(part, references))

    def _read_only_in(self, schema: Schema) -> set[str]:
        """One part of an `allOf` may require a property that another has as `readOnly`."""
        return {
            name
            for whole in self._with_all_of(schema)
            if isinstance(whole.get("properties"), dict)
            for name, part in whole["properties"].items()
            if any(each.get("readOnly") is True for each in self._with_all_of(part))
        }

    def _with_all_of(self, schema: Any) -> list[Schema]:
        if not isinstance(schema := followed(schema, self._document), dict):
            return []
        parts = schema["allOf"] if isinstance(schema.get("allOf"), list) else []
        found = (followed(part, self._document) for part in parts)
        return [schema, *(each for each in found if isinstance(each, dict))]


def _without(names: set[str], schema: Any) -> Any:
    if not (names and isinstance(schema, dict)):
        return schema
    schema = dict(schema)
    if isinstance(properties := schema.get("properties"), dict):
        schema["properties"] = {key: part for key, part in properties.items() if key not in names}
    if isinstance(schema.get("required"), list):
        schema["required"] = [name for name in schema["required"] if str(name) not in names]
    if isinstance(schema.get("allOf"), list):
        schema["allOf"] = [_without(names, part) for part in schema["allOf"]]
    return schema


def _key_of(reference: str) -> str:
    """Unique to the reference, and with no character that a JSON pointer must escape."""
    return reference.encode().hex()


def _name_of(reference: str) -> str:
    return re.sub(r"[^\w.-]", "_", reference.rpartition("/")[2], flags=re.ASCII)
