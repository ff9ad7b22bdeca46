"""Messages as bytes. Every field has a fixed width, so that a formula gives each size exactly."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from struct import Struct
from typing import Any

from kerbline.consensus import transactions
from kerbline.consensus.messages import (
    Ballot,
    Block,
    Certificate,
    Fetch,
    Forward,
    Message,
    Page,
    Proposal,
    Sync,
    Timeout,
    TimeoutCertificate,
    Vote,
)
from kerbline.ledger.record import Record
from kerbline.ledger.signing import KEY_BYTES, SIGNATURE_BYTES, Signer

LENGTH = Struct(">I")  # before each frame, list and transaction
NUMBER = Struct(">Q")  # a view or a height
BALLOT = Struct(">Q32sQ32s")
_VOTER = Struct(">H64s")
_TIMER = Struct(">HQ64s")
_KINDS = (Proposal, Vote, Sync, Timeout, Fetch, Page, Forward)

# Sizes on the wire, with the frame's length and without TLS. The functions take arrays too.
_FRAME_BYTES = LENGTH.size + 1
VOTE_BYTES = _FRAME_BYTES + BALLOT.size + SIGNATURE_BYTES
TRANSACTION_OVERHEAD_BYTES = LENGTH.size + transactions.HEADER_BYTES


def sync_bytes(quorum: Any) -> Any:
    """The message that announces a certificate."""
    return _FRAME_BYTES + BALLOT.size + LENGTH.size + quorum * _VOTER.size + LENGTH.size


def proposal_bytes(quorum: Any, count: Any = 0, payload_bytes: Any = 0) -> Any:
    """A block of `count` transactions, whose payloads add up to `payload_bytes`."""
    header = KEY_BYTES + SIGNATURE_BYTES + 2 * NUMBER.size + 2 * LENGTH.size
    return sync_bytes(quorum) + header + count * TRANSACTION_OVERHEAD_BYTES + payload_bytes


def create_block(
    signer: Signer, height: int, view: int, parent: Certificate, chosen: dict[bytes, bytes]
) -> Block:
    """`chosen` holds transactions by their ids."""
    held = list(chosen.values())
    body = b"".join([NUMBER.pack(height), NUMBER.pack(view), certificate(parent), _blobs(held)])
    record = Record.create(signer, [parent.ballot.block], body)
    return Block(record, height, view, parent, held, list(chosen))


def read_block(author: bytes, signature: bytes, body: bytes) -> Block:
    reader = Reader(body)
    height, view, parent = reader.number(), reader.number(), reader.certificate()
    held = reader.blobs()
    reader.finish()
    record = Record(author, (parent.ballot.block,), body, signature)
    return Block(record, height, view, parent, held, list(map(transactions.identify, held)))


def block_of(record: Record) -> Block:
    return read_block(record.author, record.signature, record.body)


def encode(message: Message) -> bytes:
    match message:
        case Proposal(block, timeouts):
            parts = [*_block(block), _timeouts(timeouts)]
        case Vote(ballot, signature):
            parts = [BALLOT.pack(*ballot), signature]
        case Sync(lock, timeouts):
            parts = [sync(lock, timeouts)]
        case Timeout(view, signature, reached):
            parts = [NUMBER.pack(view), signature, sync(*reached)]
        case Fetch(after_height, lock):
            parts = [NUMBER.pack(after_height), certificate(lock)]
        case Page(blocks, last):
            parts = [_list([b"".join(_block(block)) for block in blocks]), certificate(last)]
        case Forward(held):
            parts = [_blobs(held)]
    return b"".join([bytes([_KINDS.index(type(message))]), *parts])


def decode(data: bytes) -> Message:
    """Raises ValueError, and nothing else, unless `data` is exactly one message."""
    read = Reader(data)
    message: Message
    match read.take(1)[0]:
        case 0:
            message = Proposal(read.block(), read.timeouts())
        case 1:
            message = Vote(Ballot(*read.fields(BALLOT)), read.take(SIGNATURE_BYTES))
        case 2:
            message = read.sync()
        case 3:
            message = Timeout(read.number(), read.take(SIGNATURE_BYTES), read.sync())
        case 4:
            message = Fetch(read.number(), read.certificate())
        case 5:
            message = Page([read.block() for _ in range(read.length())], read.certificate())
        case 6:
            message = Forward(read.blobs())
        case _:
            raise ValueError("unknown kind of message")
    read.finish()
    return message


def certificate(votes: Certificate) -> bytes:
    return BALLOT.pack(*votes.ballot) + _list([_VOTER.pack(*vote) for vote in votes.votes])


def sync(lock: Certificate, timeouts: TimeoutCertificate | None) -> bytes:
    return certificate(lock) + _timeouts(timeouts)


def _timeouts(timeouts: TimeoutCertificate | None) -> bytes:
    if timeouts is None:
        return _list([])
    return _list([_TIMER.pack(*entry) for entry in timeouts.timeouts]) + NUMBER.pack(timeouts.view)


def _block(block: Block) -> Iterable[bytes]:
    record = block.record
    return record.author, record.signature, LENGTH.pack(len(record.body)), record.body


def _list(items: Sequence[bytes]) -> bytes:
    return b"".join([LENGTH.pack(len(items)), *items])


def _blobs(items: Sequence[bytes]) -> bytes:
    lengths = Struct(f">{len(items) + 1}I").pack(len(items), *map(len, items))
    return b"".join([lengths, *items])


class Reader:
    """Never believes a length before the bytes that it promises are there."""

    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def take(self, size: int) -> bytes:
        self._skip(size)
        return self._data[self._at - size : self._at]

    def finish(self) -> None:
        if self._at != len(self._data):
            raise ValueError("bytes are left over")

    def fields(self, layout: Struct) -> tuple[Any, ...]:
        return layout.unpack(self.take(layout.size))

    def rows(self, layout: Struct) -> tuple[Any, ...]:
        return tuple(layout.iter_unpack(self.take(self.length() * layout.size)))

    def length(self) -> int:
        return self.fields(LENGTH)[0]

    def number(self) -> int:
        return self.fields(NUMBER)[0]

    def blobs(self) -> list[bytes]:
        sizes = [size for (size,) in self.rows(LENGTH)]
        if sizes and min(sizes) < transactions.HEADER_BYTES:
            raise ValueError("a transaction is too short")
        data, edges = self._data, list(accumulate(sizes, initial=self._at))
        self._skip(edges[-1] - self._at)
        return [data[start:end] for start, end in pairwise(edges)]

    def certificate(self) -> Certificate:
        return Certificate(Ballot(*self.fields(BALLOT)), self.rows(_VOTER))

    def timeouts(self) -> TimeoutCertificate | None:
        entries = self.rows(_TIMER)
        return TimeoutCertificate(self.number(), entries) if entries else None

    def sync(self) -> Sync:
        return Sync(self.certificate(), self.timeouts())

    def block(self) -> Block:
        author, signature = self.take(KEY_BYTES), self.take(SIGNATURE_BYTES)
        return read_block(author, signature, self.take(self.length()))

    def _skip(self, size: int) -> None:
        self._at += size
        if self._at > len(self._data):
            raise ValueError("the message is cut short")
