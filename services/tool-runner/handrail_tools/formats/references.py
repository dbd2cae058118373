"""Following a JSON Schema's references to its own parts."""

from typing import Any
from urllib.parse import unquote

Schema = dict[str, Any]


def resolve(reference: str, root: Schema) -> Any:
    """The part of `root` that a `$ref` points at, or None. Nothing remote is fetched."""
    if reference != "#" and not reference.startswith("#/"):
        return None
    part: Any = root
    for step in unquote(reference).split("/")[1:]:
        if isinstance(part, list):
            part = {str(index): item for index, item in enumerate(part)}
        if not isinstance(part, dict):
            return None
        part = part.get(step.replace("~1", "/").replace("~0", "~"))
    return part


def as_object(root: Schema) -> Schema:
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
        inner = [option for key in ("anyOf", "oneOf", "allOf") for option in part.get(key, ())]
        if "$ref" in part:
            inner.append(resolve(part["$ref"], root))
        if not inner or "properties" in part or "items" in part:
            found.append(part)
        unseen += inner
    return found


def types_of(schema: Schema) -> list[str]:
    declared = schema.get("type", [])
    return [declared] if isinstance(declared, str) else list(declared)


def accepts_null(schema: Any, root: Schema) -> bool:
    return any(
        "null" in (types_of(option) or ["null"])
        and None in option.get("enum", [None])
        and option.get("const") is None
        for option in alternatives(schema, root)
    )
