"""What a service's answer says of a call."""

import base64
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from handrail import jsontext
from handrail.errors import InvalidData
from handrail.models import ToolResponseBase
from handrail.tools import OutcomeUnknown, ToolError
from handrail_service.process.concealment import without
from handrail_tools.rest_services.operations import is_json

# A model needs these for the next page, for what it has made, and to try again.
_SHOWN_HEADERS = ("link", "location", "retry-after", "etag")
_MAX_QUOTED = 500


@dataclass
class Answer:
    status: int
    headers: Mapping[str, str]
    content: bytes
    is_whole: bool


def result_of(
    answer: Answer, service: str, is_read_only: bool, secrets: Collection[str]
) -> ToolResponseBase:
    """Raises `ToolError` if the call failed, and `OutcomeUnknown` if it may have taken effect.

    Some services quote the `secrets` that they were sent.
    """
    said, status = f"{service} answered HTTP {answer.status}", answer.status
    fields: dict[str, Any] = {"http_status": status} | _body_of(answer, secrets)
    shown = {name: answer.headers[name] for name in _SHOWN_HEADERS if name in answer.headers}
    if shown:
        fields["headers"] = without(secrets, shown)
    if 200 <= status < 300:
        cut = "" if answer.is_whole else ", and only the start of its answer could be read"
        return ToolResponseBase(type="result", message=said + cut, **fields)
    if 300 <= status < 400:
        said += ", a redirect, which is not followed"
    if (data := fields["data"]) is not None:
        text = data if isinstance(data, str) else jsontext.dumps(data).decode()
        said += f": {text[:_MAX_QUOTED]}"
    if is_read_only or (400 <= status < 500 and status != 408):
        fields.pop("attachments", None)
        raise ToolError(said, code="http_error", details=fields)
    raise OutcomeUnknown(said)


def _body_of(answer: Answer, secrets: Collection[str]) -> dict[str, Any]:
    kind, _, options = answer.headers.get("content-type", "").lower().partition(";")
    if not answer.content:
        return {"data": None}
    if kind.startswith("image/") and "xml" not in kind and answer.is_whole:
        image = {
            "type": "image",
            "mimeType": kind,
            "data": base64.b64encode(answer.content).decode(),
        }
        return {"data": None, "attachments": [image]}
    charset = options.partition("charset=")[2].partition(";")[0].strip('" ') or "utf-8-sig"
    try:
        text = answer.content.decode(charset, errors="replace")
    except (LookupError, ValueError):
        text = answer.content.decode(errors="replace")
    if "\0" in text or text.count("\ufffd") > len(text) // 10 + 1:
        return {"data": f"({len(answer.content)} bytes of {kind or 'binary data'}, not shown)"}
    if is_json(kind):
        with suppress(InvalidData):
            return {"data": without(secrets, jsontext.loads(text))}
    return {"data": without(secrets, text.encode(errors="replace").decode())}
