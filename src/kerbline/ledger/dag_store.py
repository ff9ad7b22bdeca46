"""A federation's ledger as its authority keeps it: the door, the weights and the checkpoints."""

from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path

from kerbline.ledger.dag_records import (
    Checkpoint,
    Closing,
    Genesis,
    Repair,
    Ruling,
    Upload,
    body_of,
)
from kerbline.ledger.record import Record
from kerbline.ledger.signing import Signer
from kerbline.ledger.store import AuditError, Store

FILE = "dag.sqlite"
AUTHORITY = "rsu"


class DagStore:
    def __init__(
        self, folder: Path, members: Mapping[bytes, str], work_bits: int, keep_weights: bool
    ) -> None:
        self.signer, self.store = Signer(), Store(folder / FILE, write=True)
        self.genesis = Genesis({self.signer.public: AUTHORITY, **members}, work_bits, keep_weights)
        self.store.sql.execute("PRAGMA journal_mode = MEMORY")  # a stopped run starts anew
        self.store.sql.execute("CREATE TABLE weights (id BLOB UNIQUE, weights BLOB)")
        self.store.register(self.genesis.identities)
        self.head = self._append(self.genesis.signed(self.signer, []))

    def admit(self, record: Record, weights: bytes) -> str:
        """Store an upload, or say why not. The cheap checks come first, against flooding."""
        upload = body_of(record)
        if record.author not in self.genesis.identities:
            return "its identity is not registered"
        if not isinstance(upload, Upload) or not upload.shows_work(record, self.genesis.work_bits):
            return "it is not an upload with a proof of work"
        if not record.is_authentic() or sha256(weights).digest() != upload.weights_sha256:
            return "its signature does not hold"
        if self.store.position(record.id):
            return "its id is already in the ledger: it is a replay"
        if len(set(record.parents)) != 2 or not all(map(self.store.position, record.parents)):
            return "it does not approve two records of the ledger"
        self._append(record, weights)
        return ""

    def read(self, upload_id: bytes) -> tuple[Upload, bytes]:
        """An upload and its weights, checked against the hash that its author signed."""
        query = "SELECT record, weights FROM records JOIN weights USING (id) WHERE id = ?"
        data, weights = self.store.sql.execute(query, (upload_id,)).fetchone()
        record = Record.decode(data)
        upload = body_of(record)
        if not (
            record.id == upload_id
            and isinstance(upload, Upload)
            and sha256(weights).digest() == upload.weights_sha256
        ):
            raise AuditError(f"{self.store.path}: an upload was altered after it was admitted.")
        return upload, weights

    def repair(self, orphans: list[bytes], time_s: float) -> bytes:
        return self._append(Repair(time_s).signed(self.signer, orphans))

    def checkpoint(self, version: int, time_s: float, model: bytes, rulings: list[Ruling]) -> bytes:
        body = Checkpoint(version, time_s, sha256(model).digest(), rulings)
        self.head = self._append(body.signed(self.signer, [self.head]), model)
        return self.head

    def close(self, files: Mapping[str, bytes]) -> dict[str, bytes]:
        """Sign the files that will lie beside the ledger, and give the ledger's own."""
        closing = Closing({name: sha256(content).digest() for name, content in files.items()})
        self._append(closing.signed(self.signer, [self.head]))
        if not self.genesis.keeps_weights:
            self.store.sql.executescript("DELETE FROM weights; VACUUM")
        self.store.close()
        return {FILE: self.store.path.read_bytes()}

    def _append(self, record: Record, weights: bytes | None = None) -> bytes:
        with self.store.transaction():
            self.store.append([record])
            if weights is not None:
                self.store.sql.execute("INSERT INTO weights VALUES (?, ?)", (record.id, weights))
        return record.id
