"""What a block costs: real replicas, with real signatures, on simulated links.

A block on its own, among n replicas with quorum q = n - (n - 1) // 3, takes 5 (n - 1) messages.
Its k transactions reach every replica at time 0, and each replica checks their k signatures.

| Step                            | Bytes of each of its n - 1 messages    | Signatures before it |
|---------------------------------|----------------------------------------|----------------------|
| replica 0 proposes the block    | `wire.proposal_bytes(q, k, payloads)`  | k + 2                |
| the others vote                 | `wire.VOTE_BYTES`                      | 2                    |
| replica 0 proposes an empty one | `wire.proposal_bytes(q)`               | (q - 1) + 2          |
| the others vote                 | `wire.VOTE_BYTES`                      | q + 2                |
| replica 0 commits and says so   | `wire.sync_bytes(q)`                   | q - 1                |

The others then check q signatures, and commit. The leader checks each vote as it comes, moves on
after q - 1 of them, and ignores the rest. `Conditions` says how links and CPUs are shared.
"""

import sys
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import count
from typing import NamedTuple

from kerbline.consensus import transactions
from kerbline.consensus.chain import Chain
from kerbline.consensus.committee import SMALLEST, VIEWS_PER_TERM, Committee
from kerbline.consensus.pool import Check, Limits, Pool
from kerbline.consensus.replica import Replica
from kerbline.consensus.simulator import Conditions, Meter, MeteredSigner, Simulator
from kerbline.errors import InputError
from kerbline.ledger.signing import Signer

UNLIMITED = Limits(*[sys.maxsize] * len(Limits._fields))
_NEVER_S = 1e9


class BlockCost(NamedTuple):
    messages: int
    bytes: int
    signatures: int  # made or checked, by all the replicas together
    latency_s: float  # until f + 1 replicas have committed, which is what a receipt needs


def measure(
    replicas: int, blocks: Iterable[Sequence[bytes]], conditions: Conditions | None = None
) -> list[BlockCost]:
    """Commit each list of payloads as one block, after the last has settled, with no faults."""
    conditions = conditions or Conditions()
    if conditions.loss:
        raise InputError("Blocks are measured without loss. Use `assemble` for a lossy network.")
    signers = [Signer(index.to_bytes(32)) for index in range(replicas)]
    network = assemble(signers, conditions, timeout_s=_NEVER_S, views_per_term=sys.maxsize)
    client, nonces, costs = Signer(b"client".ljust(32)), count(), []
    for payloads in [[b"so that the first block measured carries a full certificate"], *blocks]:
        if not payloads:
            raise InputError("A block to measure needs at least one transaction.")
        network.messages = network.bytes = network.meter.signatures = 0
        network.log.clear()
        start_s = network.quiet_s
        network.submit(start_s, [transactions.create(client, next(nonces), p) for p in payloads])
        network.run()
        ends_s = sorted(at_s for at_s, _, commit in network.log if commit.blocks[-1].transactions)
        latency_s = ends_s[network.replicas[0].committee.faults] - start_s
        costs.append(
            BlockCost(network.messages, network.bytes, network.meter.signatures, latency_s)
        )
    return costs[1:]


def assemble(
    signers: Sequence[Signer],
    conditions: Conditions,
    *,
    timeout_s: float,
    limits: Limits = UNLIMITED,
    label: str = "",
    views_per_term: int = VIEWS_PER_TERM,
    meter: Meter | None = None,
    is_valid: Check | None = None,
    seed: int = 0,
) -> Simulator:
    """A replica for each key, on a new chain. By default any signed transaction is valid."""
    if len(signers) < SMALLEST:
        raise InputError(f"HotStuff needs at least {SMALLEST} replicas, not {len(signers)}.")
    meter = meter or Meter()
    is_valid = is_valid or partial(transactions.is_authentic, verify=meter.verify)
    keys = tuple(signer.public for signer in signers)
    committee = Committee(keys, label, views_per_term, verify=meter.verify)
    replicas = []
    for signer in signers:
        chain = Chain(committee.genesis)
        pool = Pool(chain, is_valid, limits)
        replicas.append(
            Replica(committee, MeteredSigner(meter, signer.seed), chain, pool, timeout_s)
        )
    return Simulator(replicas, conditions, meter, seed)
