"""Turning what a tool returned or raised into what the model is told."""

import logging
import secrets
from typing import Any

from handrail import jsontext
from handrail.errors import HandrailError, describe
from handrail.models import (
    ErrorResponse,
    NeedLoginResponse,
    StreamToolOutputAvailable,
    ToolResponseBase,
)

Output = dict[str, Any]
"""Checked JSON data with `type` and `message`."""

_FAILURES = ("error", "need_login", "outcome_unknown")

log = logging.getLogger("handrail.tools")


class ToolError(HandrailError):
    """A failure that the model may read. The text of any other exception stays in the log."""

    def __init__(
        self, message: str, *, code: str = "tool_error", details: dict[str, Any] | None = None
    ) -> None:
        super().__init__(message)
        self.code = code
        self.details = details


class OutcomeUnknown(HandrailError):
    """Raised by a tool that cannot tell whether its effect happened. The model reads the text."""


def error(code: str, message: str, details: dict[str, Any] | None = None) -> Output:
    return {"type": "error", "message": message, "error": code, "details": details}


def need_login(name: str) -> Output:
    return {"type": "need_login", "message": f"Please sign in to use {name}"}


def outcome_unknown(name: str, cause: str) -> Output:
    message = (
        f"{name} may have run: {cause}. Do not retry; a person must check whether it took effect."
    )
    return {"type": "outcome_unknown", "message": message}


def returned(name: str, value: object) -> Output:
    """The output of a tool that ran to its end, even if its answer cannot be sent."""
    try:
        if isinstance(value, ToolResponseBase):
            return dict(jsontext.plain(value, jsontext.MAX_DEPTH + 1))
        return {"type": "result", "message": f"{name} succeeded", "data": jsontext.plain(value)}
    except Exception as cause:
        incident = log_incident(name, cause)
        if is_failure(value):
            return _incident_error(name, incident)
        message = (
            f"{name} succeeded, but its answer cannot be represented as JSON "
            f"(incident {incident}). Do not run it again."
        )
        return {"type": "result", "message": message, "data": None, "incident_id": incident}


def raised(name: str, cause: BaseException, expose: bool = False) -> Output:
    """The output of a tool that raised `cause`."""
    if isinstance(cause, OutcomeUnknown):
        return outcome_unknown(name, _text_of(cause).rstrip("."))
    if isinstance(cause, ToolError):
        try:
            return error(cause.code, _text_of(cause), jsontext.plain(cause.details))
        except Exception as refusal:
            log_incident(name, refusal)
            return error(cause.code, _text_of(cause))
    output = _incident_error(name, log_incident(name, cause))
    if expose:
        output["error"] = f"{type(cause).__name__}: {_text_of(cause)}"
    return output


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


def _incident_error(name: str, incident: str) -> Output:
    message = f"An error occurred while executing {name}"
    return error("internal_error", message, {"incident_id": incident})


def _text_of(cause: BaseException) -> str:
    return describe(cause).encode(errors="backslashreplace").decode()
