"""What the records of a federation's ledger say.

Uploads form the DAG. The authority's genesis, checkpoints and closing form a chain. Weights are
stored beside the records, which sign their hashes.
"""

from collections.abc import Iterable
from hashlib import sha256
from itertools import count

import msgspec

from kerbline.ledger.record import Record
from kerbline.ledger.signing import Signer

FORMAT_VERSION = 1


class _Body(msgspec.Struct, frozen=True, tag=True):
    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)

    def signed(self, signer: Signer, parents: Iterable[bytes]) -> Record:
        return Record.create(signer, parents, self.encode())


class Genesis(_Body, frozen=True):
    identities: dict[bytes, str]
    work_bits: int
    keeps_weights: bool
    format_version: int = FORMAT_VERSION


class Upload(_Body, frozen=True):
    number: int
    time_s: float
    training_s: float
    windows: int
    weights_sha256: bytes
    nonce: int = 0

    def with_work(self, author: bytes, parents: Iterable[bytes], bits: int) -> "Upload":
        """The proof is bound to the author and the parents, so it cannot be used twice."""
        prefix = self._challenge(author, parents)
        nonce = next(nonce for nonce in count() if _solves(prefix, nonce, bits))
        return msgspec.structs.replace(self, nonce=nonce)

    def shows_work(self, record: Record, bits: int) -> bool:
        return _solves(self._challenge(record.author, record.parents), self.nonce, bits)

    def _challenge(self, author: bytes, parents: Iterable[bytes]) -> bytes:
        unsolved = msgspec.structs.replace(self, nonce=0)
        return sha256(b"".join([author, *parents, unsolved.encode()])).digest()


class Repair(_Body, frozen=True):
    """The authority approves its parents, which nobody else did in time."""

    time_s: float


class Ruling(msgspec.Struct, frozen=True, array_like=True):
    upload: bytes  # an id; the upload is in the ledger unless it was refused at the door
    sender: str
    credit: float  # its share in the new model
    reason: str
    measures: dict[str, float]


class Checkpoint(_Body, frozen=True):
    version: int
    time_s: float
    weights_sha256: bytes
    rulings: list[Ruling]


class Closing(_Body, frozen=True):
    file_sha256: dict[str, bytes]  # of the files beside the ledger, by name


Body = Genesis | Upload | Repair | Checkpoint | Closing
_DECODER = msgspec.msgpack.Decoder(Body)


def body_of(record: Record) -> Body | None:
    try:
        return _DECODER.decode(record.body)
    except msgspec.DecodeError:
        return None


def _solves(challenge: bytes, nonce: int, bits: int) -> bool:
    return int.from_bytes(sha256(b"%b%d" % (challenge, nonce)).digest()[:4]) < 1 << (32 - bits)
