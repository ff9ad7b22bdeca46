"""What a client and a replica say to each other."""

from typing import Annotated

import msgspec

PAYLOAD_BYTES = 2**16
BATCH_TRANSACTIONS, BATCH_BYTES = 200, 2**18


class _Tagged(msgspec.Struct, array_like=True, tag=True, frozen=True):
    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)


class Submit(_Tagged, frozen=True):
    transactions: Annotated[list[bytes], msgspec.Meta(max_length=BATCH_TRANSACTIONS)]


class Ask(_Tagged, frozen=True):
    """For a `Status`."""


class Committed(_Tagged, frozen=True):
    height: int
    transaction_ids: list[bytes]


class Busy(_Tagged, frozen=True):
    """There was no room for some transactions, or for the client. It can try again."""


class Status(_Tagged, frozen=True):
    view: int
    leader: int
    blocks: int
    transactions: int
    waiting: int


decode_request = msgspec.msgpack.Decoder(Submit | Ask).decode
decode_reply = msgspec.msgpack.Decoder(Committed | Busy | Status).decode
