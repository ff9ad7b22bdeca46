"""Records and registered identities in one SQLite file, and the audit of that file."""

import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import Self

from kerbline.errors import InputError
from kerbline.ledger.record import Record

FORMAT_VERSION = 1
_APPLICATION = int.from_bytes(b"Kerb")
_SCHEMA = (
    "CREATE TABLE records (position INTEGER PRIMARY KEY, id BLOB UNIQUE, record BLOB)",
    "CREATE TABLE identities (key BLOB PRIMARY KEY, name TEXT) WITHOUT ROWID",
    "CREATE TABLE notes (name TEXT PRIMARY KEY, value BLOB) WITHOUT ROWID",
    f"PRAGMA application_id = {_APPLICATION}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
_SEAL = "seal"  # a running hash of the ids, which shows that the last records are missing


class LedgerError(Exception):
    """The ledger cannot do what was asked. The command line exits with status 1."""


class AuditError(LedgerError):
    """A stored ledger is altered or damaged. The message says where."""


class Store:
    """An append-only list of records, numbered from 1.

    With `write`, a missing file is created. With `durable` too, each write is on the disk when
    it returns. Close the store, or use it in a `with` block.
    """

    def __init__(self, path: Path, *, write: bool = False, durable: bool = False) -> None:
        self.path, self._write = path, write
        if not write and not path.is_file():
            raise InputError(f"There is no ledger at {path}.")
        with self._explained():
            address = f"{path.resolve().as_uri()}?mode={'rwc' if write else 'ro'}"
            self.sql = sqlite3.connect(address, uri=True, isolation_level=None)
        try:
            self._prepare(durable)
        except (InputError, LedgerError):
            self.sql.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._write:
            with suppress(sqlite3.Error):  # failing that, the log stays beside the file, intact
                self.sql.execute("PRAGMA journal_mode = DELETE")
        self.sql.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Reads inside see one moment; writes inside are stored together or not at all."""
        if self.sql.in_transaction:
            yield
            return
        with self._explained(), self.sql:
            self.sql.execute("BEGIN")
            yield

    def register(self, identities: Mapping[bytes, str]) -> None:
        """Name the public keys that may author records."""
        with self.transaction():
            self.sql.executemany("REPLACE INTO identities VALUES (?, ?)", identities.items())

    def identities(self) -> dict[bytes, str]:
        with self._explained():
            return dict(self.sql.execute("SELECT key, name FROM identities"))

    def append(self, records: Iterable[Record]) -> None:
        """Parents come before their children. Nothing is checked here: that is `audit`'s job."""
        with self.transaction():
            seal = self.note(_SEAL) or b""
            for record in records:
                row = (record.id, record.encode())
                self.sql.execute("INSERT INTO records (id, record) VALUES (?, ?)", row)
                seal = sha256(seal + record.id).digest()
            self.set_note(_SEAL, seal)

    def set_note(self, name: str, value: bytes) -> None:
        """Keep a small, unsigned value beside the records."""
        with self.transaction():
            self.sql.execute("REPLACE INTO notes VALUES (?, ?)", (name, value))

    def note(self, name: str) -> bytes | None:
        query = "SELECT CAST(value AS BLOB) FROM notes WHERE name = ?"
        with self._explained():
            row = self.sql.execute(query, (name,)).fetchone()
        return row[0] if row else None

    def position(self, record_id: bytes) -> int | None:
        with self._explained():
            row = self.sql.execute("SELECT position FROM records WHERE id = ?", (record_id,))
            return next((position for (position,) in row), None)

    def __len__(self) -> int:
        with self._explained():
            return self.sql.execute("SELECT max(position) FROM records").fetchone()[0] or 0

    def __iter__(self) -> Iterator[Record]:
        return self.records()

    def records(self, after: int = 0) -> Iterator[Record]:
        """The records past position `after`, in order, each checked against its stored id."""
        query = (
            "SELECT position, id, CAST(record AS BLOB) FROM records WHERE position > ? ORDER BY 1"
        )
        with self._explained():
            rows = self.sql.execute(query, (after,))
            for expected, (position, stored_id, data) in enumerate(rows, after + 1):
                if position != expected:
                    raise self.fault(expected, "is missing")
                try:
                    record = Record.decode(data or b"")
                except ValueError:
                    raise self.fault(position, "has been altered: it cannot be read") from None
                if record.id != stored_id:
                    raise self.fault(position, "has been altered: it does not match its hash")
                yield record

    def audit(
        self, check: Callable[[Record], str | None] | None = None, roots: Collection[bytes] = ()
    ) -> int:
        """Count the records, or raise AuditError at the first bad one.

        `check` sees each sound record in order, and may object with words such as "spends twice".
        `roots` are ids that may be parents without being stored.
        """
        with self.transaction():
            authors, seal, position = self.identities(), b"", 0
            for position, record in enumerate(self, 1):
                if record.author not in authors:
                    raise self.fault(position, "has an author who is not registered")
                if not record.is_authentic():
                    raise self.fault(position, "has a bad signature")
                parents = (self.position(parent) for parent in set(record.parents) - set(roots))
                if any(parent is None or parent >= position for parent in parents):
                    raise self.fault(position, "has a parent that is missing")
                if check and (objection := check(record)):
                    raise self.fault(position, objection)
                seal = sha256(seal + record.id).digest()
            if seal != (self.note(_SEAL) or b""):
                raise self.fault(position + 1, "is missing: the ledger is cut short or reordered")
            (verdict,) = self.sql.execute("PRAGMA integrity_check(1)").fetchone()
            if verdict != "ok":
                raise AuditError(f"{self.path} is damaged: {' '.join(verdict.split())}.")
        return position

    def fault(self, position: int, objection: str) -> AuditError:
        return AuditError(f"{self.path}: block {position} {objection}.")

    def _prepare(self, durable: bool) -> None:
        with self._explained():
            self.sql.execute(f"PRAGMA synchronous = {'FULL' if durable else 'OFF'}")
            self.sql.execute("PRAGMA page_size = 8192")
            if self._write and not self.sql.execute("SELECT 1 FROM sqlite_master").fetchall():
                with self.transaction():
                    for statement in _SCHEMA:
                        self.sql.execute(statement)
            if self.sql.execute("PRAGMA application_id").fetchone() != (_APPLICATION,):
                raise AuditError(f"{self.path} is damaged: it is not a Kerbline ledger.")
            if self.sql.execute("PRAGMA user_version").fetchone()[0] > FORMAT_VERSION:
                raise InputError(
                    f"{self.path} was written by a newer Kerbline. Upgrade to open it."
                )
            if durable:
                for setting in ("journal_mode = WAL", "cache_size = -8000", "secure_delete = FAST"):
                    self.sql.execute(f"PRAGMA {setting}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            if self._write:
                advice = "Check that its disk has room and that the file is intact."
                raise LedgerError(f"Cannot write to {self.path}: {error}. {advice}") from None
            raise AuditError(f"{self.path} is damaged or unreadable: {error}.") from None
