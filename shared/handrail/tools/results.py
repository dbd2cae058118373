"""Turning what a tool returned or raised into what the model is told."""

import inspect
import logging
import math
import secrets
import traceback
from collections.abc import Iterator
from typing import Any

import pydantic_core

from handrail import jsontext
from handrail.errors import HandrailError, InvalidData, describe, encodable
from handrail.models import (
    ErrorResponse,
    NeedLoginResponse,
    StreamToolOutputAvailable,
    ToolResponseBase,
)

Output = dict[str, Any]
"""Checked JSON data with `type` and `message`."""

_FAILURES = ("error", "need_login", "need_connection", "outcome_unknown")

log = logging.getLogger("handrail.tools")


class ToolError(HandrailError):
    """A definite failure, which the model may read.

    Any other exception leaves the outcome unknown, unless the tool is read-only or idempotent.
    Its text stays in the log.
    """

    def __init__(
        self, message: str, *, code: str = "tool_error", details: dict[str, Any] | None = None
    ) -> None:
        super().__init__(message)
        self.code = code
        self.details = details


class OutcomeUnknown(HandrailError):
    """Raised by a tool that cannot tell whether its effect happened. The model reads the text."""


class NotSent(HandrailError):
    """Raised by the runner, never by a tool: the call did not reach its tool, and can yet."""


def error(code: str, message: str, details: dict[str, Any] | None = None) -> Output:
    return {"type": "error", "message": message, "error": code, "details": details}


def need_login(name: str) -> Output:
    return {"type": "need_login", "message": f"Please sign in to use {name}"}


def missing_group(name: str, missing: list[str]) -> Output:
    message = f"{name} is only for members of {', '.join(missing)}"
    return error("missing_group", message, {"missing_groups": missing})


def need_connection(name: str, connection: str, connect_url: str) -> Output:
    message = (
        f"{name} did not run, because the user has not connected their {connection} account. "
        f"Ask them to do so at {connect_url} and then call it again."
    )
    return {
        "type": "need_connection",
        "message": message,
        "connection": connection,
        "connect_url": connect_url,
    }


def sent_back(name: str, note: str) -> Output:
    message = f"{name} did not run. Try again with the change that its reviewer asks for: {note}"
    return {"type": "rejected", "message": message, "resolution": "reviewer", "revise": True}


def unavailable(name: str, cause: BaseException) -> Output:
    return error("unavailable", f"{name} did not run; try again later. {cause}")


def outcome_unknown(name: str, cause: str) -> Output:
    message = (
        f"{name} may have run: {cause}. Do not retry; a person must check whether it took effect."
    )
    return {"type": "outcome_unknown", "message": message}


def returned(name: str, value: object) -> Output:
    """The output of a tool that ran to its end, even if its answer cannot be sent.

    A tool that returns a generator is still running, so this raises what that generator does.
    """
    if isinstance(value, Iterator):
        value = list(value)
    try:
        if isinstance(value, ToolResponseBase):
            return dict(_as_json(value, jsontext.MAX_DEPTH + 1))
        return {"type": "result", "message": f"{name} succeeded", "data": _as_json(value)}
    except Exception as cause:
        if _came_from_a_generator(cause):
            raise
        incident = log_incident(name, cause)
        if is_failure(value):
            return _incident_error(name, incident)
        message = (
            f"{name} succeeded, but its answer cannot be represented as JSON "
            f"(incident {incident}). Do not run it again."
        )
        return {"type": "result", "message": message, "data": None, "incident_id": incident}


def raised(
    name: str, cause: BaseException, expose: bool = False, *, may_have_acted: bool = False
) -> Output:
    """The output of a tool that raised `cause`. Only a `ToolError` shows that it did not act."""
    if isinstance(cause, OutcomeUnknown):
        return outcome_unknown(name, _text_of(cause).rstrip("."))
    if isinstance(cause, ToolError):
        try:
            return error(cause.code, _text_of(cause), _as_json(cause.details))
        except Exception as refusal:
            log_incident(name, refusal)
            return error(cause.code, _text_of(cause))
    output = _incident_error(name, log_incident(name, cause))
    if may_have_acted:
        output |= outcome_unknown(name, "it raised an unexpected error after it had begun")
    if expose:
        output["error"] = f"{type(cause).__name__}: {_text_of(cause)}"
    return output


def not_begun(name: str, cause: BaseException) -> ToolError:
    """What to raise for a fault that came before any of the tool's code ran."""
    details = {"incident_id": log_incident(name, cause)}
    return ToolError(f"{name} could not be started", code="internal_error", details=details)


def is_failure(value: object) -> bool:
    """Whether a tool that returned `value` failed. Its own `cancelled`, say, is no failure."""
    if isinstance(value, ErrorResponse | NeedLoginResponse):
        return True
    return isinstance(value, ToolResponseBase) and value.type in _FAILURES


def encode(output: Output, session_id: str) -> str:
    return jsontext.dumps(output | {"session_id": session_id}).decode()


def result(
    output: Output, name: str, session_id: str, tool_call_id: str, success: bool = False
) -> StreamToolOutputAvailable:
    return StreamToolOutputAvailable(
        toolCallId=tool_call_id,
        toolName=name,
        output=encode(output, session_id),
        success=success,
    )


def log_incident(name: str, cause: BaseException) -> str:
    incident = secrets.token_hex(8)
    log.error("Tool %s failed; incident %s", name, incident, exc_info=cause)
    return incident


def _came_from_a_generator(cause: Exception) -> bool:
    """One of the tool's, which lay inside its answer and ran as that was converted."""
    return any(
        frame.f_code.co_flags & inspect.CO_GENERATOR
        and not frame.f_globals.get("__name__", "").startswith("handrail.")
        for frame, _ in traceback.walk_tb(cause.__traceback__)
    )


def _as_json(value: object, max_depth: int = jsontext.MAX_DEPTH) -> Any:
    """As `jsontext.plain`, but one NaN in a table of results should not cost the whole table."""
    # Converted once, because that uses up a generator.
    data = pydantic_core.to_jsonable_python(value, inf_nan_mode="constants", fallback=_as_list)
    try:
        return jsontext.plain(data, max_depth)
    except InvalidData:
        return jsontext.plain(_finite(data), max_depth)


def _as_list(value: Any) -> Any:
    """The arrays and numbers of NumPy, pandas and `array` all have this method."""
    return value.tolist()


def _finite(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _finite(item) for key, item in data.items()}
    if isinstance(data, list):
        return [_finite(item) for item in data]
    return None if isinstance(data, float) and not math.isfinite(data) else data


def _incident_error(name: str, incident: str) -> Output:
    message = f"An error occurred while executing {name}"
    return error("internal_error", message, {"incident_id": incident})


def _text_of(cause: BaseException) -> str:
    return encodable(describe(cause))
