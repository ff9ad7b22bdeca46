"""What committing one block costs, under each protocol.

As in `consensus.simulate`, a node has one radio and one CPU, a broadcast is one message to each of
the others, and the CPU's only work is making and checking signatures. HotStuff's counts are those
of Kerbline's replica. PBFT and BLS-PBFT exist only as these models, with the same message layouts.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array

from kerbline.consensus import wire
from kerbline.ledger.signing import SIGNATURE_BYTES

BLS_BYTES = 48
BLS_CHECK_SIGNATURES = 23  # an aggregate takes as long to check as this many of Ed25519


class Group(NamedTuple):
    """The nodes that keep a chain. Times are means over the leader's followers."""

    nodes: Array
    byte_s: Array
    hop_s: float
    leader_signature_s: Array
    signature_s: Array


class Block(NamedTuple):
    messages: Array
    bytes: Array
    signatures: Array  # made or checked, by all nodes together
    latency_s: Array  # until f + 1 nodes have committed


def faults(nodes: Array) -> Array:
    """The quorum is the rest. The paper's 2f + 1 is unsafe for 5 or 6 nodes."""
    return (nodes - 1) // 3


def hotstuff(group: Group, records: Array, record_bytes: int) -> Block:
    """The block, votes, an empty block, votes, and news of the second certificate."""
    nodes, byte_s, hop_s, leader_s, follower_s = group
    others, quorum = nodes - 1, nodes - faults(nodes)
    full = wire.proposal_bytes(quorum, records, records * record_bytes)
    empty, news = wire.proposal_bytes(quorum), wire.sync_bytes(quorum)

    def round_s(size: Array, checks: Array | int, leader_checks: int) -> Array:
        """From the start of one broadcast until the leader can start the next."""
        copy_s = size * byte_s
        votes_s = jnp.maximum(copy_s + (quorum - 1) * leader_s, (quorum - 1) * copy_s + leader_s)
        reply_s = 2 * hop_s + checks * follower_s + wire.VOTE_BYTES * byte_s
        return jnp.maximum(votes_s + reply_s + leader_checks * leader_s, others * copy_s)

    # A follower cannot vote until it too has checked the records.
    slack_s = (quorum - 1) * full * byte_s + hop_s
    checked_s = jnp.maximum((records + 2) * leader_s, records * follower_s - slack_s)
    told_s = faults(nodes) * news * byte_s + hop_s + quorum * follower_s
    return Block(
        messages=5 * others,
        bytes=others * (full + empty + news + 2 * wire.VOTE_BYTES),
        signatures=nodes * (records + 4) + 2 * (quorum - 1) + 2 * others * quorum,
        latency_s=checked_s + round_s(full, 2, 2) + round_s(empty, quorum + 2, 0) + told_s,
    )


def pbft(group: Group, records: Array, record_bytes: int, *, bls: bool = False) -> Block:
    """The block, then two phases in which every node tells every other."""
    nodes, byte_s, hop_s, leader_s, follower_s = group
    others, quorum = nodes - 1, nodes - faults(nodes)
    full = wire.proposal_bytes(0, records, records * record_bytes)
    vote = wire.VOTE_BYTES + bls * (BLS_BYTES - SIGNATURE_BYTES)
    checks = 1 + (BLS_CHECK_SIGNATURES if bls else quorum - 1)
    votes = others * others + nodes * others  # the leader sends no prepare
    sent_s = (records + 1) * leader_s + (quorum - 1) * full * byte_s + hop_s
    phase_s = others * vote * byte_s + hop_s + checks * follower_s
    return Block(
        messages=others + votes,
        bytes=others * full + votes * vote,
        signatures=nodes * (records + 1 + 2 * checks),
        latency_s=jnp.maximum(sent_s, records * follower_s) + follower_s + 2 * phase_s,
    )


MODELS: dict[str, Callable[[Group, Array, int], Block]] = {
    "hotstuff": hotstuff,
    "pbft": pbft,
    "bls-pbft": partial(pbft, bls=True),
}
