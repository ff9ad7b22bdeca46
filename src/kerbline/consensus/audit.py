"""Offline checks of stored HotStuff chains. Each raises AuditError at the first bad block."""

from collections.abc import Callable, Iterable
from pathlib import Path

from kerbline.consensus import anchors, durable, transactions, wire
from kerbline.consensus.committee import Committee
from kerbline.consensus.messages import Block
from kerbline.ledger import dag_audit, dag_store
from kerbline.ledger.record import Record
from kerbline.ledger.store import AuditError, Store

Inspect = Callable[[Block], str | None]  # says what is wrong with a block's contents


def replicas(committee: Committee, paths: Iterable[Path]) -> dict[str, int]:
    """Check each replica's chain, and that they agree. Counts those of the longest."""
    agreed: list[tuple[bytes, Path]] = []  # an id fixes the contents, so they are checked once
    longest = (0, 0)
    for path in paths:

        def inspect(block: Block, path: Path = path) -> str | None:
            if block.height > len(agreed):
                agreed.append((block.id, path))
                return _forgery(block.transactions)
            block_id, other = agreed[block.height - 1]
            return None if block.id == block_id else f"conflicts with the one in {other}"

        with Store(path) as store:
            longest = max(longest, _chain(store, committee, inspect))
    return {"blocks": longest[0], "transactions": longest[1]}


def dual(path: Path) -> dict[str, int]:
    """Counts the blocks of both chains, and the transactions that were given to them."""
    seen: set[bytes] = set()
    blocks: dict[bytes, bytes] = {}  # the cars' blocks, and the parent of each
    origins: set[bytes] = set()

    def inspect(block: Block) -> str | None:
        for transaction in block.transactions:
            if not anchors.is_sound(transaction, cars):
                return "anchors blocks that no committee of registered cars committed"
            entry = anchors.read(transaction)
            if isinstance(entry, anchors.Anchor):
                origins.add(Committee.from_charter(entry.charter).genesis.id)
                blocks.update((each.id, each.parent) for each in entry.blocks)
            held, before = entry.transactions, len(seen)
            seen.update(map(transactions.identify, held))
            if len(seen) < before + len(held):
                return "repeats a transaction"
            if forgery := _forgery([transaction, *held]):
                return forgery
        return None

    with Store(path) as store:
        cars = store.identities()
        try:
            committee = Committee.from_charter(store.note(durable.CHARTER) or b"")
        except ValueError:
            raise AuditError(f"{path} is damaged: its committee cannot be read.") from None
        height, _ = _chain(store, committee, inspect)
    if not set(blocks.values()) <= blocks.keys() | origins:
        raise AuditError(f"{path}: a block of the cars' chain was never anchored.")
    return {"blocks": height + len(blocks), "transactions": len(seen)}


def ledgers_under(folder: Path) -> dict[str, int] | None:
    """Check every dual chain and DAG in a run's folder, and add up their counts, if it has any."""
    checks = {anchors.FILE: dual, dag_store.FILE: dag_audit.audit}
    counts = [check(path) for name, check in checks.items() for path in sorted(folder.rglob(name))]
    return {key: sum(each[key] for each in counts) for key in counts[0]} if counts else None


def _chain(store: Store, committee: Committee, inspect: Inspect) -> tuple[int, int]:
    with store.transaction():
        if store.note(durable.CHARTER) != committee.genesis.record.body:
            raise AuditError(f"{store.path} is altered, or belongs to another cluster.")
        try:
            walk = _Walk(store, committee, inspect)
            store.audit(walk.check, roots=[committee.genesis.id])
            is_sound = walk.ends_soundly()
        except ValueError:
            is_sound = False
    if not is_sound:
        raise AuditError(f"{store.path}: the replica's own state, beside its blocks, is altered.")
    return walk.head.height, walk.count


class _Walk:
    def __init__(self, store: Store, committee: Committee, inspect: Inspect) -> None:
        self._store, self._committee, self._inspect = store, committee, inspect
        self._indexed_height, self._indexed_count = durable.index_mark(store)
        self._recent: set[bytes] = set()  # past the indexed height
        self._rows = 0
        self.head, self.count = committee.genesis, 0

    def check(self, record: Record) -> str | None:
        try:
            block = wire.block_of(record)
        except ValueError:
            return "cannot be read"
        parent, self.head = self.head, block
        if block.record != record or (block.parent, block.height) != (parent.id, parent.height + 1):
            return "does not follow the block before it"
        if not self._committee.certifies(block.certificate):
            return "carries a bad certificate"
        return self._inspect(block) or self._repetition(block)

    def ends_soundly(self) -> bool:
        """Check that the last block was committed, and what the replica would resume from."""
        store, committee, head = self._store, self._committee, self.head
        proof = store.note(durable.PROOF) or b""
        if (proof or head.height) and not committee.proves_commit(proof, head):
            raise store.fault(head.height + 1, "is missing, or the proof of commit is altered")
        return (
            committee.certifies(durable.stored_voting(store).lock)
            and all(each.record.is_authentic() for each in durable.uncommitted_blocks(store))
            and store.sql.execute("SELECT count(*) FROM transactions").fetchone() == (self._rows,)
            and self._indexed_count + len(self._recent) == self.count
        )

    def _repetition(self, block: Block) -> str | None:
        """The replica's own index is checked too, and spares holding every id in memory."""
        ids, is_recent = block.transaction_ids, block.height > self._indexed_height
        if len(set(ids)) < len(ids) or not self._recent.isdisjoint(ids):
            return "repeats a transaction"
        rows = durable.look_up(self._store, ids)
        if set(rows.values()) - {block.height} or not (is_recent or len(rows) == len(ids)):
            return "repeats a transaction, or disagrees with the index"
        self.count, self._rows = self.count + len(ids), self._rows + len(rows)
        if is_recent:
            self._recent.update(ids)
        return None


def _forgery(held: list[bytes]) -> str | None:
    if all(transactions.is_authentic(each, transactions.identify(each)) for each in held):
        return None
    return "holds a transaction with a bad signature"
