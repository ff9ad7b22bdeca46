"""Four keys, and the messages that their owners could send, honestly or not."""

from kerbline.consensus import transactions, wire
from kerbline.consensus.chain import Chain
from kerbline.consensus.committee import Committee
from kerbline.consensus.messages import (
    Ballot,
    Certificate,
    Proposal,
    Sync,
    Timeout,
    TimeoutCertificate,
    Vote,
)
from kerbline.consensus.pool import Limits, Pool
from kerbline.consensus.replica import Replica
from kerbline.ledger.signing import Signer

SIGNERS = [Signer(bytes([n]) * 32) for n in range(4)]
CLIENT = Signer(b"c" * 32)
COMMITTEE = Committee(tuple(signer.public for signer in SIGNERS), views_per_term=1)
GENESIS = COMMITTEE.genesis


def replica(index=3, chain=None, **limits):
    """View v is led by replica (v - 1) % 4."""
    chain = chain or Chain(GENESIS)
    pool = Pool(chain, transactions.is_authentic, Limits(**limits))
    return Replica(COMMITTEE, SIGNERS[index], chain, pool, timeout_s=1.0)


def transaction(text):
    return transactions.create(CLIENT, 0, text.encode())


def vote(block, by):
    ballot = Ballot(block.view, block.id, block.certificate.view, block.parent)
    return Vote(ballot, SIGNERS[by].sign(COMMITTEE.vote_text(ballot)))


def certify(block, voters=(0, 1, 2)):
    if block is GENESIS:
        return GENESIS.certificate
    return Certificate(
        vote(block, 0).ballot, tuple((by, vote(block, by).signature) for by in voters)
    )


def child(parent, *held, view=None, by=None, certificate=None):
    view = view or parent.view + 1
    signer = SIGNERS[COMMITTEE.leader(view) if by is None else by]
    chosen = dict(enumerate(transaction(each) if isinstance(each, str) else each for each in held))
    made = wire.create_block(
        signer, parent.height + 1, view, certificate or certify(parent), chosen
    )
    return wire.block_of(made.record)


def line(length, name="block"):
    blocks = [GENESIS]
    for height in range(1, length + 1):
        blocks.append(child(blocks[-1], f"{name} {height}"))
    return blocks[1:]


def timeout(view, by, lock=GENESIS.certificate):
    return Timeout(
        view, SIGNERS[by].sign(COMMITTEE.timeout_text(view, lock.view)), Sync(lock, None)
    )


def timeouts(view, lock=GENESIS.certificate):
    entries = ((by, lock.view, timeout(view, by, lock).signature) for by in range(3))
    return TimeoutCertificate(view, tuple(entries))


def answers(listener, message, sender=0, kind=object):
    """What the replica sends on hearing a message, which goes through its encoding."""
    listener.outbox.clear()
    listener.receive(0.0, sender, wire.decode(wire.encode(message)))
    return [sent for _, sent in listener.outbox if isinstance(sent, kind)]


def votes_for(listener, block, justified=None):
    """Whether it votes. The next leader keeps its own vote, so the outbox would not tell."""
    before = listener.chain.voting.voted_view
    answers(listener, Proposal(block, justified))
    return listener.chain.voting.voted_view > before


def follower(blocks, **options):
    listener = replica(**options)
    assert all(votes_for(listener, block) for block in blocks)
    return listener
