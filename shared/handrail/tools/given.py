"""A call's arguments as they were sent. The tool runner and the fake read them alike."""

from typing import Any

from handrail import jsontext
from handrail.errors import InvalidData
from handrail.models import ToolCall
from handrail.tools.arguments import InvalidArguments


def as_object(
    arguments: object, schema: dict[str, Any], max_depth: int = jsontext.MAX_DEPTH
) -> dict[str, Any]:
    """From an object or its JSON text, for a tool of that `schema`. Raises `InvalidArguments`."""
    try:
        given = _as_data(arguments, max_depth)
    except InvalidData as error:
        raise _malformed(f"{error}. Send the whole JSON object again") from None
    if not isinstance(given, dict):
        raise _malformed("They must be a JSON object")
    # Providers send no text for a tool without parameters. For another, it was cut off.
    if _is_blank(arguments) and (names := schema.get("properties")):
        raise _malformed(f"They are empty. Send a JSON object; its keys are {', '.join(names)}")
    return given


def fingerprint(call: ToolCall, max_depth: int = jsontext.MAX_DEPTH) -> str:
    """Equal for calls that name one tool with the same arguments, as an object or as text."""
    try:
        return jsontext.digest([call.name, _as_data(call.arguments, max_depth)])
    except InvalidData:
        return jsontext.digest([call.name, call.arguments])


def _as_data(arguments: object, max_depth: int) -> Any:
    if not isinstance(arguments, str):
        return arguments
    # As an object, they would have been one level down in the request's body.
    return {} if _is_blank(arguments) else jsontext.loads(arguments, max_depth - 1)


def _is_blank(arguments: object) -> bool:
    return isinstance(arguments, str) and not arguments.strip()


def _malformed(message: str) -> InvalidArguments:
    return InvalidArguments([{"type": "json_invalid", "loc": [], "msg": message}])
