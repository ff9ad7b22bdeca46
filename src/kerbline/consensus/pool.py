"""Transactions that have been checked and are not yet committed."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from kerbline.consensus.chain import Chain
from kerbline.consensus.messages import Block
from kerbline.consensus.transactions import identify

Check = Callable[[bytes, bytes], bool]  # of a transaction and its id


class Limits(NamedTuple):
    block_transactions: int = 400
    block_bytes: int = 2**20
    pool_transactions: int = 20_000
    pool_bytes: int = 2**25


class Admission(NamedTuple):
    """What became of some transactions, by their ids."""

    waiting: list[bytes]
    committed: dict[bytes, int]  # earlier, at these heights
    busy: list[bytes]
    refused: list[bytes]


class Pool:
    def __init__(self, chain: Chain, is_valid: Check, limits: Limits) -> None:
        self._chain, self._is_valid, self._limits = chain, is_valid, limits
        self._waiting: dict[bytes, bytes] = {}
        self._bytes = 0

    def __len__(self) -> int:
        return len(self._waiting)

    def admit(self, transactions: list[bytes]) -> Admission:
        offered = dict(zip(map(identify, transactions), transactions, strict=True))
        committed = self._chain.heights([each for each in offered if each not in self._waiting])
        verdict = Admission([], committed, [], [])
        for each, transaction in offered.items():
            if each in self._waiting:
                verdict.waiting.append(each)
            elif each in committed:
                continue
            elif self._is_full():
                verdict.busy.append(each)
            elif len(transaction) <= self._limits.block_bytes and self._is_valid(transaction, each):
                self._hold(each, transaction)
                verdict.waiting.append(each)
            else:
                verdict.refused.append(each)
        return verdict

    def choose(self, branch: Iterable[Block] = ()) -> dict[bytes, bytes]:
        """The oldest transactions that fit in a block and are not on its branch already."""
        taken, room = _ids(branch), self._limits.block_bytes
        chosen: dict[bytes, bytes] = {}
        for each, transaction in self._waiting.items():
            if each not in taken:
                room -= len(transaction)
                if room < 0 or len(chosen) == self._limits.block_transactions:
                    break
                chosen[each] = transaction
        return chosen

    def approves(self, block: Block) -> bool:
        """Whether the block fits, and holds only valid transactions that are new to its branch."""
        offered = dict(zip(block.transaction_ids, block.transactions, strict=True))
        if (
            len(offered) != len(block.transactions)
            or len(offered) > self._limits.block_transactions
            or sum(map(len, block.transactions)) > self._limits.block_bytes
            or not _ids(self._chain.branch(block.parent)).isdisjoint(offered)
        ):
            return False
        unseen = [each for each, held in offered.items() if self._waiting.get(each) != held]
        if self._chain.heights(unseen):
            return False
        for each in unseen:
            if not self._is_valid(offered[each], each):
                return False
            if each not in self._waiting and not self._is_full():
                self._hold(each, offered[each])  # the client's own copy then needs no check
        return True

    def release(self, blocks: Iterable[Block]) -> None:
        for block in blocks:
            self._bytes -= sum(len(self._waiting.pop(each, b"")) for each in block.transaction_ids)

    def _hold(self, transaction_id: bytes, transaction: bytes) -> None:
        self._waiting[transaction_id] = transaction
        self._bytes += len(transaction)

    def _is_full(self) -> bool:
        limits = self._limits
        return len(self._waiting) >= limits.pool_transactions or self._bytes >= limits.pool_bytes


def _ids(blocks: Iterable[Block]) -> set[bytes]:
    return set().union(*(block.transaction_ids for block in blocks))
