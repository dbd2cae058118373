"""Anthropic refuses a whole list for one argument such as `$top`, so it is told another name."""

from typing import Any

from handrail.schemas.references import Schema
from handrail_tools.providers.references import as_object
from handrail_tools.toolbox.outside import argument_names


def with_plain_names(schema: Schema) -> Schema:
    properties = schema.get("properties", {})
    names = argument_names(properties)
    renamed: Schema = {"properties": {names[name]: each for name, each in properties.items()}}
    if "required" in schema:
        renamed["required"] = [names.get(name, name) for name in schema["required"]]
    return schema | renamed


def with_own_names(arguments: dict[str, Any], schema: Schema) -> dict[str, Any]:
    """Policies, reviewers and the tool know only the names in its schema."""
    properties = as_object(schema).get("properties", {})
    if arguments.keys() <= properties.keys():
        return arguments
    own = {new: name for name, new in argument_names(properties).items() if name not in arguments}
    return {own.get(name, name): value for name, value in arguments.items()}
