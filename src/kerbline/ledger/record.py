"""The one ledger record: it has one parent on a chain, and several on a DAG."""

from collections.abc import Iterable
from functools import cached_property
from hashlib import sha256

import msgspec

from kerbline.ledger import signing

_DOMAIN = b"kerbline record\0"  # so that no other signed message can pass for a record


class Record(msgspec.Struct, frozen=True, array_like=True, dict=True):
    author: bytes  # a public key
    parents: tuple[bytes, ...]  # ids
    body: bytes
    signature: bytes

    @classmethod
    def create(cls, signer: signing.Signer, parents: Iterable[bytes], body: bytes) -> "Record":
        unsigned = cls(signer.public, tuple(parents), body, b"")
        return msgspec.structs.replace(unsigned, signature=signer.sign(_DOMAIN + unsigned.id))

    @classmethod
    def decode(cls, data: bytes) -> "Record":
        """Raises ValueError unless `data` is exactly what `encode` gives."""
        try:
            record = msgspec.msgpack.decode(data, type=cls)
        except (msgspec.DecodeError, RecursionError) as error:
            raise ValueError(f"not a record: {error}") from None
        if record.encode() != data:
            raise ValueError("not a record's canonical encoding")
        return record

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @cached_property
    def id(self) -> bytes:
        """SHA-256 of everything but the signature."""
        return sha256(msgspec.msgpack.encode((self.author, self.parents, self.body))).digest()

    def is_authentic(self, verify: signing.Verify = signing.verify) -> bool:
        return verify(self.author, _DOMAIN + self.id, self.signature)
