"""Faults that other HotStuff implementations have had, each put to one replica."""

import pytest
from consensus.stage import (
    CLIENT,
    COMMITTEE,
    GENESIS,
    SIGNERS,
    answers,
    certify,
    child,
    follower,
    line,
    replica,
    timeout,
    timeouts,
    transaction,
    vote,
    votes_for,
)
from msgspec.structs import replace

from kerbline.consensus import catchup, transactions
from kerbline.consensus.committee import Committee
from kerbline.consensus.durable import DurableChain
from kerbline.consensus.messages import Fetch, Forward, Page, Proposal, Sync, Timeout, Vote

FIRST, SECOND, THIRD = line(3)


def forged(certificate, **changes):
    return certificate._replace(ballot=certificate.ballot._replace(**changes))


def test_a_block_commits_when_its_direct_child_is_certified():
    assert follower([FIRST, SECOND]).chain.head == GENESIS
    assert follower([FIRST, SECOND, THIRD]).chain.head == FIRST


def test_certificates_in_views_with_gaps_commit_nothing():
    listener, parent = follower([FIRST]), FIRST
    for view in (3, 5, 7):
        block = child(parent, view=view)
        assert votes_for(listener, block, timeouts(view - 1, certify(parent)))
        parent = block
    assert listener.chain.head == GENESIS


@pytest.mark.parametrize(
    "bad",
    [
        forged(certify(FIRST), view=9),
        forged(certify(FIRST), parent_view=1),
        forged(certify(FIRST), block=SECOND.id),
        forged(GENESIS.certificate, view=1, block=FIRST.id),
        certify(FIRST, (0, 1)),
        certify(FIRST, (0, 1, 1)),
        certify(FIRST)._replace(votes=(*certify(FIRST).votes[:2], (7, bytes(64)))),
        certify(FIRST)._replace(votes=(*certify(FIRST).votes[:2], (2, bytes(64)))),
    ],
    ids=["view", "parent", "block", "no votes", "two", "repeated", "stranger", "signature"],
)
def test_a_forged_certificate_is_ignored_wherever_it_comes(bad):
    listener = follower([FIRST])
    before = listener.chain.voting
    proposal = Proposal(child(FIRST, view=bad.view + 1, certificate=bad), None)
    for message in (proposal, Sync(bad, None), Fetch(0, bad), Page([FIRST], bad)):
        assert answers(listener, message) == []
    for by in range(3):
        assert answers(listener, timeout(1, by, bad), by) == []
    assert listener.chain.voting == before


def test_a_certificate_of_another_chain_is_forged_here():
    assert not Committee(COMMITTEE.keys, "other", 1).certifies(certify(FIRST))


def test_a_repeated_vote_neither_counts_nor_hinders():
    leader = follower([FIRST], index=1)
    for _ in range(3):
        assert answers(leader, vote(FIRST, 0), 0) == []
    assert answers(leader, vote(FIRST, 0), 2) == []
    (proposal,) = answers(leader, vote(FIRST, 2), 2, Proposal)
    assert proposal.block.certificate == certify(FIRST)


def test_timeouts_that_claim_a_lock_nobody_can_show_are_ignored():
    listener = replica()
    answers(listener, Sync(GENESIS.certificate, timeouts(5, certify(THIRD))))
    assert listener.view == 1


@pytest.mark.parametrize(
    "bad", [timeouts(1)._replace(view=5), timeouts(5)._replace(timeouts=timeouts(5).timeouts[:2])]
)
def test_forged_timeouts_open_no_view(bad):
    listener = replica()
    answers(listener, Sync(GENESIS.certificate, bad))
    assert not votes_for(listener, child(GENESIS, view=6), bad)
    assert listener.view == 1


def test_a_silent_leader_is_replaced_without_its_help():
    heir = replica(1)
    heir.submit(0.0, [transaction("waiting")])
    heir.tick(heir.deadline_s)
    assert [(to, type(sent)) for to, sent in heir.outbox] == [(0, Forward), (-1, Timeout)]
    answers(heir, timeout(1, 2), 2)
    (proposal,) = answers(heir, timeout(1, 3), 3, Proposal)
    assert (proposal.block.view, proposal.block.transactions) == (2, [transaction("waiting")])


def test_one_replica_cannot_start_a_view_change_but_two_can():
    listener = replica()
    assert answers(listener, timeout(1, 0), 0) == []
    assert answers(listener, timeout(1, 1), 1, Timeout)


def test_patience_grows_with_each_failed_term_and_an_idle_replica_has_no_timer():
    listener = replica()
    assert listener.deadline_s == float("inf")
    listener.submit(0.0, [transaction("waiting")])
    deadlines_s = [listener.deadline_s]
    for view in (1, 2):
        answers(listener, Sync(GENESIS.certificate, timeouts(view)))
        deadlines_s.append(listener.deadline_s)
    assert deadlines_s == [1.0, 1.5, 2.25]


def test_only_the_leader_may_propose():
    unsigned = FIRST._replace(record=replace(FIRST.record, signature=bytes(64)))
    assert not votes_for(replica(), child(GENESIS, by=2))
    assert not votes_for(replica(), unsigned)
    assert votes_for(replica(), FIRST)


def test_a_restart_does_not_vote_twice(tmp_path):
    chain = DurableChain(tmp_path / "chain", COMMITTEE)
    assert answers(replica(chain=chain), Proposal(FIRST, None), kind=Vote)
    chain.save()
    with chain.store, (again := DurableChain(tmp_path / "chain", COMMITTEE)).store:
        assert not answers(replica(chain=again), Proposal(child(GENESIS, "rival"), None))
        assert votes_for(replica(chain=again), SECOND)


def test_no_vote_follows_a_timeout():
    listener = replica()
    listener.submit(0.0, [transaction("waiting")])
    listener.tick(1.0)
    assert not answers(listener, Proposal(FIRST, None), kind=Vote)


def test_catching_up_costs_the_helper_one_page_a_request():
    blocks = line(150)
    helper, late = replica(2), replica()
    answers(helper, Page(blocks, certify(blocks[-1])))
    asked, sizes = answers(late, Sync(certify(blocks[-1]), None), 2, Fetch), []
    while asked:
        (page,) = answers(helper, *asked, 3, Page)
        sizes.append(len(page.blocks))
        asked = answers(late, page, 2, Fetch)
    assert sizes == [catchup.PAGE_BLOCKS, catchup.PAGE_BLOCKS, 22]
    assert list(late.chain.committed()) == blocks[:-1]


def test_a_peer_that_does_not_help_is_passed_over():
    late = replica()
    answers(late, Sync(certify(THIRD), None), 1)
    assert [to for to, _ in late.outbox] == [1]
    answers(late, Page(line(1, "never certified"), certify(THIRD)), 1)
    late.tick(late.deadline_s)
    assert [to for to, _ in late.outbox] == [2]
    assert list(late.chain.tree) == [GENESIS.id]


def test_a_proposal_that_came_before_its_parent_is_voted_for():
    late = replica(0)
    assert answers(late, Proposal(THIRD, None), 2, Fetch)
    assert answers(late, Page([FIRST, SECOND], certify(SECOND)), 2, Vote)


@pytest.mark.parametrize("justified", [None, timeouts(3, certify(SECOND)), timeouts(2)])
def test_leaving_out_or_ageing_the_certificate_does_not_bypass_the_lock(justified):
    listener = follower([FIRST, SECOND], index=0)
    answers(listener, Sync(certify(SECOND), timeouts(3, certify(SECOND))))
    empty = certify(FIRST)._replace(votes=())
    assert not votes_for(listener, child(FIRST, view=4, certificate=empty), justified)
    assert not votes_for(listener, child(FIRST, view=4), justified)
    assert votes_for(listener, child(SECOND, view=4), timeouts(3, certify(SECOND)))


@pytest.mark.parametrize(
    "held",
    [
        ["twice", "twice"],
        ["block 1"],
        ["block 3"],
        ["a", "b", "c"],
        [bytes(64) + transaction("known")[64:]],
        [transaction("signed") + b" and changed"],
    ],
    ids=["repeated", "committed", "on the branch", "too many", "resigned", "changed"],
)
def test_a_block_with_a_bad_transaction_gets_no_vote(held):
    listener = follower([FIRST, SECOND, THIRD], index=1, block_transactions=2)
    listener.submit(0.0, [transaction("known")])
    assert not votes_for(listener, child(THIRD, *held))
    assert votes_for(listener, child(THIRD, "known", "new"))


def test_a_block_must_state_its_true_height():
    assert not votes_for(follower([FIRST]), child(FIRST._replace(height=5)))


def test_views_far_ahead_and_rival_proposals_are_not_kept():
    listener = follower([FIRST])
    before = listener.chain.voting
    for n in range(1, 50):
        far = child(GENESIS, view=4 * 10**15 + 4 * n + 1)
        rival = child(GENESIS, f"rival {n}")
        for message in (
            Proposal(far, None),
            vote(far, 0),
            timeout(far.view, 0),
            Proposal(rival, None),
        ):
            assert answers(listener, message) == []
    assert (listener.chain.voting, len(listener.chain.tree), len(listener.pool)) == (before, 2, 1)


def test_the_pool_sorts_what_it_is_offered():
    listener = follower([FIRST, SECOND, THIRD], index=1, pool_transactions=3)
    offered = [
        transaction("block 1"),
        SIGNERS[0].sign(b"") + CLIENT.public,
        *map(transaction, "ab"),
    ]
    old, bad, taken, late = map(transactions.identify, offered)
    assert listener.submit(0.0, offered) == ([taken], {old: 1}, [late], [bad])
