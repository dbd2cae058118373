"""Reading a run's folder. Like the checker, this imports nothing of Handrail's."""

import base64
import hashlib
import json
from collections import defaultdict
from dataclasses import dataclass

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey


@dataclass
class Evidence:
    journal: list
    """What clients did and saw, in order."""
    ledger: list
    """The arguments of each refund that really happened."""
    audit: list
    audit_fault: str | None
    """Why the export does not verify, if it does not."""
    stored: dict
    """The `reviews` and `operations` that the services list at the end."""

    @classmethod
    def read(cls, folder):
        export = (folder / "audit.jsonl").read_bytes()
        return cls(
            _lines(folder / "journal.jsonl"),
            _lines(folder / "ledger.jsonl"),
            *read_export(export, (folder / "audit.pub").read_text()),
            json.loads((folder / "stored.json").read_text()),
        )

    def notes(self, *kinds):
        return [note for note in self.journal if note["what"] in kinds]


def grouped(items, key):
    groups = defaultdict(list)
    for item in items:
        groups[item[key]].append(item)
    return groups


def read_export(text, public_key):
    """The records, and the first fault if any, by the format as docs/audit.md gives it."""
    key = Ed25519PublicKey.from_public_bytes(base64.b64decode(public_key))
    records, head, line = [], bytes(32), {"type": None}
    for raw in text.splitlines()[1:]:
        line = json.loads(raw)
        if line["type"] == "record":
            head = hashlib.sha256(head + raw.partition(b',"record":')[2][:-1]).digest()
            records.append(line["record"])
        if (line["seq"], line["hash"]) != (len(records), head.hex()):
            return records, f"the chain breaks at record {len(records)}"
        if line["type"] != "record":
            fields = [line[k] for k in ("type", "seq", "hash", "at", "checkpoints") if k in line]
            statement = " ".join(map(str, ["handrail-audit", 1, *fields])).encode()
            try:
                key.verify(base64.b64decode(line["signature"] or ""), statement)
            except InvalidSignature:
                return records, f"the signature after record {len(records)} is wrong"
    return records, None if line["type"] == "end" else "it has no end"


def _lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]
