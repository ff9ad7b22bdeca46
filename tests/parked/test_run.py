import json

import jax
import numpy as np
import polars as pl
import pytest
from helpers import circling, fcd
from parked.worlds import SMALL, episodes, setup

import kerbline
from kerbline.consensus import anchors, audit
from kerbline.errors import InputError
from kerbline.experiment.spec import Cell
from kerbline.parked.env import Action

CONTRACT = {"cost", "delay_mean_s", "delay_p95_s", "energy_per_task_j", "epsilon_spent_max"}
CONTRACT |= {"violation_rate", "decision_time_s"}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out, names = tmp_path_factory.mktemp("parked") / "run", ["dqn-ddpg", "optimiser", "fixed-ratio"]
    return kerbline.run("parked", methods=names, seeds=1, settings=SMALL, out=out, quiet=True)


def test_every_method_has_every_metric_and_the_report_counts_slots_without_cars(run):
    for _, own in run.metrics.group_by("method"):
        assert set(own["metric"]) >= CONTRACT
    slots = run.table("slots").filter(method="dqn-ddpg")
    too_few = (slots["parked_cars"] < 4).sum()
    assert too_few > 0
    assert f"it did in {too_few} of 48 slots" in (run.path / "report.html").read_text()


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


def test_a_plain_function_can_be_evaluated():
    def cost_of(split):
        policy = lambda seen: Action(split, epsilon=0.0, committee=0, block=0)  # noqa: E731
        return kerbline.evaluate(policy, "parked", settings=SMALL)["cost"]

    assert cost_of(0.6) < cost_of(0.0)


def test_rivals_change_the_system_and_keep_no_ledger():
    study = setup().study
    assert study.of_method("pvec-pbft").consensus.protocol == "pbft"
    world = setup()._replace(study=study.of_method("vec-pbft"))
    plan = episodes(world).plan
    assert not plan.to_cars.any()
    assert not plan.members.any()
    assert setup({"consensus.protocol": "pbft"}).recorded is None
    assert setup({"privacy.protected": False}).recorded is None


@pytest.fixture
def own_files(tmp_path):
    east, north = 686_000, 4_930_000
    texts = {
        "traffic.trace": fcd(circling(seconds=40)),
        "rsu.sites_file": "x,y\n"
        + "".join(f"{east + x},{north}\n" for x in (-90, -30, 30, 90, 900)),
        "parking.bays_file": f"x,y,bays\n{east},{north + 50},6\n",
        "parking.stays_file": "duration_s\n30\n60\n90\n",
        "tasks.tasks_file": "time,vehicle,size_bits,cycles,deadline_s\n"
        + "".join(f"{t / 4},car 2,1000,5e6,{0.1 + t % 2}\n" for t in range(160)),
    }
    for key, text in texts.items():
        (tmp_path / key).write_text(text)
    return {key: tmp_path / key for key in texts}


def test_a_users_own_files_make_the_world(own_files):
    world = setup(own_files)
    drawn, district = jax.device_get(episodes(world)), world.held_out.district
    np.testing.assert_allclose(
        district.rsus_m[:, 0] + world.city.corner_m[0] - 686_000, [-90, -30, 30, 90], atol=0.01
    )
    assert (drawn.secrets.cars.xy_m == district.bays_m[0]).all()
    assert set(district.stays_s) == {30, 60, 90}
    tasks = drawn.scene.tasks
    np.testing.assert_array_equal(tasks.present[:, :-1], drawn.scene.vehicle[:, :-1] == 2)
    merged = np.stack([part[:, :-1][tasks.present[:, :-1]] for part in tasks], axis=1)
    np.testing.assert_allclose(np.unique(merged, axis=0), [[2000, 1e7, 0.1]])


def test_files_that_do_not_fit_the_area_are_named(own_files):
    with pytest.raises(InputError, match=r"rsu.sites_file has 2 sites in the area"):
        setup(own_files | {"traffic.area_side_m": 150, "traffic.area_centre": [686_000, 4_930_000]})
    with pytest.raises(InputError, match=r"tasks.tasks_file has no task of a user"):
        setup({"tasks.tasks_file": own_files["tasks.tasks_file"]})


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
