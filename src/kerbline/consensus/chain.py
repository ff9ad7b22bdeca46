"""What a replica must not forget: its votes, the blocks in play and the committed chain."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from kerbline.consensus.messages import Block, Certificate, TimeoutCertificate


class Voting(NamedTuple):
    view: int
    voted_view: int
    lock: Certificate  # the highest that was seen
    timeouts: TimeoutCertificate | None  # if it was they that opened this view


class Commit(NamedTuple):
    """Blocks that became final together. The proof certifies the last one's direct child."""

    blocks: list[Block]
    proof: Certificate


class Chain:
    """Held in memory. `durable.DurableChain` moves the past to a disk."""

    def __init__(self, genesis: Block) -> None:
        self.voting = Voting(1, 0, genesis.certificate, None)
        self.head = genesis  # the last committed block
        self.tree = {genesis.id: genesis}  # the head and its descendants, parents first
        self.commits: list[Commit] = []
        self._heights: dict[bytes, int] = {}

    @property
    def is_behind(self) -> bool:
        return self.voting.lock.ballot.block not in self.tree

    def remember(self, **changes: Any) -> None:
        self.voting = self.voting._replace(**changes)

    def branch(self, block_id: bytes) -> list[Block]:
        """The uncommitted blocks that lead to one in the tree, itself included."""
        blocks = []
        while block_id != self.head.id:
            blocks.append(self.tree[block_id])
            block_id = blocks[-1].parent
        return blocks[::-1]

    def graft(self, block: Block) -> None:
        self.tree[block.id] = block

    def commit(self, proof: Certificate) -> list[Block]:
        blocks = self.branch(proof.ballot.parent)
        if blocks:
            self.commits.append(Commit(blocks, proof))
            self._note_heights(blocks)
            self.head, others = blocks[-1], self.tree.values()
            self.tree = {self.head.id: self.head}
            for block in others:
                if block.parent in self.tree:
                    self.graft(block)
        return blocks

    def committed(self, after_height: int = 0) -> Iterator[Block]:
        blocks = (block for commit in self.commits for block in commit.blocks)
        return (block for block in blocks if block.height > after_height)

    def heights(self, transaction_ids: list[bytes]) -> dict[bytes, int]:
        """Where each of these transactions was committed, if it was."""
        return {each: self._heights[each] for each in transaction_ids if each in self._heights}

    def _note_heights(self, blocks: Iterable[Block]) -> None:
        for block in blocks:
            self._heights.update(dict.fromkeys(block.transaction_ids, block.height))
