"""The stream, audit exports, settings and conditions."""

import gzip
import io
import json
import struct
from contextlib import suppress
from pathlib import Path

from msgspec.structs import asdict
from pydantic import TypeAdapter, ValidationError
from rstream import AMQPMessage

from handrail import jsontext
from handrail.models.base import LONGEST_SECONDS
from handrail.models.events import TextDeltaEvent
from handrail_review.audit.keys import PublicKey
from handrail_review.audit.verify import Unverified, verify
from handrail_service.cel import parser
from handrail_service.cel.reads import reads_of
from handrail_service.configuration.settings import Duration
from handrail_service.stream.batches import read_batch
from handrail_service.stream.cursors import cursor_of, locate
from handrail_service.stream.events import plain_piece
from handrail_service.stream.records import read_record

_STORED = Path(__file__).parents[3] / "services/review-service/tests"
_EXPORTS = [(_STORED / f"audit-export-v{version}.jsonl").read_bytes() for version in (1, 2)]
_KEYS = [PublicKey(json.loads(_EXPORTS[0].splitlines()[-1])["key"])]
_VERIFIED = [verify(io.BytesIO(export), _KEYS) for export in _EXPORTS]
_DURATION = TypeAdapter(Duration)
_RECORD = bytes(AMQPMessage(body=b'{"a":1}\n{}', application_properties={"traceparent": "00"}))
_NESTED = struct.pack("!I", len(_RECORD)) + _RECORD


def records(data):
    """It never raises, and never reads the records beside its own."""
    for traced in (False, True):
        alone = read_record(7, data, 0, len(data), traced)
        assert isinstance(alone.body, bytes)
        assert len(alone.body) <= len(data)
        assert (
            read_record(7, _RECORD + data + _RECORD, len(_RECORD), len(_RECORD + data), traced)
            == alone
        )


def batches(data):
    """Each record is read, or else the batch is owned up to. The broker checks only its size."""
    head, packed = data[:3].ljust(3, b"\0"), data[3:]
    entry = head + struct.pack("!II", 0, len(packed)) + packed
    messages, next_offset, end = read_batch(7, entry, 0, traced=False)
    assert (next_offset, end) == (7 + int.from_bytes(head[1:]), len(entry))
    offsets = [message.offset for message in messages]
    if any(message.is_unreadable for message in messages):
        assert offsets == [next_offset - 1]
    else:
        assert offsets == list(range(7, next_offset))


def cursors(data):
    """Only a cursor of this stream has a position."""
    position = locate(data.decode(errors="replace"), "epoch")
    if position is not None:
        assert data.startswith(b"epoch.")
        assert 0 <= position < 2**128
        assert locate(cursor_of("epoch", position), "epoch") == position


def text_pieces(data):
    """The quick way of reading a piece takes only what the models would, and reads the same."""
    if piece := plain_piece(data, len(data)):
        event = TextDeltaEvent.model_validate(jsontext.loads(data))
        assert asdict(piece) == {name: getattr(event, name, None) for name in asdict(piece)}


def durations(data):
    with suppress(ValidationError):
        assert 0 < _DURATION.validate_python(data.decode(errors="replace")) <= LONGEST_SECONDS


def audit_exports(data):
    """No export verifies but those that were signed."""
    with suppress(Unverified):
        assert verify(io.BytesIO(data), _KEYS) in _VERIFIED


def cel(data):
    """A refusal is one of our own sentences, and a tree can be walked."""
    try:
        tree = parser.parse(data.decode(errors="replace"))
    except ValueError as error:
        assert str(error).startswith(("is not valid CEL: ", "is over "))
    else:
        assert tree.depth <= parser.MAX_DEPTH
        reads_of(tree)


SEEDS = {
    records: [_RECORD, bytes(AMQPMessage(body=b"{}"))],
    batches: [b"\x80\0\2" + 2 * _NESTED, b"\x90\0\1" + gzip.compress(_NESTED, mtime=0)],
    cursors: [b"epoch.1f00000002"],
    text_pieces: [
        b'{"event_type":"text_delta","user_id":"u","graph_id":"g","graph_exec_id":"r","offset":3,'
        rb'"node_exec_id":"s","node_id":"n","text":"\ud83d\ude00","agent":"a","event_id":"e"}'
    ],
    durations: [b"90", b"1h 30m", b"0.5ms"],
    audit_exports: _EXPORTS,
    cel: [
        b"data.items.all(x, x.price * 2 <= 0x1Fu) && !has(data.a) || data['b'][0] in [1.5e3, null]",
        rb"""size(b'\xff\101') > 0 ? {"k": r'\d'} : '''\u00e9'''.matches("a") // why""",
    ],
}
