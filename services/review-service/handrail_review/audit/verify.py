"""Checking an export, a line at a time, with nothing but the public keys."""

import codecs
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import BinaryIO

import msgspec

from handrail.errors import HandrailError
from handrail.models import AuditEvent
from handrail_review.audit import chain
from handrail_review.audit.gaps import Gap, Gaps
from handrail_review.audit.keys import PublicKey

# Far above the largest record: a request body of 4 MiB, with every character escaped.
MAX_LINE_BYTES = 256 * 1024**2

_AnyLine = chain.Header | chain.Record | chain.Content | chain.Checkpoint | chain.End
_DECODER = msgspec.json.Decoder(_AnyLine)


class _Erasure(msgspec.Struct):
    node_exec_ids: list[str] = []


class _Body(msgspec.Struct):
    """As much of a record as bears on its content."""

    event: str = ""
    node_exec_id: str = ""
    commitment: str | None = None
    details: msgspec.Raw = msgspec.Raw(b"{}")


class Unverified(HandrailError):
    """The first fault in an export."""

    def __init__(self, problem: str, line: int, record: int | None) -> None:
        super().__init__(f"Line {line}: {problem}")
        self.line = line
        self.record = record
        """The first record that cannot be trusted, if the fault lies with records."""


@dataclass(frozen=True)
class Verified:
    records: int
    checkpoints: int
    exported_at: str
    head: str
    """`seq:hash` of the last record, which a later export must hold too."""
    erased: int = 0
    """The records whose content an erasure has removed."""


def verify(
    file: BinaryIO,
    keys: Iterable[PublicKey],
    anchors: Mapping[int, str] | None = None,
    max_line_bytes: int = MAX_LINE_BYTES,
) -> Verified:
    """Raise `Unverified` at the first fault. `anchors` are hashes known from elsewhere, by seq."""
    with closing(_Verifier(file, keys, anchors or {}, max_line_bytes)) as verifier:
        try:
            return verifier.run()
        except sqlite3.OperationalError as error:
            raise HandrailError(f"Cannot keep a temporary file in TMPDIR: {error}") from None


class _Verifier:
    def __init__(
        self, file: BinaryIO, keys: Iterable[PublicKey], anchors: Mapping[int, str], longest: int
    ) -> None:
        self._keys = {key.text: key for key in keys}
        self._anchors = anchors
        self._lines = self._read(file, longest)
        self._line = 0
        self._seq = 0
        self._head = chain.START
        self._signed_seq = 0
        self._checkpoints = 0
        self._version = chain.PLAIN
        self._awaited: tuple[_Body, Gap] | None = None
        """The last record, if the next line should be its content."""
        self._gaps = Gaps()

    def close(self) -> None:
        self._gaps.close()

    def run(self) -> Verified:
        self._check_header()
        for text in self._lines:
            line = self._parse(text)
            if self._awaited and not isinstance(line, chain.Content):
                self._note_gap(*self._awaited)
            match line:
                case chain.Content() as content:
                    self._check_content(content)
                case chain.Record() as record:
                    self._check_record(record)
                case chain.Checkpoint() as checkpoint:
                    self._check_signed(checkpoint)
                    self._checkpoints += 1
                case chain.End() as end:
                    return self._check_end(end)
                case _ if text.startswith(b'{"type":"content"'):
                    raise self._fault(f"the content of record {self._seq} was changed", self._seq)
                case _:
                    problem = f"record {self._seq + 1} or a checkpoint was changed or cut short"
                    raise self._fault(f"{problem}: the line cannot be read", self._seq + 1)
        problem = f"the export is cut off after record {self._seq}, before its own checkpoint"
        raise self._fault(problem, self._seq + 1)

    def _read(self, file: BinaryIO, longest: int) -> Iterator[bytes]:
        while text := file.readline(longest + len(b"\r\n")):
            self._line += 1
            text = text.rstrip(b"\r\n")
            if len(text) > longest:
                raise self._fault(f"the line is over {longest} bytes")
            if self._line == 1:
                text = text.removeprefix(codecs.BOM_UTF8)
            if text.strip():
                yield text

    def _parse(self, text: bytes) -> _AnyLine | None:
        try:
            line: _AnyLine = _DECODER.decode(text)
        except (ValueError, RecursionError):
            return None
        # A repeated key, say, would let other programs read what was not checked.
        return line if line.encode()[:-1] == text.strip() else None

    def _check_header(self) -> None:
        header = self._parse(next(self._lines, b""))
        if not isinstance(header, chain.Header) or header.format != chain.FORMAT:
            raise self._fault(
                "this is not a Handrail audit export, or it has been reformatted or saved as "
                "UTF-16; verify the file as `handrail audit export --output` wrote it"
            )
        if header.version not in chain.VERSIONS:
            raise self._fault(
                f"the export is of version {header.version}; "
                f"this Handrail reads up to {max(chain.VERSIONS)}"
            )
        self._version = header.version

    def _check_record(self, record: chain.Record) -> None:
        due = self._seq + 1
        head = chain.link(self._head, bytes(record.record))
        if record.seq != due and record.hash != head.hex():
            raise self._misplaced(record.seq, due)
        if record.seq != due or record.hash != head.hex():
            raise self._fault(f"record {due} was changed", due)
        if self._anchors.get(due, record.hash) != record.hash:
            raise self._fault(f"record {due} differs from the anchor: history was rewritten", 1)
        self._seq, self._head = due, head
        try:
            self._read_body(msgspec.json.decode(record.record, type=_Body))
        except ValueError:
            raise self._fault(f"record {due} is not one that Handrail writes", due) from None

    def _read_body(self, body: _Body) -> None:
        if body.event == AuditEvent.ERASED:
            self._gaps.account_for(msgspec.json.decode(body.details, type=_Erasure).node_exec_ids)
        if body.commitment is None:
            return
        if self._version == chain.PLAIN:
            raise self._fault(
                f"record {self._seq} is erasable, but an export of version 1 has no content",
                self._seq,
            )
        self._awaited = body, Gap(self._seq, self._line)

    def _check_content(self, content: chain.Content) -> None:
        if self._awaited is None or content.seq != self._seq:
            raise self._fault(f"the content of record {content.seq} is out of place", content.seq)
        if chain.commitment_to(bytes(content.content)) != self._awaited[0].commitment:
            raise self._fault(f"the content of record {self._seq} was changed", self._seq)
        self._awaited = None

    def _note_gap(self, body: _Body, gap: Gap) -> None:
        self._gaps.add(body.node_exec_id, gap)
        self._awaited = None

    def _misplaced(self, found: int, due: int) -> Unverified:
        line = self._line
        if found < due:
            return Unverified(f"record {found} comes again in the place of record {due}", line, due)
        for text in self._lines:
            if isinstance(later := self._parse(text), chain.Record) and later.seq == due:
                return Unverified(f"record {due} was reordered, to line {self._line}", line, due)
        return Unverified(f"record {due} was removed", line, due)

    def _check_signed(self, signed: chain.Signed) -> None:
        if signed.key is None:
            raise self._fault(
                "the export is unsigned, so it proves nothing; "
                "set HANDRAIL_AUDIT_KEY on the review service and export again"
            )
        if signed.key not in self._keys:
            raise self._fault(
                f"the checkpoint is signed by {signed.key[:44]}, which is not a key that you gave; "
                "if the key was rotated, give the earlier public key too"
            )
        version = self._version if isinstance(signed, chain.End) else chain.PLAIN
        if not signed.is_signed_by(self._keys[signed.key], version):
            raise self._fault("the checkpoint was changed: its signature is wrong")
        if signed.seq > self._seq:
            raise self._misplaced(signed.seq, self._seq + 1)
        if signed.seq < self._seq:
            problem = f"record {signed.seq + 1} was added or moved before the checkpoint"
            raise self._fault(f"{problem} of record {signed.seq}", signed.seq + 1)
        if signed.hash != self._head.hex():
            first = self._signed_seq + 1
            problem = f"a record from {first} to {signed.seq} was changed"
            raise self._fault(f"{problem}, and the hashes computed again", first)
        self._signed_seq = signed.seq

    def _check_end(self, end: chain.End) -> Verified:
        self._check_signed(end)
        if end.checkpoints != self._checkpoints:
            raise self._fault(
                f"the export had {end.checkpoints} stored checkpoints, and has {self._checkpoints}"
            )
        if (last := max(self._anchors, default=0)) > end.seq:
            problem = f"the log ends at record {end.seq}, before the anchor at record {last}"
            raise self._fault(problem, end.seq + 1)
        if next(self._lines, None):
            raise self._fault("something was added after the export's end")
        if gap := self._gaps.first_unaccounted():
            problem = f"the content of record {gap.seq} was removed, with no erasure on record"
            raise Unverified(problem, gap.line, gap.seq)
        head = f"{end.seq}:{end.hash}"
        return Verified(end.seq, end.checkpoints, end.at, head, self._gaps.count)

    def _fault(self, problem: str, record: int | None = None) -> Unverified:
        return Unverified(problem, max(self._line, 1), record)
