"""Each printed equation against plain loops, with Table 3's values."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from parked.worlds import episodes, pick, rule, setup, study

from kerbline.parked import beliefs, committing, cost, evaluation, links, measures, printed

POWER_W, ETA, NOISE_W, BAND_HZ, SIGMA, THETA = 0.28183815, 1.63726e-9, 1.2589e-13, 15e6, 1e6, 10e6


def received_w(first_m, second_m):
    return POWER_W * ETA * (100 / max(np.linalg.norm(first_m - second_m), 10)) ** 2


def rate(first_m, second_m, others_m=()):
    interference_w = sum(received_w(other_m, second_m) for other_m in others_m)
    return BAND_HZ * np.log2(1 + received_w(first_m, second_m) / (NOISE_W + interference_w))


@pytest.fixture(scope="module")
def paper():
    world = setup({"parking.median_stay_s": 1e6, "parking.occupancy": 1}, "parked-paper")
    scenario = world.study.scenario
    return world, evaluation.play(scenario, episodes(world), rule(scenario, 0.4, 0.0, 0.5))


def test_offloading_follows_equations_12_to_16_and_30_to_32(paper):
    seen, outcome = pick((paper[1].seen, paper[1].outcome), 0, 3)
    scene, times_s, energies_j = seen.scene, [], []
    sides = (
        (0.4, scene.rsus_m, scene.rsus_hz, 1e-28),
        (0.6, scene.cars.places.xy_m, scene.cars.cpu_hz, 1e-27),
    )
    for user_m, bits in zip(seen.users.xy_m, scene.tasks.size_bits.astype(float), strict=True):
        for share, places_m, speeds_hz, kappa in sides:
            for server_m, hz in zip(places_m, speeds_hz.astype(float), strict=True):
                air_s = share * bits / rate(user_m, server_m)
                times_s.append(share * bits * 24 / hz + air_s)
                energies_j.append(kappa * hz**2 * share * bits * 24 + POWER_W * air_s)
    delay_s = max(times_s) / 6 + outcome.consensus.delay_s
    energy_j = sum(energies_j) / 6 + outcome.consensus.energy_j
    divergence = 2 * (0.25 + np.exp(-0.25) - 1)
    np.testing.assert_allclose(outcome.offloading_s, max(times_s) / 6, rtol=2e-3)
    assert outcome.cost.sum() / 6 == pytest.approx(
        0.4 * (energy_j + delay_s) + 0.2 * divergence, 1e-3
    )


def test_reports_are_fresh_in_every_slot_and_nothing_carries_over(paper):
    world, run = paper
    scenario, xy_m = world.study.scenario, run.seen.scene.cars.places.xy_m
    assert (xy_m[:, 1:] != xy_m[:, :-1]).any(axis=3).mean() > 0.7
    assert np.isin(xy_m, (0, 500)).any(axis=3).mean() == pytest.approx(0.95, abs=0.04)
    assert not run.seen.backlog.cpu_s.any()
    tables = measures.tasks(scenario, world.city.names, run), measures.slots(scenario, run)
    found = measures.metrics(scenario, run, *tables)
    assert found["epsilon_spent_max"] == pytest.approx(12 * 100 / (500 * 2**0.5))
    assert 0 < found["reward_lower"] < found["reward_upper"] < 1


@pytest.mark.parametrize("interference", [False, True])
def test_consensus_follows_equations_17_to_27(interference):
    scenario = study({"printed.interference": interference}, "parked-paper").scenario
    xy_m, hz = np.random.default_rng(0).uniform(0, 500, (7, 2)), np.linspace(1e9, 2.5e9, 7)
    nodes = committing.Nodes(beliefs.exactly(jnp.asarray(xy_m)), jnp.asarray(hz), 1e-27)
    found = jax.jit(committing.burden)(scenario, nodes, 7, 60, jnp.array(4000))

    quorum, checking = 5, 4000 * (SIGMA + THETA)
    later = 2 * SIGMA + quorum * THETA
    primary = [checking + SIGMA + quorum * THETA, SIGMA + THETA, later, later, later]
    replica = [SIGMA + THETA, 2 * SIGMA + 2 * THETA + checking, *[2 * SIGMA + 2 * THETA] * 2, 0]
    copies_s = [
        4e6 / rate(xy_m[0], xy_m[m], np.delete(xy_m, [0, m], axis=0) if interference else ())
        for m in range(1, 7)
    ]
    delay_s = sum(primary) / hz[0] + sum(replica) / hz[1:].min() + 4 * 2 * max(copies_s)
    compute_j = 1e-27 * (hz[0] ** 2 * sum(primary) + (hz[1:] ** 2).sum() * sum(replica))
    energy_j = compute_j + 4 * 2 * sum(copies_s) * POWER_W
    np.testing.assert_allclose(found, np.array([delay_s, energy_j]) / 4000, rtol=2e-3)


def test_interference_follows_equation_4():
    snr, sending = jnp.array([[6.0], [2.0], [1.0], [50.0]]), jnp.array([[1], [1], [1], [0]], bool)
    np.testing.assert_allclose(links.with_interference(snr, sending)[:3, 0], [6 / 4, 2 / 8, 1 / 9])


def test_the_reward_follows_equations_37_and_38():
    weights = study().cost
    expected = 0.4 * (1 - np.log(3) / np.log(4)) + 0.4 * 1 + 0.2 * 0.75
    assert printed.reward(weights, 2.0, 0.0, 0.25) == pytest.approx(expected)


def test_the_divergence_of_a_report_has_its_closed_form():
    t = 2**-0.5
    found = cost.divergence(study().scenario, jnp.array([0.0, 1.0]))
    np.testing.assert_allclose(found, [0, t + np.exp(-t) - 1], rtol=1e-5)
