"""Checking a federation's stored ledger, and the files that it signs."""

from hashlib import sha256
from pathlib import Path

from kerbline.errors import InputError
from kerbline.ledger.dag_records import (
    FORMAT_VERSION,
    Body,
    Checkpoint,
    Closing,
    Genesis,
    Upload,
    body_of,
)
from kerbline.ledger.record import Record
from kerbline.ledger.store import AuditError, Store


def audit(path: Path) -> dict[str, int]:
    """Count the checkpoints and the uploads, or raise AuditError at the first bad record."""
    with Store(path) as store:
        auditor = _Auditor(store)
        records = store.audit(auditor.object_to)
        if not auditor.closing:
            raise store.fault(records + 1, "is missing: the ledger was never closed")
    for name, digest in auditor.closing.file_sha256.items():
        file = path.with_name(Path(name).name)
        if not file.is_file() or sha256(file.read_bytes()).digest() != digest:
            raise AuditError(f"{file} is missing, or is not the file that the ledger signed.")
    return {"blocks": auditor.checkpoints, "transactions": auditor.uploads}


class _Auditor:
    def __init__(self, store: Store) -> None:
        self.store, self.checkpoints, self.uploads = store, 0, 0
        self.head: Record | None = None
        self.closing: Closing | None = None

    def object_to(self, record: Record) -> str | None:
        body = body_of(record)
        if self.head is None:
            return self._begin(record, body)
        if body is None or isinstance(body, Genesis) or self.closing:
            return "has no place in this ledger"
        if isinstance(body, Upload):
            self.uploads += 1
            if len(set(record.parents)) != 2 or not body.shows_work(record, self.genesis.work_bits):
                return "lacks its two parents or its proof of work"
        elif record.author != self.head.author:
            return "is not signed by the authority"
        elif isinstance(body, Checkpoint | Closing):
            if record.parents != (self.head.id,):
                return "does not follow the last checkpoint"
            self.head, self.closing = record, body if isinstance(body, Closing) else None
            self.checkpoints += isinstance(body, Checkpoint)
        if isinstance(body, Upload | Checkpoint) and self.genesis.keeps_weights:
            query = "SELECT CAST(weights AS BLOB) FROM weights WHERE id = ?"
            (weights,) = self.store.sql.execute(query, (record.id,)).fetchone() or [None]
            if sha256(weights or b"").digest() != body.weights_sha256:
                return "has weights that are missing or altered"
        return None

    def _begin(self, record: Record, body: Body | None) -> str | None:
        if not isinstance(body, Genesis):
            return "is not a genesis"
        if body.format_version > FORMAT_VERSION:
            raise InputError(f"{self.store.path} was written by a newer Kerbline. Upgrade it.")
        self.genesis, self.head = body, record
        return None if body.identities == self.store.identities() else "registers other identities"
