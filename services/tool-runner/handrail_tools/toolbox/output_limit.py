"""Cutting a large output so that it is still JSON, and says that it was cut."""

import re

from handrail import jsontext
from handrail.tools import results
from handrail.tools.results import Output

_SMALLEST_FILE = 512
# In either alphabet, and in one piece or in lines as mail has it.
_BASE64 = re.compile(
    r"(?:(?<![\w+/\\-])|(?<=\\n))(?:[A-Za-z0-9+/_-]{60,}+(?:(?:\\r)?\\n)?+)++={0,2}"
)


def within_limit(output: Output, session_id: str, limit: int) -> Output:
    """`output`; or the same without its largest files; or its type, and the start of the rest."""
    size = _size(output, session_id)
    if size <= limit:
        return output
    marked = output | {"truncated": True, "original_bytes": output.get("original_bytes", size)}
    size = marked["original_bytes"]
    output = _without_base64(_with_fewer_attachments(marked, session_id, limit), session_id, limit)
    if _size(output, session_id) <= limit:
        return output
    cut = {
        "type": _start_of(output["type"], 100),
        "message": f"{_start_of(output['message'], limit // 4)} [output cut to {limit} bytes]",
        "truncated": True,
        "original_bytes": size,
    }
    for key in ("error", "operation_id", "was_edited", "review_message", "arguments"):
        if key in output and _size(cut | {key: output[key]}, session_id) < limit * 3 // 4:
            cut[key] = output[key]
    rest = {key: value for key, value in output.items() if key not in cut and key != "session_id"}
    room = limit - _size(cut | {"partial": ""}, session_id)
    return cut | {"partial": _start_of(jsontext.dumps(rest).decode(), room)}


def _with_fewer_attachments(output: Output, session_id: str, limit: int) -> Output:
    if not isinstance(output.get("attachments"), list):
        return output
    kept, excess = list(output["attachments"]), _size(output, session_id) - limit
    sizes = [len(jsontext.dumps(each)) for each in kept]
    for place in sorted(range(len(kept)), key=sizes.__getitem__, reverse=True):
        if excess <= 0 or sizes[place] < _SMALLEST_FILE:
            break
        # The start of a text is worth having, so that is left for the cut.
        if _is_a_file(kept[place]):
            kept[place] = {"type": "text", "text": _note("An attachment", sizes[place])}
            excess -= sizes[place] - len(jsontext.dumps(kept[place]))
    return output | {"attachments": kept}


def _is_a_file(attachment: object) -> bool:
    match attachment:
        case {"type": "image" | "audio"} | {"resource": {"blob": _}}:
            return True
    return False


def _without_base64(output: Output, session_id: str, limit: int) -> Output:
    """The start of an encoded file costs a model much, and tells it nothing."""
    if _size(output, session_id) <= limit:
        return output
    # What it finds lies within one string and splits no escape, so the rest is still JSON.
    text = _BASE64.sub(_noted, jsontext.dumps(output).decode())
    return dict(jsontext.loads_trusted(text))


def _noted(run: re.Match[str]) -> str:
    start = run[0][:_SMALLEST_FILE]
    is_a_file = len(start) == _SMALLEST_FILE and start not in (start.lower(), start.upper())
    return _note("Base64", len(run[0])) if is_a_file else run[0]


def _note(what: str, size: int) -> str:
    return f"[{what} of {size} bytes is left out, since the output would be too large]"


def _size(output: Output, session_id: str) -> int:
    return len(results.encode(output, session_id).encode())


def _start_of(text: str, room: int) -> str:
    """About as much of `text` as takes `room` bytes inside a JSON string, and never more."""
    text = text[:room]
    while (size := len(jsontext.dumps(text)) - 2) > room:
        text = text[: len(text) * room // size]
    return text
