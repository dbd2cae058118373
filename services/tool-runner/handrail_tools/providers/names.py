"""Anthropic refuses a whole list for one argument such as `$top`, so it is told another name."""

import re
from collections import Counter
from collections.abc import Collection
from typing import Any

from handrail.schemas.references import Schema
from handrail_tools.providers.references import typed_as_object
from handrail_tools.toolbox.outside import MAX_NAME_LENGTH, short_hash


def with_plain_names(schema: Schema) -> Schema:
    properties = schema.get("properties", {})
    names = _plain_names(properties)
    renamed: Schema = {"properties": {names[name]: each for name, each in properties.items()}}
    if "required" in schema:
        renamed["required"] = [names.get(name, name) for name in schema["required"]]
    return schema | renamed


def with_own_names(arguments: dict[str, Any], schema: Schema) -> dict[str, Any]:
    """Policies, reviewers and the tool know only the names in its schema."""
    properties = typed_as_object(schema).get("properties", {})
    if arguments.keys() <= properties.keys():
        return arguments
    own = {new: name for name, new in _plain_names(properties).items() if name not in arguments}
    return {own.get(name, name): value for name, value in arguments.items()}


def _plain_names(names: Collection[str]) -> dict[str, str]:
    """For each, a name that every provider accepts, such as `page_size` for `page[size]`."""
    legal = {name: re.sub(r"[^a-zA-Z0-9_.-]+", "_", name) for name in names}
    legal = {name: new if new == name else new.strip("_") for name, new in legal.items()}
    uses = Counter(legal.values())
    for name, new in legal.items():
        if not 0 < len(new) <= MAX_NAME_LENGTH or (new != name and uses[new] > 1):
            legal[name] = f"{new[: MAX_NAME_LENGTH - 9]}_{short_hash(name)}"
    return legal
