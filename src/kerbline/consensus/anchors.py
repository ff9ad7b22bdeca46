"""What the RSUs' main chain holds: the parked cars' blocks, whole, with proof of their commit."""

from collections.abc import Collection, Iterator
from pathlib import Path

import msgspec

from kerbline.consensus import transactions, wire
from kerbline.consensus.chain import Commit
from kerbline.consensus.committee import SMALLEST, Committee
from kerbline.consensus.messages import Block
from kerbline.ledger import signing
from kerbline.ledger.record import Record
from kerbline.ledger.store import Store

FILE = "dual.sqlite"


class Anchor(msgspec.Struct, array_like=True, tag=0):
    charter: bytes  # names the epoch and its committee's keys
    records: list[Record]
    proof: bytes

    @classmethod
    def of(cls, committee: Committee, commit: Commit) -> "Anchor":
        records = [block.record for block in commit.blocks]
        return cls(committee.genesis.record.body, records, wire.certificate(commit.proof))

    @property
    def blocks(self) -> list[Block]:
        return list(map(wire.block_of, self.records))

    @property
    def transactions(self) -> list[bytes]:
        return [each for block in self.blocks for each in block.transactions]

    def is_proven(self, cars: Collection[bytes], verify: signing.Verify = signing.verify) -> bool:
        """Whether a committee of these cars committed the blocks. Its votes fix every byte."""
        committee, blocks = Committee.from_charter(self.charter, verify), self.blocks
        return (
            len(set(committee.keys)) == len(committee.keys) >= SMALLEST
            and all(key in cars for key in committee.keys)
            and len(blocks) > 0
            and [block.id for block in blocks[:-1]] == [block.parent for block in blocks[1:]]
            and committee.proves_commit(self.proof, blocks[-1])
        )


class Direct(msgspec.Struct, array_like=True, tag=1):
    """Transactions that no committee of cars was left to commit."""

    transactions: list[bytes]


def read(transaction: bytes) -> Anchor | Direct:
    """The entry in a transaction of the main chain. Raises ValueError if there is none."""
    return msgspec.msgpack.decode(transactions.payload(transaction), type=Anchor | Direct)


def is_sound(
    transaction: bytes, cars: Collection[bytes], verify: signing.Verify = signing.verify
) -> bool:
    try:
        entry = read(transaction)
        return isinstance(entry, Direct) or entry.is_proven(cars, verify)
    except ValueError:
        return False


def payloads(folder: Path) -> Iterator[bytes]:
    """The payloads on the dual chain that is stored in a folder, in the main chain's order."""
    with Store(folder / FILE) as store:
        for block in map(wire.block_of, store):
            for entry in map(read, block.transactions):
                yield from map(transactions.payload, entry.transactions)
