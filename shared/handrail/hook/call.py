"""The tool call that a client is about to make, as it writes it on standard input."""

import json
from typing import Any, BinaryIO, NamedTuple

from handrail.hook.blocked import Blocked

# The review service takes no more by default.
MAX_INPUT_BYTES = 4 * 1024**2


class Call(NamedTuple):
    session: str
    tool: str
    input: dict[str, Any]
    folder: str


def read_call(stream: BinaryIO, event: str) -> Call:
    text = stream.read(MAX_INPUT_BYTES + 1)
    if len(text) > MAX_INPUT_BYTES:
        raise Blocked(f"The hook's input is over {MAX_INPUT_BYTES} bytes. Make a smaller call.")
    try:
        given = json.loads(text)
        # Python also reads NaN and lone surrogates, which could not be sent on.
        json.dumps(given, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError) as error:
        raise Blocked(f"The hook's input is not valid JSON: {error}") from None
    if not isinstance(given, dict) or given.get("hook_event_name") != event:
        raise Blocked(f"The hook's input must be an object whose hook_event_name is {event}.")
    for name in ("session_id", "tool_name"):
        if not (isinstance(given.get(name), str) and given[name]):
            raise Blocked(f"The hook's input must have text in {name}.")
    if not isinstance(given.get("tool_input"), dict):
        raise Blocked("The hook's input must have an object in tool_input.")
    folder = str(given.get("cwd") or "")
    return Call(given["session_id"], given["tool_name"], given["tool_input"], folder)
