from contextlib import suppress
from random import Random

import pytest
from consensus.stage import (
    GENESIS,
    certify,
    child,
    follower,
    line,
    timeout,
    timeouts,
    transaction,
    vote,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from kerbline.consensus import wire
from kerbline.consensus.messages import Fetch, Forward, Page, Proposal, Sync
from kerbline.consensus.network.requests import Submit, decode_request

FIRST, SECOND, THIRD = line(3)
MESSAGES = [
    Proposal(SECOND, None),
    Proposal(child(FIRST, view=3), timeouts(2)),
    vote(FIRST, 0),
    Sync(certify(FIRST), timeouts(2)),
    timeout(2, 0, certify(FIRST)),
    Fetch(2**64 - 1, GENESIS.certificate),
    Page([SECOND, THIRD], certify(THIRD)),
    Forward([transaction("a"), transaction("")]),
]


def mangled(data, random):
    at = random.randrange(len(data))
    patch = random.choice([b"", b"\0", b"\xff" * 4, random.randbytes(random.randrange(1, 9))])
    return data[:at] + patch + data[at + random.choice([len(patch)] * 4 + [1, len(data)]) :]


@pytest.mark.parametrize("message", MESSAGES)
def test_a_message_survives_encoding_and_no_part_of_one_passes(message):
    data = wire.encode(message)
    assert wire.decode(data) == message
    for part in [*(data[:end] for end in range(len(data))), data + b"\0"]:
        with pytest.raises(ValueError, match=r"cut short|left over"):
            wire.decode(part)


@settings(max_examples=300)
@given(st.integers(0, 7), st.binary(max_size=400))
def test_any_bytes_are_one_exact_message_or_a_value_error(kind, rest):
    with suppress(ValueError):
        assert wire.encode(wire.decode(bytes([kind]) + rest)) == bytes([kind]) + rest


def test_mangled_messages_never_crash_a_replica_or_plant_a_block():
    random, decoded = Random(0), 0
    honest = {GENESIS.id, FIRST.id, SECOND.id, THIRD.id, MESSAGES[1].block.id}
    for message in MESSAGES:
        for _ in range(20):
            listener = follower([FIRST], index=3)
            for data in (mangled(wire.encode(message), random) for _ in range(25)):
                try:
                    heard = wire.decode(data)
                except ValueError:
                    continue
                decoded += 1
                assert wire.encode(heard) == data
                listener.receive(0.0, 1, heard)
            assert {
                each for each, block in listener.chain.tree.items() if block.height < 4
            } <= honest
    assert decoded > 2000


def test_mangled_requests_raise_only_value_errors():
    random, data, refused = Random(0), Submit([b"a" * 5, b"b" * 5]).encode(), 0
    for _ in range(3000):
        try:
            decode_request(mangled(data, random))
        except ValueError:
            refused += 1
    assert refused > 1000
