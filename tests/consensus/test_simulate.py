import jax.numpy as jnp
import pytest
from consensus.stage import transaction
from hypothesis import given
from hypothesis import strategies as st

from kerbline.consensus import wire
from kerbline.consensus.simulate import UNLIMITED, Conditions, assemble, measure
from kerbline.errors import InputError
from kerbline.ledger.signing import Signer
from kerbline.world import radio
from kerbline.world.config import Radio

WORK = [transaction(str(n)) for n in range(12)]


def network(size, conditions=None, **options):
    signers = [Signer(bytes([n]) * 32) for n in range(size)]
    limits = UNLIMITED._replace(block_transactions=2)
    return assemble(signers, conditions or Conditions(), timeout_s=0.1, limits=limits, **options)


def held(replica):
    return [each for block in replica.chain.committed() for each in block.transactions]


@pytest.mark.parametrize("size", [4, 5, 10, 31, 100])
def test_messages_grow_linearly_and_bytes_follow_the_formula(size):
    (cost,) = measure(size, [[bytes(10), bytes(300)]])
    quorum = size - (size - 1) // 3
    proposals = wire.proposal_bytes(quorum, 2, 310) + wire.proposal_bytes(quorum)
    assert cost.messages == 5 * (size - 1)
    assert cost.bytes == (size - 1) * (proposals + 2 * wire.VOTE_BYTES + wire.sync_bytes(quorum))


def test_latency_is_what_a_hand_count_gives():
    def latency_s(rate_bit_s=float("inf"), delay_s=0, signature_s=0):
        return measure(4, [[b"a"] * 7], Conditions(rate_bit_s, delay_s, signature_s))[0].latency_s

    assert latency_s(delay_s=0.01) == pytest.approx(5 * 0.01)
    assert latency_s(signature_s=0.001) == pytest.approx((9 + 2 + 4 + 5 + 2 + 3) * 0.001)
    leaders_bytes = (
        3 * wire.proposal_bytes(3, 7, 7) + 3 * wire.proposal_bytes(3) + wire.sync_bytes(3)
    )
    assert latency_s(rate_bit_s=8000) == pytest.approx(leaders_bytes / 1000)


def test_cars_further_apart_commit_later_on_the_radio_model():
    def latency_s(spacing_m):
        x_m = spacing_m * jnp.arange(4.0)
        gain = radio.free_space_gain(Radio(), (x_m[:, None] - x_m[None]) ** 2 + 1)
        rates = radio.shannon_rate(radio.signal_to_noise(Radio(), gain, 23, 10e6), 10e6)
        return measure(4, [[bytes(100_000)]], Conditions(rates))[0].latency_s

    assert latency_s(5) < latency_s(50) < latency_s(500)


@given(st.sampled_from([4, 7]), st.sampled_from([1, 3, 256]), st.data())
def test_it_commits_with_any_f_replicas_down(size, views_per_term, data):
    faults = (size - 1) // 3
    down = data.draw(st.sets(st.integers(0, size - 1), min_size=faults, max_size=faults))
    simulator = network(size, views_per_term=views_per_term)
    for node in down:
        simulator.leaves_s[node] = data.draw(st.floats(0, 0.02))
    simulator.submit(0.0, WORK)
    simulator.run(until_s=60)
    assert all(held(simulator.replicas[node]) == WORK for node in set(range(size)) - down)


@given(st.integers(0, 10**6))
def test_loss_delays_commits_but_loses_and_repeats_nothing(seed):
    simulator = network(4, Conditions(loss=0.25), seed=seed, views_per_term=5)
    simulator.submit(0.0, WORK)
    simulator.run(until_s=600)
    assert all(held(replica) == WORK for replica in simulator.replicas)


def test_the_same_seed_gives_the_same_run():
    def run(seed):
        simulator = network(4, Conditions(loss=0.2), seed=seed)
        simulator.submit(0.0, WORK)
        simulator.run(until_s=600)
        return simulator.log

    assert run(1) == run(1) != run(2)


def test_an_even_split_commits_nothing_until_it_heals():
    simulator = network(4)
    simulator.reaches = lambda sender, receiver: sender // 2 == receiver // 2
    simulator.submit(0.0, WORK)
    simulator.run(until_s=5)
    assert simulator.log == []
    simulator.reaches = lambda *_: True
    simulator.run(until_s=5.5)
    assert all(held(replica) == WORK for replica in simulator.replicas)


def test_a_transaction_that_only_one_follower_heard_of_commits():
    simulator = network(4)
    simulator.submit(0.0, WORK[:1], node=2)
    simulator.run(until_s=60)
    assert all(held(replica) == WORK[:1] for replica in simulator.replicas)


@pytest.mark.parametrize(
    ("size", "conditions"),
    [(3, Conditions()), (4, Conditions(0)), (4, Conditions([1, 2])), (4, Conditions(delay_s=-1))],
)
def test_impossible_networks_are_refused(size, conditions):
    with pytest.raises(InputError):
        measure(size, [[b"a"]], conditions)
