import json
import pickle

import jax
import numpy as np
import polars as pl
import pytest
from parked.worlds import SMALL, episodes, setup

import kerbline
from kerbline.consensus import anchors, audit
from kerbline.errors import InputError
from kerbline.experiment.plan import Cell
from kerbline.parked import methods

CONTRACT = {"cost", "delay_mean_s", "delay_p95_s", "energy_per_task_j", "epsilon_spent_max"}
CONTRACT |= {"violation_rate", "decision_time_s"}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("parked") / "run"
    names = ["dqn-ddpg", "optimiser", "fixed-ratio", "parked.worlds:faulty", "parked.worlds:half"]
    with pytest.raises(InputError, match=r"1 of 5 cells failed.* split is NaN in seat 0"):
        kerbline.run("parked", methods=names, seeds=1, settings=SMALL, out=out, quiet=True)
    return kerbline.open_run(out)


def test_every_method_has_every_metric_and_the_report_counts_slots_without_cars(run):
    for _, own in run.metrics.remove(method="parked.worlds:faulty").group_by("method"):
        assert set(own["metric"]) >= CONTRACT
    slots = run.table("slots").filter(method="dqn-ddpg")
    too_few = (slots["parked_cars"] < 4).sum()
    assert too_few > 0
    assert f"it did in {too_few} of 48 slots" in (run.path / "report.html").read_text()


def test_a_users_policy_meets_the_same_tasks_and_is_in_the_report(run):
    ours, theirs = (run.table("tasks").filter(method=m) for m in ("dqn-ddpg", "parked.worlds:half"))
    drawn = "episode", "time_s", "vehicle", "size_bits", "deadline_s"
    assert theirs.select(drawn).equals(ours.select(drawn))
    assert set(theirs["split"]) == {0.5, 1}
    page = (run.path / "report.html").read_text()
    assert "Against parked.worlds:half" in page
    assert "split is NaN in seat 0" in page


def test_a_cell_needs_no_other_cell_before_it(run):
    alone = methods.run(
        pickle.loads(pickle.dumps(setup()._replace(recorded=None))), "fixed-ratio", 0, print
    )
    assert alone.metrics["cost"] == run.result(Cell(0, "fixed-ratio", 0))["metrics"]["cost"]


def test_a_sweep_over_numbers_compiles_nothing_more(run, tmp_path):
    changes = {
        "slot_s": 0.25,
        "episode_s": 3,
        "traffic.area_side_m": 400,
        "tasks.size_bits": [1e6, 2e6],
        "tasks.deadline_s": [0.2, 0.4],
        "rsu.cpu_hz": [3e9, 9e9],
        "parking.occupancy": 0.9,
        "parking.bandwidth_hz": 3e6,
        "links.path_loss_exponent": 2.7,
        "consensus.failure_probability": 0.2,
        "cost.delay_weight": 0.5,
        "cost.energy_weight": 0.3,
        "training.actor_rate": 0.01,
        "dqn.rate": 0.002,
        "baselines.split": 0.3,
        "evaluation.ledger": False,
        "sweep": {"privacy.epsilon": [0.3, 2], "parking.cpu_hz": [[2e9, 3e9]]},
    }
    names, compiled = ["dqn-ddpg", "optimiser", "fixed-ratio"], []

    def listen(event, _, **about):
        if event.endswith("backend_compile_duration"):
            compiled.append(about)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        swept = kerbline.run(
            "parked", methods=names, seeds=1, settings=SMALL | changes, out=tmp_path, quiet=True
        )
        assert compiled == []
        jax.jit(lambda: 1)()
        assert len(compiled) == 1
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
    costs = swept.metrics.filter(metric="cost")
    assert costs["value"].n_unique() == 6
    drawn = pl.read_csv(tmp_path / "figures" / "sweep-privacy-epsilon.csv")
    assert set(drawn.filter(kind="mean", metric="cost")["mean"]) == set(costs["value"])


def test_the_agent_learns(run):
    costs = dict(run.metrics.filter(metric="cost").select("method", "value").rows())
    assert costs["dqn-ddpg"] < min(costs["fixed-ratio"], 1.03 * costs["optimiser"])


def test_the_first_episodes_records_are_on_the_ledger(run):
    (ledger,) = run.path.rglob(anchors.FILE)
    tasks = run.table("tasks").filter(method="dqn-ddpg", episode=0)
    assert audit.dual(ledger)["transactions"] == len(tasks)
    payloads = list(anchors.payloads(ledger.parent))
    assert set(map(len, payloads)) == {160}
    found = pl.DataFrame(list(map(json.loads, payloads))).sort("slot", "bits")
    expected = tasks.sort("time_s", "size_bits")
    np.testing.assert_allclose(found["bits"], expected["size_bits"], atol=0.5)
    np.testing.assert_allclose(found["split"], expected["split"], atol=1e-3)


def test_a_loaded_policy_gives_the_runs_cost(run):
    again = kerbline.evaluate(kerbline.load_policy(run), settings=SMALL)
    assert again["cost"] == run.result(Cell(0, "dqn-ddpg", 0))["metrics"]["cost"]


def test_rivals_change_the_system_and_keep_no_ledger():
    study = setup().study
    assert study.of_method("pvec-pbft").consensus.protocol == "pbft"
    world = setup()._replace(study=study.of_method("vec-pbft"))
    plan = episodes(world).plan
    assert not plan.to_cars.any()
    assert not plan.members.any()
    assert setup({"consensus.protocol": "pbft"}).recorded is None
    assert setup({"privacy.protected": False}).recorded is None


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("privacy.epsilon", 0),
        ("privacy.epsilon", -1),
        ("privacy.budget", 0),
        ("rsu.count", 3),
        ("consensus.committee_sizes", 3),
        ("consensus.committee_sizes", [3, 7]),
        ("cost.delay_weight", 0.9),
        ("printed.interference", True),
        ("episode_s", 0.5),
        ("evaluation.episodes", 10_000),
    ],
)
def test_bad_input_names_the_setting(key, value, tmp_path):
    with pytest.raises(InputError, match=key):
        kerbline.run("parked", settings={key: value}, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
