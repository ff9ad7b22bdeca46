"""Who the replicas are, who leads when, and which certificates they really signed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import msgspec

from kerbline.consensus.messages import Ballot, Block, Certificate, TimeoutCertificate
from kerbline.consensus.rules import Rules
from kerbline.consensus.wire import BALLOT, NUMBER, Reader
from kerbline.ledger import signing
from kerbline.ledger.record import Record

SMALLEST = 4  # fewer replicas tolerate no fault
VIEWS_PER_TERM = 256


@dataclass(frozen=True)
class Committee:
    """A leader keeps office for a term of views, or until a quorum gives up on it.

    So a dead replica costs one timeout each round of terms, and not one every few blocks.
    """

    keys: tuple[bytes, ...]
    label: str = ""  # tells apart two chains that the same replicas keep
    views_per_term: int = VIEWS_PER_TERM
    first_leaders: tuple[int, ...] = ()  # of the first terms; after them, each takes its turn
    verify: signing.Verify = signing.verify

    @cached_property
    def faults(self) -> int:
        return (len(self.keys) - 1) // 3

    @cached_property
    def quorum(self) -> int:
        return len(self.keys) - self.faults

    @cached_property
    def genesis(self) -> Block:
        """Its id is in everything that a replica signs, so no vote counts on another chain."""
        charter = msgspec.msgpack.encode((self.keys, self.label, self.views_per_term))
        record = Record(b"", (), charter, b"")
        return Block(record, 0, 0, Certificate(Ballot(0, record.id, 0, bytes(32)), ()), [], [])

    @classmethod
    def from_charter(cls, charter: bytes, verify: signing.Verify = signing.verify) -> "Committee":
        """The committee whose genesis has this body. Raises ValueError if there is none."""
        fields = msgspec.msgpack.decode(charter, type=tuple[tuple[bytes, ...], str, int])
        return cls(*fields, verify=verify)

    def leader(self, view: int) -> int:
        term = (view - 1) // self.views_per_term
        return self.first_leaders[term] if term < len(self.first_leaders) else term % len(self.keys)

    def term_end(self, view: int) -> int:
        return view + -view % self.views_per_term

    def vote_text(self, ballot: Ballot) -> bytes:
        return b"kerbline vote\0" + self.genesis.id + BALLOT.pack(*ballot)

    def timeout_text(self, view: int, lock_view: int) -> bytes:
        return b"kerbline timeout\0" + self.genesis.id + NUMBER.pack(view) + NUMBER.pack(lock_view)

    def signed(self, replica: int, text: bytes, signature: bytes) -> bool:
        return self.verify(self.keys[replica], text, signature)

    def certifies(self, certificate: Certificate) -> bool:
        if not self._is_quorum([voter for voter, _ in certificate.votes]):
            return certificate == self.genesis.certificate
        text = self.vote_text(certificate.ballot)
        return all(self.signed(voter, text, signature) for voter, signature in certificate.votes)

    def proves_commit(self, proof: bytes, block: Block) -> bool:
        """`proof` is a certificate as it is stored. Raises ValueError if it cannot be read."""
        certificate = Reader(proof).certificate()
        is_final = certificate.ballot.parent == block.id and Rules().commits_parent(
            certificate.ballot
        )
        return is_final and self.certifies(certificate)

    def gave_up(self, certificate: TimeoutCertificate) -> bool:
        return self._is_quorum([replica for replica, _, _ in certificate.timeouts]) and all(
            self.signed(replica, self.timeout_text(certificate.view, lock_view), signature)
            for replica, lock_view, signature in certificate.timeouts
        )

    def _is_quorum(self, replicas: Sequence[int]) -> bool:
        return len(set(replicas)) == len(replicas) >= self.quorum and max(replicas) < len(self.keys)
