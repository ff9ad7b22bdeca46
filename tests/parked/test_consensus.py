import jax
import jax.numpy as jnp
import numpy as np
import pytest
from parked.worlds import pick, played
from scipy.stats import binom

from kerbline.consensus.simulate import Conditions, measure
from kerbline.parked import beliefs, committee, committing, protocols
from kerbline.parked.protocols import Group
from kerbline.parked.scenario import Scenario
from kerbline.parked.scene import Cars


@pytest.mark.parametrize("nodes", [4, 5, 7, 13, 19])
@pytest.mark.parametrize("rate_bit_s", [2e6, 40e6])
def test_the_model_of_hotstuff_matches_the_real_replicas(nodes, rate_bit_s):
    """On unequal links and CPUs, of which the model is given only the means."""
    random = np.random.default_rng(nodes)
    rates = rate_bit_s * random.uniform(0.7, 1.4, (nodes, nodes))
    signature_s = 2e5 / random.uniform(1.5e9, 2.5e9, nodes)
    group = Group(nodes, (8 / rates[0, 1:]).mean(), 1e-3, signature_s[0], signature_s[1:].mean())
    counts = (1, 16, 100)
    conditions = Conditions(rates, 1e-3, signature_s)
    for count, real in zip(
        counts, measure(nodes, [[bytes(160)] * n for n in counts], conditions), strict=True
    ):
        model = protocols.hotstuff(group, count, 160)
        assert model[:3] == real[:3]
        assert model.latency_s == pytest.approx(real.latency_s, rel=0.15)


def test_pbft_sends_quadratically_many_messages_and_bls_shrinks_them():
    plain, bls = (
        protocols.MODELS[name](Group(7, 1e-7, 1e-3, 1e-4, 1e-4), 10, 160)
        for name in ("pbft", "bls-pbft")
    )
    assert plain.messages == bls.messages == 6 + 6 * 6 + 7 * 6
    assert plain.bytes - bls.bytes == 16 * (6 * 6 + 7 * 6)
    assert bls.latency_s > plain.latency_s


def test_any_two_quorums_share_an_honest_node():
    nodes = np.arange(4, 200)
    faults = protocols.faults(nodes)
    assert (2 * (nodes - faults) - nodes > faults).all()
    assert (nodes < 3 * (faults + 1) + 1).all()


def test_the_risk_of_a_stall_is_a_binomial_tail():
    nodes = np.arange(1, 20)
    expected = binom.sf((nodes - 1) // 3, nodes, 0.1)
    np.testing.assert_allclose(jax.jit(committee.stall_risk)(np.full(19, 0.1)), expected, rtol=1e-4)


def test_a_committee_stalls_when_more_than_f_members_are_down():
    scenario, (episodes, seen, outcome, _) = played()
    cars, plan = seen.scene.cars, seen.plan
    for episode in range(len(plan.electing)):
        for slot in range(scenario.slots):
            at = episode, slot
            if plan.electing[at]:
                members = plan.ranking[at][: plan.members[at][outcome.action.committee[at]]]
                assert cars.present[at][members].all()
                left = np.zeros(len(members), bool)
            else:
                left |= ~cars.stayed[at][members]
            down = (left | episodes.secrets.cars.faulty[at][members]).sum()
            assert outcome.stalled[at] == (len(members) > 0 and down > (len(members) - 1) // 3)
            until_next_epoch_s = (4 - slot % 4) * scenario.slot_s
            assert outcome.consensus.delay_s[at] > outcome.stalled[at] * until_next_epoch_s
    assert outcome.stalled.any()


@pytest.mark.parametrize("flaw", ["far", "leaving", "slow", "absent"])
def test_a_worse_car_ranks_last(flaw):
    first = jnp.arange(5) == 0
    cars = Cars(
        present=~first | (flaw != "absent"),
        stayed=first,
        cpu_hz=2e9 - 1e9 * first * (flaw == "slow"),
        expected_stay_s=1000.0 - 990 * first * (flaw == "leaving"),
        places=beliefs.exactly(jnp.zeros((5, 2)).at[0].set(400 * (flaw == "far"))),
    )
    assert jax.jit(committee.rank)(Scenario(), cars)[-1] == 0


def test_blocks_are_whole_and_a_large_one_waits_to_fill():
    scenario, run = played()
    scene = pick(run.seen.scene, 0, 0)
    nodes = committing.Nodes(beliefs.exactly(scene.rsus_m), scene.rsus_hz, 1e-28)

    burden = jax.jit(committing.burden)

    def delay_s(records, block):
        return float(burden(scenario, nodes, 4, records, block).delay_s)

    assert delay_s(30, 10) == pytest.approx(2 * delay_s(10, 10))  # after 1, 2 and 3 blocks
    assert delay_s(10, 30) == pytest.approx(scenario.slot_s + delay_s(30, 30))
