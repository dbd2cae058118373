"""What a JSON Schema allows, through its references and combinations."""

from typing import Any

from handrail.schemas.references import Schema, resolve


def typed_as_object(root: Schema) -> Schema:
    """`root`, saying at its top that it is an object. A recursive model's is only a `$ref`."""
    target = resolve(root["$ref"], root) if "$ref" in root else None
    if isinstance(target, dict):
        root = target | {key: value for key, value in root.items() if key != "$ref"}
    return root | {"type": "object"}


def alternatives(schema: Any, root: Schema) -> list[Schema]:
    """The plain schemas that `schema` leads to through references and combinations."""
    found: list[Schema] = []
    seen: set[int] = set()
    unseen = [schema]
    while unseen:
        part = unseen.pop()
        if part is True:
            found.append({})
        if not isinstance(part, dict) or id(part) in seen:
            continue
        seen.add(id(part))
        inner = [option for key in ("anyOf", "oneOf", "allOf") for option in part.get(key) or ()]
        if "$ref" in part:
            inner.append(resolve(part["$ref"], root))
        if not inner or "properties" in part or "items" in part:
            found.append(part)
        unseen += inner
    return found


def types_of(schema: Schema) -> list[str]:
    declared = schema.get("type") or []
    return [declared] if isinstance(declared, str) else list(declared)


def accepts_null(schema: Any, root: Schema) -> bool:
    return _is_nullable(schema) or any(
        _is_nullable(option)
        or (
            "null" in (types_of(option) or ["null"])
            and None in (option.get("enum") or [None])
            and option.get("const") is None
        )
        for option in alternatives(schema, root)
    )


def _is_nullable(schema: Any) -> bool:
    return isinstance(schema, dict) and schema.get("nullable") is True
