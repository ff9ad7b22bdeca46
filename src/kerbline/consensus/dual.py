"""The dual chain: parked cars commit blocks epoch by epoch, and the RSUs anchor every one.

    outcome = dual.run([dual.Epoch(["car 1", "car 2", "car 3", "car 4"], [b"a", b"b"])], 4, folder)

`kerbline ledger verify` checks the folder, and `anchors.payloads(folder)` reads it back.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from math import inf
from pathlib import Path
from typing import NamedTuple

import msgspec

from kerbline.consensus import anchors, transactions, wire
from kerbline.consensus.anchors import Anchor, Direct
from kerbline.consensus.committee import SMALLEST
from kerbline.consensus.durable import DurableChain
from kerbline.consensus.simulate import UNLIMITED, assemble
from kerbline.consensus.simulator import Conditions, Meter, Simulator
from kerbline.errors import InputError
from kerbline.ledger.signing import Signer

_PATIENCE_TIMEOUTS = 200  # a committee that commits nothing for so long has stalled

Entries = list[tuple[float, Anchor | Direct]]  # for the main chain, and when an RSU has each


@dataclass(frozen=True)
class Epoch:
    """One committee's turn. All of its transactions are there when it begins.

    The first car leads first, and `conditions` follows the committee's order. With fewer than
    4 cars the transactions go straight to the main chain. If so many leave that no quorum
    remains, the epoch stalls, and what it has not committed passes to the next one.
    """

    committee: Sequence[str]  # a car keeps its key from epoch to epoch
    transactions: Sequence[bytes]  # payloads; equal ones are still separate transactions
    leaves_s: Mapping[str, float] = field(default_factory=dict)  # from the epoch's beginning
    conditions: Conditions = field(default_factory=Conditions)
    block_transactions: int = 400
    start_s: float = 0.0  # or when the last epoch ends, if that is later


class Traffic(NamedTuple):
    """What one chain did. Blocks include the empty ones that HotStuff needs in order to commit."""

    blocks: int
    messages: int
    bytes: int
    latencies_s: list[float]  # an entry for each commit that held transactions


class Outcome(NamedTuple):
    transactions: int  # every one that was given is on the main chain, once
    direct_transactions: int  # those of them that no committee of cars committed
    stalls: int  # epochs that lost their quorum before they finished
    sub: Traffic  # latency: from the epoch's beginning to the first car that commits
    main: Traffic  # latency: from there, to the first RSU that commits the anchor


def run(
    epochs: Iterable[Epoch], rsus: int, folder: Path, backhaul: Conditions | None = None
) -> Outcome:
    """Run both chains in the simulator, and store the main one as `dual.sqlite` in `folder`.

    `backhaul` describes the RSUs' links and CPUs. The hop from a car to its RSU is not simulated.
    Private keys are drawn at random and thrown away; no measurement depends on them.
    """
    if rsus < SMALLEST:
        raise InputError(f"The main chain needs at least {SMALLEST} RSUs, not {rsus}.")
    if (folder / anchors.FILE).exists():
        raise InputError(f"{folder} holds a dual chain already.")
    sub = _SubChain()
    for number, epoch in enumerate(epochs):
        sub.run(number, epoch)
    sub.hand_over()
    cars = {signer.public: name for name, signer in sub.cars.items()}
    network, latencies_s = _anchor(sub.entries, cars, rsus, backhaul or Conditions())
    commits = [commit for _, _, commit in network.first_commits()]
    folder.mkdir(parents=True, exist_ok=True)
    chain = DurableChain(folder / anchors.FILE, network.replicas[0].committee, durable=False)
    with chain.store:
        chain.store.register(cars)
        for commit in commits:
            for block in commit.blocks:
                chain.graft(block)
            chain.commit(commit.proof)
        chain.save()
    return Outcome(
        sum(len(entry.transactions) for _, entry in sub.entries),
        sum(len(entry.transactions) for _, entry in sub.entries if isinstance(entry, Direct)),
        sub.stalls,
        Traffic(sub.blocks, sub.messages, sub.bytes, sub.latencies_s),
        Traffic(chain.head.height, network.messages, network.bytes, latencies_s),
    )


class _SubChain:
    """Each epoch is a chain of its own, so that no vote of one committee counts in another."""

    def __init__(self) -> None:
        self.cars: dict[str, Signer] = {}
        self.entries: Entries = []
        self.blocks = self.messages = self.bytes = self.stalls = 0
        self.latencies_s: list[float] = []
        self._user, self._nonces, self._meter = Signer(), count(), Meter()
        self._waiting: list[bytes] = []
        self._now_s = 0.0

    def run(self, number: int, epoch: Epoch) -> None:
        names = epoch.committee
        if len(set(names)) < len(names) or epoch.block_transactions < 1:
            raise InputError(f"Epoch {number} needs distinct cars, and room in its blocks.")
        self._now_s = max(self._now_s, epoch.start_s)
        for payload in epoch.transactions:
            self._waiting.append(transactions.create(self._user, next(self._nonces), payload))
        if len(names) < SMALLEST or not self._waiting:
            self.hand_over()
            return
        network = self._commit(number, epoch)
        self.messages, self.bytes = self.messages + network.messages, self.bytes + network.bytes
        committed: set[bytes] = set()
        for at_s, _, commit in network.first_commits():
            anchor = Anchor.of(network.replicas[0].committee, commit)
            self.entries.append((self._now_s + at_s, anchor))
            self.blocks += len(commit.blocks)
            if held := anchor.transactions:
                self.latencies_s.append(at_s)
                committed.update(held)
        self._waiting = [each for each in self._waiting if each not in committed]
        self.stalls += bool(self._waiting)
        self._now_s += network.quiet_s

    def hand_over(self) -> None:
        if self._waiting:
            self.entries.append((self._now_s, Direct(self._waiting)))
            self._waiting = []

    def _commit(self, number: int, epoch: Epoch) -> Simulator:
        signers = [self.cars.setdefault(name, Signer()) for name in epoch.committee]
        timeout_s = _timeout_s(epoch.conditions, len(signers), self._waiting)
        network = assemble(
            signers,
            epoch.conditions,
            timeout_s=timeout_s,
            limits=UNLIMITED._replace(block_transactions=epoch.block_transactions),
            label=f"epoch {number}",
            meter=self._meter,
            seed=number,
        )
        network.leaves_s = [epoch.leaves_s.get(name, inf) for name in epoch.committee]
        network.submit(0.0, self._waiting)
        quorum_lost_s = sorted(network.leaves_s)[network.replicas[0].committee.faults]
        network.settle(_PATIENCE_TIMEOUTS * timeout_s, until_s=quorum_lost_s + timeout_s)
        return network


def _anchor(
    entries: Entries, cars: Mapping[bytes, str], rsus: int, links: Conditions
) -> tuple[Simulator, list[float]]:
    """The first RSU signs each entry, and all of them check the cars' proof before they vote."""
    signers, meter = [Signer() for _ in range(rsus)], Meter()
    sent_s = {
        transactions.create(signers[0], nonce, msgspec.msgpack.encode(entry)): at_s
        for nonce, (at_s, entry) in enumerate(entries)
    }

    def is_valid(transaction: bytes, transaction_id: bytes) -> bool:
        signed = transactions.is_authentic(transaction, transaction_id, meter.verify)
        return signed and anchors.is_sound(transaction, cars, meter.verify)

    timeout_s = _timeout_s(links, rsus, list(sent_s))
    network = assemble(
        signers, links, timeout_s=timeout_s, label="main", meter=meter, is_valid=is_valid
    )
    for transaction, at_s in sent_s.items():
        network.submit(at_s, [transaction])
    network.run(max(sent_s.values(), default=0.0))
    network.settle(_PATIENCE_TIMEOUTS * timeout_s)
    latencies_s = [
        at_s - sent_s[transaction]
        for at_s, _, commit in network.first_commits()
        for block in commit.blocks
        for transaction in block.transactions
    ]
    if len(latencies_s) < len(entries):
        raise InputError("The RSUs' links lose too many messages for the main chain to commit.")
    return network, latencies_s


def _timeout_s(conditions: Conditions, size: int, work: list[bytes]) -> float:
    """Twice what a view would take with all the work in it, on the worst link and CPU."""
    rate_bit_s, delay_s, signature_s = conditions.tables(size)
    block_bits = 8 * wire.proposal_bytes(size, len(work), sum(map(len, work)))
    sending_s = size * block_bits / rate_bit_s.min() + 2 * delay_s.max()
    return 0.1 + 2 * float(sending_s + (len(work) + 3 * size) * signature_s.max())
