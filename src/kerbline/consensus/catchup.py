"""Fetching missed blocks a page at a time, so that neither side holds or waits for much."""

from collections.abc import Iterator
from itertools import chain as concatenate
from math import inf

from kerbline.consensus.chain import Chain
from kerbline.consensus.committee import Committee
from kerbline.consensus.messages import Block, Certificate, Fetch, Page

PAGE_BLOCKS, PAGE_BYTES = 64, 2**20


class CatchUp:
    def __init__(self, committee: Committee, index: int, chain: Chain, patience_s: float) -> None:
        self._committee, self._chain, self._patience_s = committee, chain, patience_s
        self._peers = [peer for peer in range(len(committee.keys)) if peer != index]
        self.deadline_s = inf
        self._peer, self._after_height = self._peers[0], 0
        self._is_answered = False

    def request(self, now_s: float, informant: int | None) -> tuple[int, Fetch] | None:
        """Whom to ask now, and for what: first whoever showed the gap, then each peer in turn."""
        is_answered, self._is_answered = self._is_answered, False
        if not self._chain.is_behind:
            self.deadline_s = inf
            return None
        if not is_answered:
            if self.deadline_s == inf and informant is not None:
                self._peer = informant
            elif self.deadline_s == inf or now_s >= self.deadline_s:
                self._peer = self._peers[(self._peers.index(self._peer) + 1) % len(self._peers)]
            else:
                return None
            self._after_height = self._chain.head.height
        self.deadline_s = now_s + self._patience_s
        return self._peer, Fetch(self._after_height, self._chain.voting.lock)

    def graft(self, sender: int, page: Page) -> Iterator[Certificate]:
        """Add each block and yield its certificate, which shows that honest replicas checked it."""
        certificates = [*(block.certificate for block in page.blocks[1:]), page.certificate]
        for block, certificate in zip(page.blocks, certificates, strict=False):
            if block.height <= self._chain.head.height:
                continue
            if not (
                block.parent in self._chain.tree
                and certificate.ballot.block == block.id
                and block.record.is_authentic(self._committee.verify)
                and self._committee.certifies(certificate)
            ):
                return
            self._chain.graft(block)
            if block.height > self._after_height:
                self._peer, self._after_height, self._is_answered = sender, block.height, True
            yield certificate

    def page(self, after_height: int) -> Page | None:
        """The certified blocks that this replica has past a height, or the first of them."""
        chain, lock = self._chain, self._chain.voting.lock
        branch = [] if chain.is_behind else chain.branch(lock.ballot.block)
        later = (block for block in branch if block.height > after_height)
        blocks: list[Block] = []
        size = 0
        for block in concatenate(chain.committed(min(after_height, chain.head.height)), later):
            if len(blocks) == PAGE_BLOCKS or size >= PAGE_BYTES:
                return Page(blocks, block.certificate)
            blocks.append(block)
            size += len(block.record.body)
        if chain.is_behind:  # the head's certificate is in a child that may not be here
            return Page(blocks[:-1], blocks[-1].certificate) if blocks[1:] else None
        return Page(blocks, lock) if blocks else None
