"""Whole methods. The tests share shapes, and so one compilation."""

import jax.monitoring
import pytest
from helpers import key

from kerbline.experiment import spec
from kerbline.uav import agent, methods, training
from kerbline.uav.preparation import prepare

SEED = 1000
SIZES = {
    "training.updates": 3000,
    "evaluation.episodes": 3,
    "evaluation.tuning_episodes": 3,
    "traffic.held_out_fraction": 0.5,
}
ANOTHER_POINT = {
    "agent.learning_rate": 1e-3,
    "training.discount": 0.9,
    "training.multiplier_rate": 1e-4,
    "uav.budget_w": 10,
    "uav.cpu_hz": 8e9,
    "uav.capacitance_f": 2e-28,
    "rsu.cpu_hz": 10e9,
    "links.uplink_hz": 20e6,
    "links.uav_power_dbm": 27,
    "radio.noise_dbm_per_hz": -170,
    "tasks.size_bits": [3e6, 4e6],
    "tasks.mean_gap_s": 0.5,
}


def set_up(changes):
    return prepare(spec.load("uav", SIZES | changes).points[0].study, SEED, None)


@pytest.fixture(scope="module")
def results():
    setup = set_up({})
    return [methods.run(setup, method, SEED, lambda _: None) for method in ("gat-ctd3", "hgra")]


def test_gat_ctd3_learns_to_beat_the_papers_rule_within_the_budget(results):
    learned, rule = results
    reward = learned.tables["learning"]["on_time_per_s"]
    assert reward[-4:].mean() > 1.05 * reward[:4].mean()
    assert learned.metrics["on_time_rate"] > 1.5 * rule.metrics["on_time_rate"]
    assert learned.metrics["budget_kept_rate"] == 1
    assert rule.metrics["budget_kept_rate"] < 1


@pytest.fixture
def compiled(results):
    """What JAX lowers from now on, whether or not it then finds the code in its cache."""
    found = []

    def listen(event, seconds, **details):
        if event.endswith("jaxpr_to_mlir_module_duration"):
            found.append(details["fun_name"])

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield found
    jax.monitoring.unregister_event_duration_listener(listen)


def test_another_point_of_a_sweep_compiles_nothing_and_takes_effect(results, compiled):
    setup = set_up(ANOTHER_POINT)
    stretches = training.train(setup.study, "gat-ctd3", setup.city.training, key(1), key(2))
    _, policy, log = next(stretches)
    learned = methods.judge(setup, agent.deployed(setup.study, "gat-ctd3", policy), SEED)
    rule = methods.run(setup, "hgra", SEED, lambda _: None)
    assert compiled == []
    assert log["on_time_per_s"] < 0.7 * results[0].tables["learning"]["on_time_per_s"][0]
    assert learned.metrics["power_mean_w"] <= 10
    assert rule.metrics["on_time_rate"] < 0.5 * results[1].metrics["on_time_rate"]

    jax.jit(lambda: 0)()
    assert len(compiled) == 1
