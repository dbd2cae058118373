"""Frames as they cross the wire, so that one copy serves every socket."""

import struct
from collections.abc import Iterator
from typing import Any

from handrail import jsontext
from handrail.models.socket import WSMethod
from handrail_gateway import channels
from handrail_gateway.events import Entry

# The most that is joined into one write, which bounds what a stalled transport holds.
WRITE_BYTES = 64 * 1024

_FINAL_TEXT = 0x81
_MEDIUM, _LONG = struct.Struct("!BBH"), struct.Struct("!BBQ")
_PUSH = b'{"method":"%b","data":%b,"success":null,"channel":%b,"error":null'
_PUSH_WITH_CURSOR = _PUSH + b',"cursor":"%b.%x"}'
_TEXT_PUSH = _PUSH_WITH_CURSOR.replace(b"%b", WSMethod.TEXT_DELTA.encode(), 1)


def encoded_label(channel: channels.Channel) -> bytes:
    return jsontext.dumps(channels.label(channel))


def push(entry: Entry, label: bytes, epoch: bytes) -> bytes:
    if not entry.position:
        return _framed(_PUSH % (entry.method, entry.data, label) + b"}")
    return _framed(_PUSH_WITH_CURSOR % (entry.method, entry.data, label, epoch, entry.position))


def text_push(data: bytes, label: bytes, epoch: bytes, position: int) -> bytes:
    return _framed(_TEXT_PUSH % (data, label, epoch, position))


def reply(method: WSMethod, channel: str | None = None, **more: Any) -> bytes:
    envelope = {"method": method, "data": None, "success": True, "channel": channel, "error": None}
    return _framed(jsontext.dumps(envelope | more))


def failure(error: str) -> bytes:
    return reply(WSMethod.ERROR, success=False, error=error)


def pong(cursor: str | None) -> bytes:
    frame = {"method": WSMethod.HEARTBEAT, "data": "pong", "success": True}
    return _framed(jsontext.dumps(frame | {"cursor": cursor} if cursor else frame))


def texts(frames: bytes) -> Iterator[str]:
    """Undo the framing, for a server that does its own."""
    end = 0
    while end < len(frames):
        start, size = end + 2, frames[end + 1]
        if size >= 126:
            header = _MEDIUM if size == 126 else _LONG
            start, size = end + header.size, header.unpack_from(frames, end)[2]
        end = start + size
        yield frames[start:end].decode()


def _framed(text: bytes) -> bytes:
    size = len(text)
    if size < 126:
        return bytes((_FINAL_TEXT, size)) + text
    if size < 65536:
        return _MEDIUM.pack(_FINAL_TEXT, 126, size) + text
    return _LONG.pack(_FINAL_TEXT, 127, size) + text
