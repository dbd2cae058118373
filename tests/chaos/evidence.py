"""Reading a run's folder. Like the checker, this imports nothing of Handrail's."""

import base64
import hashlib
import json
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey


@dataclass
class Evidence:
    journal: list
    """What clients did and saw, in order."""
    ledger: list
    """The arguments of each call that really happened."""
    dispatches: list
    """When, and on which replica, each call began to run, and how its tool `fails`, if it does."""
    audit: list
    audit_hashes: list
    audit_fault: str | None
    """Why the export does not verify, if it does not."""
    stored: dict
    """The `reviews`, `operations`, `sessions` and `budgets` at the end, and where `markers` and
    `tokens` were found."""
    workers: list = field(default_factory=list)
    """Each start of the steady tools' worker."""

    @classmethod
    def read(cls, folder):
        export = (folder / "audit.jsonl").read_bytes()
        return cls(
            lines_of(folder / "journal.jsonl"),
            lines_of(folder / "ledger.jsonl"),
            lines_of(folder / "dispatches.jsonl"),
            *read_export(export, (folder / "audit.pub").read_text()),
            json.loads((folder / "stored.json").read_text()),
            lines_of(folder / "workers.jsonl"),
        )

    def notes(self, *kinds):
        return [note for note in self.journal if note["what"] in kinds]


def grouped(items, key):
    groups = defaultdict(list)
    for item in items:
        groups[item[key]].append(item)
    return groups


def seconds_of(timestamp):
    return datetime.fromisoformat(timestamp).timestamp()


def read_export(text, public_key):
    """The records, their hashes, and the first fault if any, by the formats in the manual."""
    records, hashes = [], []
    fault = _read_into(records, hashes, text.splitlines(), public_key) or _missing(records)
    for record in filter(lambda record: "kept" in record, records):
        record["details"] = record["details"] or record["kept"]
    return records, hashes, fault


def _read_into(records, hashes, lines, public_key):
    key = Ed25519PublicKey.from_public_bytes(base64.b64decode(public_key))
    version, head, line = json.loads(lines[0])["version"], bytes(32), {"type": None}
    for raw in lines[1:]:
        line = json.loads(raw)
        if line["type"] == "content":
            commitment = hashlib.sha256(raw.partition(b',"content":')[2][:-1]).hexdigest()
            if commitment != records[-1].pop("commitment", None):
                return f"the content of record {len(records)} has changed"
            records[-1] |= line["content"]
            continue
        if line["type"] == "record":
            head = hashlib.sha256(head + raw.partition(b',"record":')[2][:-1]).digest()
            records.append(line["record"])
            hashes.append(head.hex())
        if (line["seq"], line["hash"]) != (len(records), head.hex()):
            return f"the chain breaks at record {len(records)}"
        if line["type"] != "record":
            fields = [line[k] for k in ("type", "seq", "hash", "at", "checkpoints") if k in line]
            signed_as = version if line["type"] == "end" else 1
            statement = " ".join(map(str, ["handrail-audit", signed_as, *fields])).encode()
            try:
                key.verify(base64.b64decode(line["signature"] or ""), statement)
            except InvalidSignature:
                return f"the signature after record {len(records)} is wrong"
    return None if line["type"] == "end" else "it has no end"


def _missing(records):
    """A commitment that met no content needs a later record of its erasure."""
    unexplained = set()
    for record in records:
        if "commitment" in record:
            unexplained.add(record["node_exec_id"])
        elif record["event"] == "erased":
            unexplained -= set(record["details"]["node_exec_ids"])
    return f"content of {min(unexplained)} is missing" if unexplained else None


def lines_of(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]
