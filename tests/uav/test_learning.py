"""Whole methods. The tests share shapes, and so one compilation."""

import jax.monitoring
import pytest

from kerbline.experiment import spec
from kerbline.uav import methods
from kerbline.uav.preparation import prepare

SEED = 1000
SIZES = {
    "training.updates": 2000,
    "training.batch": 32,
    "agent.checkpoints": 2,
    "evaluation.episodes": 2,
    "evaluation.tuning_episodes": 2,
    "traffic.held_out_fraction": 0.5,
}


def run(changes):
    setup = prepare(spec.load("uav", SIZES | changes).points[0].study, SEED, None)
    return [methods.run(setup, m, SEED, lambda _: None) for m in ("gat-ctd3", "hgra")]


@pytest.fixture(scope="module")
def results():
    return run({})


def test_gat_ctd3_learns_to_beat_the_papers_rule_within_the_budget(results):
    learned, rule = results
    reward = learned.tables["learning"]["on_time_per_s"]
    assert reward[-3:].mean() > 1.05 * reward[:3].mean()
    assert learned.metrics["on_time_rate"] > 1.5 * rule.metrics["on_time_rate"]
    assert learned.metrics["budget_kept_rate"] == 1
    assert rule.metrics["budget_kept_rate"] < 1


def test_another_point_of_a_sweep_compiles_nothing_and_takes_effect(results):
    events = []

    def listen(event, _, **details):
        events.append((event, details))

    jax.monitoring.register_event_duration_secs_listener(listen)
    learned, rule = run(
        {
            "agent.learning_rate": 1e-3,
            "training.discount": 0.9,
            "training.multiplier_start": 0.1,
            "uav.budget_w": 10,
            "uav.cpu_hz": 8e9,
            "uav.capacitance_f": 2e-28,
            "rsu.cpu_hz": 20e9,
            "links.uplink_hz": 20e6,
            "links.uav_power_dbm": 27,
            "radio.noise_dbm_per_hz": -170,
            "tasks.size_bits": [3e6, 4e6],
            "tasks.mean_gap_s": 0.5,
        }
    )
    jax.monitoring.unregister_event_duration_listener(listen)
    assert [details for event, details in events if "mlir_module" in event] == []
    assert 5 < learned.metrics["power_mean_w"] <= 10 < results[0].metrics["power_mean_w"]
    assert rule.metrics["on_time_rate"] < 0.5 * results[1].metrics["on_time_rate"]
