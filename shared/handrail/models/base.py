"""What all wire models share."""

import re
from collections.abc import Callable
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StrictInt, WithJsonSchema

from handrail.errors import InvalidData

MAX_ID_BYTES = 200
# A personal key's agent is a user's id, a slash and 64 characters.
MAX_AGENT_BYTES = MAX_ID_BYTES + 65
LONGEST_SECONDS = 10 * 365 * 86400
_CONTROL_CHARACTERS = r"\u0000-\u001f\u007f-\u009f"
_NOT_IN_IDS = re.compile(rf"[{_CONTROL_CHARACTERS}\ud800-\udfff]")
_QUEUE_NAME = re.compile(rf"^[a-zA-Z0-9 _.:@#,/+-]{{1,{MAX_ID_BYTES}}}$")


def check_id(value: str) -> str:
    return _check_name(value, MAX_ID_BYTES)


def is_id(value: str) -> bool:
    return not _NOT_IN_IDS.search(value) and 1 <= len(value.encode()) <= MAX_ID_BYTES


def check_agent(value: str) -> str:
    return _check_name(value, MAX_AGENT_BYTES)


def _check_name(value: str, max_bytes: int) -> str:
    if _NOT_IN_IDS.search(value):
        raise ValueError("An id may not hold control characters or lone surrogates")
    if not 1 <= len(value.encode()) <= max_bytes:
        raise ValueError(f"An id must be 1 to {max_bytes} bytes long")
    return value


def check_queue_name(value: str) -> str:
    """The AMQP client can declare no other name, so a decision for one could never be sent."""
    if not _QUEUE_NAME.fullmatch(value):
        raise ValueError(
            f"A queue's name is 1 to {MAX_ID_BYTES} ASCII letters, digits, spaces and _.:@#,/+-"
        )
    return value


def checked_id(what: str, value: str, check: Callable[[str], str] = check_id) -> str:
    """`value`, or `InvalidData` that names `what` it was given as."""
    if not isinstance(value, str):
        raise InvalidData(f"{what} must be a string, not {type(value).__name__}")
    try:
        return check(value)
    except ValueError as error:
        raise InvalidData(f"{what}: {error}") from None


def is_anonymous_id(user_id: str) -> bool:
    return user_id.startswith("anon_")


def _name_schema(max_bytes: int) -> WithJsonSchema:
    pattern = f"^[^{_CONTROL_CHARACTERS}]*$"
    return WithJsonSchema(
        {"type": "string", "minLength": 1, "maxLength": max_bytes, "pattern": pattern}
    )


Id = Annotated[str, AfterValidator(check_id), _name_schema(MAX_ID_BYTES)]
AgentName = Annotated[str, AfterValidator(check_agent), _name_schema(MAX_AGENT_BYTES)]
Seconds = Annotated[float, Field(strict=True, gt=0, le=LONGEST_SECONDS)]
QueueName = Annotated[
    str,
    AfterValidator(check_queue_name),
    WithJsonSchema({"type": "string", "pattern": _QUEUE_NAME.pattern}),
]
GraphVersion = Annotated[StrictInt, Field(ge=0, le=2**31 - 1)]


class WireModel(BaseModel):
    """Something that Handrail sends. Unknown keys are ignored, so old clients read new servers."""

    # NaN must reach `jsontext.plain` to be refused by name; the default turns it into null.
    model_config = ConfigDict(ser_json_inf_nan="constants", use_attribute_docstrings=True)


class RequestModel(WireModel):
    """Something that Handrail acts on. An unknown key is refused, as it may be a misspelt edit."""

    model_config = ConfigDict(extra="forbid")


class Problem(WireModel):
    type: str
    loc: list[str | int]
    msg: str


class ErrorBody(WireModel):
    """The body of every REST error."""

    detail: str | list[Problem]
    code: str
    """A stable name for the cause."""
