"""What replicas say to each other. A message's sender is known from the link it came by."""

from typing import NamedTuple

from kerbline.ledger.record import Record


class Ballot(NamedTuple):
    """What a vote signs. It names the parent too, so one certificate can prove a commit."""

    view: int
    block: bytes
    parent_view: int
    parent: bytes


class Certificate(NamedTuple):
    """A quorum's votes for one block."""

    ballot: Ballot
    votes: tuple[tuple[int, bytes], ...]  # replica, signature

    @property
    def view(self) -> int:
        return self.ballot.view


class TimeoutCertificate(NamedTuple):
    """A quorum's promises to vote no more up to `view`, and how far each was locked."""

    view: int
    timeouts: tuple[tuple[int, int, bytes], ...]  # replica, its lock's view, signature


class Block(NamedTuple):
    """A record whose body has been read. Its certificate is for its parent."""

    record: Record
    height: int
    view: int
    certificate: Certificate
    transactions: list[bytes]
    transaction_ids: list[bytes]

    @property
    def id(self) -> bytes:
        return self.record.id

    @property
    def parent(self) -> bytes:
        return self.certificate.ballot.block


class Proposal(NamedTuple):
    block: Block
    timeouts: TimeoutCertificate | None


class Vote(NamedTuple):
    ballot: Ballot
    signature: bytes


class Sync(NamedTuple):
    """The certificates that brought the sender to its view."""

    lock: Certificate
    timeouts: TimeoutCertificate | None


class Timeout(NamedTuple):
    """Gives up on the term that ends with `view`."""

    view: int
    signature: bytes
    sync: Sync


class Fetch(NamedTuple):
    after_height: int
    lock: Certificate


class Page(NamedTuple):
    """Consecutive blocks for a replica that is behind, and the last one's certificate."""

    blocks: list[Block]
    certificate: Certificate


class Forward(NamedTuple):
    """Overdue transactions, in case the leader never heard of them."""

    transactions: list[bytes]


Message = Proposal | Vote | Sync | Timeout | Fetch | Page | Forward
