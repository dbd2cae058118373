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
        if "$ref" in schema:
            references[reference := str(schema["$ref"])] = None
            schema["$ref"] = f"#/$defs/{_key_of(reference)}/{_name_of(reference)}"
        self._drop_what_only_answers_have(schema)
        return with_parts(schema, lambda part: self._tidied(part, references))

    def _drop_what_only_answers_have(self, schema: Schema) -> None:
        if not isinstance(properties := schema.get("properties"), dict):
            return
        dropped = [name for name, part in properties.items() if self._is_read_only(part)]
        schema["properties"] = {k: part for k, part in properties.items() if k not in dropped}
        if isinstance(schema.get("required"), list):
            schema["required"] = [name for name in schema["required"] if name not in dropped]

    def _is_read_only(self, part: Any) -> bool:
        match part:
            case {"readOnly": flag}:
                return flag is True
            case {"$ref": _}:
                target = followed(part, self._document)
                return isinstance(target, dict) and target.get("readOnly") is True
        return False


def _key_of(reference: str) -> str:
    return reference.encode().hex()


def _name_of(reference: str) -> str:
    return re.sub(r"[^\w.-]", "_", reference.rpartition("/")[2], flags=re.ASCII)
