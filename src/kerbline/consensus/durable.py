"""A replica's chain in SQLite. Memory holds only the blocks in play and the newest ids."""

from collections.abc import Iterator
from pathlib import Path

from kerbline.consensus import wire
from kerbline.consensus.chain import Chain, Commit, Voting
from kerbline.consensus.committee import Committee
from kerbline.consensus.messages import Block
from kerbline.errors import InputError
from kerbline.ledger.record import Record
from kerbline.ledger.store import AuditError, Store

CHARTER, PROOF, VOTING, INDEXED = "charter", "proof", "voting", "indexed"
_SCHEMA = (
    "CREATE TABLE uncommitted (id BLOB UNIQUE, record BLOB)",
    "CREATE TABLE transactions (id BLOB PRIMARY KEY, height INTEGER) WITHOUT ROWID",
)
# Ids fall on random pages of the index, so many are gathered and sorted, and then written over
# several saves. Those that a crash loses are read again from the last blocks.
INDEX_BATCH, _INDEX_STEP = 20_000, 1_000
_LOOKUP_BATCH = 500


class DurableChain(Chain):
    """Creates the file if it is missing. Changes stay in memory until `save`."""

    def __init__(self, path: Path, committee: Committee, *, durable: bool = True) -> None:
        super().__init__(committee.genesis)
        self.transaction_count = 0  # of those that have been saved
        self._backlog: list[bytes] = []  # ids on their way into the index
        self.store = Store(path, write=True, durable=durable)
        with self.store.transaction():
            if self.store.note(CHARTER) is None:
                self._create(committee)
            if self.store.note(CHARTER) != committee.genesis.record.body:
                raise InputError(f"{path} belongs to another cluster.")
            try:
                self._load()
            except ValueError as error:
                raise AuditError(f"{path} is damaged: {error}.") from None
        self._saved = self.voting, self._uncommitted()

    def save(self) -> list[Commit]:
        """Put every change on the disk, or raise LedgerError. Returns the new commits."""
        (voting, stored), commits, sql = self._saved, self.commits, self.store.sql
        uncommitted = self._uncommitted()
        if not commits and voting is self.voting and stored.keys() == uncommitted.keys():
            return []
        with self.store.transaction():
            gone = [(each,) for each in stored if each not in uncommitted]
            new = [(each, r.encode()) for each, r in uncommitted.items() if each not in stored]
            sql.executemany("DELETE FROM uncommitted WHERE id = ?", gone)
            sql.executemany("INSERT INTO uncommitted VALUES (?, ?)", new)
            self._save_voting()
            if commits:
                self.store.append(block.record for commit in commits for block in commit.blocks)
                self.store.set_note(PROOF, wire.certificate(commits[-1].proof))
                self._index(sum(len(b.transactions) for c in commits for b in c.blocks))
        self._saved, self.commits = (self.voting, uncommitted), []
        return commits

    def committed(self, after_height: int = 0) -> Iterator[Block]:
        yield from map(wire.block_of, self.store.records(after_height))
        yield from super().committed(after_height)

    def heights(self, transaction_ids: list[bytes]) -> dict[bytes, int]:
        found = super().heights(transaction_ids)
        return found | look_up(self.store, [each for each in transaction_ids if each not in found])

    def _uncommitted(self) -> dict[bytes, Record]:
        return {each: block.record for each, block in self.tree.items() if block is not self.head}

    def _save_voting(self) -> None:
        view, voted_view, lock, timeouts = self.voting
        views = wire.NUMBER.pack(view) + wire.NUMBER.pack(voted_view)
        self.store.set_note(VOTING, views + wire.sync(lock, timeouts))

    def _index(self, added: int) -> None:
        self.transaction_count += added
        if not self._backlog and len(self._heights) >= INDEX_BATCH:
            self._backlog = sorted(self._heights)
            self._mark = self.head.height, self.transaction_count
        if self._backlog:
            step = _INDEX_STEP + 4 * added
            rows = [(each, self._heights.pop(each)) for each in self._backlog[:step]]
            self.store.sql.executemany("REPLACE INTO transactions VALUES (?, ?)", rows)
            del self._backlog[:step]
            if not self._backlog:
                self.store.set_note(INDEXED, b"".join(map(wire.NUMBER.pack, self._mark)))

    def _create(self, committee: Committee) -> None:
        for statement in _SCHEMA:
            self.store.sql.execute(statement)
        self.store.register({key: f"replica {i}" for i, key in enumerate(committee.keys)})
        self.store.set_note(CHARTER, committee.genesis.record.body)
        self.store.set_note(INDEXED, 2 * wire.NUMBER.pack(0))
        self._save_voting()

    def _load(self) -> None:
        store = self.store
        self.head = next(self.committed(max(len(store) - 1, 0)), self.head)
        self.tree = {self.head.id: self.head}
        for block in uncommitted_blocks(store):
            self.graft(block)
        self.voting = stored_voting(store)
        height, count = self._mark = index_mark(store)
        self._note_heights(self.committed(height))
        self.transaction_count = count + len(self._heights)


def look_up(store: Store, transaction_ids: list[bytes]) -> dict[bytes, int]:
    found: dict[bytes, int] = {}
    for start in range(0, len(transaction_ids), _LOOKUP_BATCH):
        batch = transaction_ids[start : start + _LOOKUP_BATCH]
        batch += batch[:1] * (-len(batch) % 20)  # so that a few prepared statements serve
        query = f"SELECT id, height FROM transactions WHERE id IN ({','.join('?' * len(batch))})"
        with store.transaction():
            found |= dict(store.sql.execute(query, batch))
    return found


def index_mark(store: Store) -> tuple[int, int]:
    """Up to which height every transaction is in the index, and how many those are."""
    reader = wire.Reader(store.note(INDEXED) or b"")
    return reader.number(), reader.number()


def stored_voting(store: Store) -> Voting:
    reader = wire.Reader(store.note(VOTING) or b"")
    return Voting(reader.number(), reader.number(), *reader.sync())


def uncommitted_blocks(store: Store) -> list[Block]:
    rows = store.sql.execute("SELECT CAST(record AS BLOB) FROM uncommitted ORDER BY rowid")
    return [wire.block_of(Record.decode(data or b"")) for (data,) in rows]
