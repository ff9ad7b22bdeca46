"""An accountant's SQLite file: private to its owner, versioned, and written durably."""

import sqlite3
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kerbline.errors import InputError

FORMAT_VERSION = 1
OWNER_ONLY = 0o600
WAIT_S = 30.0
_APPLICATION = int.from_bytes(b"KerP")
_SCHEMA = (
    "CREATE TABLE budget (epsilon REAL NOT NULL)",
    "CREATE TABLE places (x_m REAL NOT NULL, y_m REAL NOT NULL,"
    " report_x_m REAL NOT NULL, report_y_m REAL NOT NULL, epsilon REAL NOT NULL)",
    f"PRAGMA application_id = {_APPLICATION}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class Store:
    """Opens `path`, or memory if that is None. Only with a `budget` is a new account made."""

    def __init__(self, path: Path | None, budget: float | None) -> None:
        self._path, self._lock = path, threading.Lock()
        with self._explained():
            if path and budget:
                with suppress(FileExistsError):
                    path.touch(OWNER_ONLY, exist_ok=False)
            address = f"{path.resolve().as_uri()}?mode=rw" if path else ":memory:"
            self._sql = sqlite3.connect(
                address, timeout=WAIT_S, isolation_level=None, check_same_thread=False, uri=True
            )
        try:
            self._prepare(budget)
        except InputError:
            self.close()
            raise

    def close(self) -> None:
        with self._lock:
            self._sql.close()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Shuts out other threads and processes. What it wrote is on the disk when it ends."""
        with self._lock, self._explained(), self._sql:
            self._sql.execute("BEGIN IMMEDIATE")
            yield self._sql

    def _prepare(self, budget: float | None) -> None:
        with self._explained():
            # With less than EXTRA, a power cut can bring back the journal and undo a charge.
            self._sql.executescript("PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON")
        with self.transaction() as sql:
            if budget and not sql.execute("SELECT 1 FROM sqlite_master").fetchall():
                for statement in _SCHEMA:
                    sql.execute(statement)
                sql.execute("INSERT INTO budget VALUES (?)", (budget,))
            if sql.execute("PRAGMA application_id").fetchone() != (_APPLICATION,):
                raise InputError(f"{self._path} is not a Kerbline privacy account.")
            if sql.execute("PRAGMA user_version").fetchone()[0] > FORMAT_VERSION:
                raise InputError(
                    f"{self._path} was written by a newer Kerbline. Upgrade to open it."
                )
            if self._path and stat.S_IMODE(self._path.stat().st_mode) != OWNER_ONLY:
                self._path.chmod(OWNER_ONLY)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise InputError(f"Cannot use the privacy account {self._path}: {error}") from None
