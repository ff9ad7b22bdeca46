"""Twins (Bano et al., arXiv 2004.10617): Byzantine faults with no attack code.

Four replicas run, and a fifth node shares replica 0's key. A scenario picks each view's leader
and partition. The three honest replicas must never disagree, and must commit once it ends.
"""

from itertools import combinations, cycle
from random import Random

from kerbline.consensus import transactions
from kerbline.consensus.chain import Chain
from kerbline.consensus.committee import Committee
from kerbline.consensus.messages import Ballot, Certificate, TimeoutCertificate
from kerbline.consensus.pool import Limits, Pool
from kerbline.consensus.replica import Replica
from kerbline.consensus.rules import Rules
from kerbline.consensus.simulator import Conditions, Meter, Simulator
from kerbline.ledger.signing import KEY_BYTES, SIGNATURE_BYTES, Signer

VIEWS = 7
_IDENTITIES, _HONEST, _TWINS = (0, 1, 2, 3, 0), (1, 2, 3), (0, 4)
_NODES = range(len(_IDENTITIES))
_STUCK_MESSAGES, _HEALED_MESSAGES = 80, 2_000


class _StandIn(Signer):
    """Twins forge nothing, so signing would only slow them down."""

    def __init__(self, identity: int) -> None:
        self.public = bytes([identity]) * KEY_BYTES

    def sign(self, message: bytes) -> bytes:
        return bytes(SIGNATURE_BYTES)


class _Amnesiac(Rules):
    """A twin that keeps no lock: it claims none when it times out, and proposes on the genesis."""

    def lock(self, held: Certificate, seen: Certificate) -> Certificate:
        return held

    def respects_locks(self, parent: Certificate, timeouts: TimeoutCertificate) -> bool:
        return True

    def commits_parent(self, certified: Ballot) -> bool:
        return False


def violation(seed: int, rules: Rules | None = None) -> str | None:
    """What went wrong in the scenario with this seed, if anything."""
    random = Random(seed)
    network = _network(random, rules or Rules())
    replicas, committee = network.replicas, network.replicas[0].committee
    views = range(1, VIEWS + 1)
    twins = cycle(random.choices(_TWINS, k=random.choice((1, 2, 2, VIEWS))))
    cut_off = {view: _cut_off(random, committee.leader(view), next(twins)) for view in views}

    def reaches(sender: int, receiver: int) -> bool:
        minority = cut_off.get(replicas[sender].view, ())
        return (sender in minority) == (receiver in minority)

    network.reaches = reaches
    for view in views:
        network.submit(network.now_s, [_transaction(view, "for all")])
        network.submit(network.now_s, [_transaction(view, "for one twin")], _TWINS[-1])
        if not _passes(network, view):
            del cut_off[view]
    cut_off.clear()
    is_live = _commits(network, _transaction(0, "after healing"))
    chains = [list(replicas[node].chain.committed()) for node in _HONEST]
    for one, other in combinations(chains, 2):
        if any(mine.id != theirs.id for mine, theirs in zip(one, other, strict=False)):
            return "safety: honest replicas committed different blocks"
    for blocks in chains:
        held = [each for block in blocks for each in block.transaction_ids]
        if len(set(held)) < len(held):
            return "safety: a transaction was committed twice"
    return None if is_live else "liveness: nothing commits after the network heals"


def _network(random: Random, rules: Rules) -> Simulator:
    keys = tuple(_StandIn(identity).public for identity in range(4))
    leaders = tuple(random.choices(range(4), weights=(3, 1, 1, 1), k=VIEWS))
    committee = Committee(keys, "", random.choice((1, 1, 1, 2, 3)), leaders, verify=lambda *_: True)
    replicas = []
    for node, identity in enumerate(_IDENTITIES):
        own = _Amnesiac() if node == _TWINS[-1] and random.random() < 0.3 else rules
        chain = Chain(committee.genesis)
        pool = Pool(chain, lambda *_: True, Limits())
        replicas.append(Replica(committee, _StandIn(identity), chain, pool, 1.0, own))
    delay_s = [[random.uniform(0.01, 0.1) for _ in _NODES] for _ in _NODES]
    return Simulator(replicas, Conditions(delay_s=delay_s), Meter())


def _cut_off(random: Random, leader: int, twin: int) -> set[int]:
    """Mostly a twin, often with the leader: forks grow from certificates that few have seen."""
    if random.random() < 0.35:
        return set(random.sample(_NODES, random.choice((0, 0, 1, 2))))
    return {twin, leader} if leader in _HONEST and random.random() < 0.5 else {twin}


def _passes(network: Simulator, view: int) -> bool:
    """Run until a node is past this view, or its partition has plainly left it no way out."""
    limit = network.messages + _STUCK_MESSAGES

    def is_past() -> bool:
        return any(replica.view > view for replica in network.replicas)

    network.run(done=lambda: network.messages > limit or is_past())
    return is_past()


def _commits(network: Simulator, transaction: bytes) -> bool:
    limit, ids = network.messages + _HEALED_MESSAGES, [transactions.identify(transaction)]

    def is_everywhere() -> bool:
        return all(network.replicas[node].chain.heights(ids) for node in _HONEST)

    network.submit(network.now_s, [transaction])
    network.run(done=lambda: network.messages > limit or is_everywhere())
    return is_everywhere()


def _transaction(nonce: int, text: str) -> bytes:
    return transactions.create(_StandIn(255), nonce, text.encode())
