import jax
import numpy as np
import optax
import polars as pl
import pytest
from helpers import key, parked
from hypothesis import given
from hypothesis import strategies as st

from kerbline import InputError
from kerbline.experiment import spec
from kerbline.federated import central, examples, measures, methods, reading, selection, sources
from kerbline.federated.agent import Learned
from kerbline.federated.assembly import assemble
from kerbline.federated.config import FEDERATED, Central, Federation, Selection, Study
from kerbline.federated.coverage import coverage
from kerbline.federated.local import Learner, Lesson
from kerbline.federated.preparation import set_up
from kerbline.federated.simulation import LOST
from kerbline.findings.comparison import Comparison
from kerbline.privacy import gaussian
from kerbline.world.city import built_in_city


def run(setup, method, seed=0):
    return methods.run(setup, method, seed, lambda _: None)


@pytest.mark.parametrize("method", FEDERATED)
def test_every_method_beats_constant_velocity_and_keeps_to_its_schedule(setup_with, method):
    result = run(setup_with(federation__rounds=15), method)
    assert result.metrics["relative_wsade"] < 0.9
    assert (result.tables["updates"]["staleness"].max() > 0) == FEDERATED[method].asynchronous
    assert ("dag.sqlite" in result.files) == FEDERATED[method].ledger


@pytest.mark.parametrize(
    "kind", ["sign-flip", "noise", "rotation", "alie", "ipm", "output-layer", "sybil"]
)
def test_reputation_shuts_attackers_out(setup_with, kind):
    """In a fleet this small, rounding can change one run's course, so it takes the median."""
    rows = []
    for seed in range(5):
        setup = setup_with(seed, attack__kind=kind, attack__fraction=0.4, federation__rounds=35)
        metrics, tables, *_ = run(setup, "reputation", seed)
        credit = tables["updates"]["credit"]
        share = credit.filter(tables["updates"]["malicious"]).sum() / credit.sum()
        rows.append((share, metrics["detection_auc"], metrics["honest_rejected_rate"]))
    attackers_share, auc, honest_rejected = np.median(rows, axis=0)
    assert attackers_share < 0.1
    assert auc > 0.9
    assert honest_rejected < 0.15


def test_a_small_honest_fleet_is_not_locked_out():
    """All train at once, so the first steps overshoot and make most of them look harmful."""
    settings = {"traffic.vehicles": 10, "federation.rounds": 40, "attack.fraction": 0}
    (point,) = spec.load("federated", settings).points
    setup = set_up(point.study, ("reputation",), [101])[101]
    assert run(setup, "reputation", 101).metrics["honest_rejected_rate"] < 0.35


def test_a_forged_structure_fools_only_the_printed_rule(setup_with):
    setup = setup_with(attack__kind="forged", federation__rounds=15)
    ours, printed = (
        run(setup, method).tables["updates"].filter("malicious", pl.col("sent_s") > 10)
        for method in ("reputation", "reputation-paper")
    )
    assert ours["reason"].str.contains("not the one that its weights give").all()
    assert (printed["credit"] > 0).mean() > 0.5


def test_late_attackers_wait_and_the_backdoor_takes_hold_without_a_defence(setup_with):
    late = run(setup_with(attack__kind="late", federation__rounds=10), "fedavg")
    assert late.tables["updates"].filter("malicious")["version"].min() >= 5
    assert late.metrics["detection_auc"] == 0.5
    shifts = [
        run(setup_with(attack__kind="backdoor", attack__fraction=share), "fedavg").metrics
        for share in (0, 0.8)
    ]
    assert shifts[1]["backdoor_shift_m"] > shifts[0]["backdoor_shift_m"] + 0.5


def test_the_adaptive_attacker_backs_off_only_where_it_is_refused(setup_with, tmp_path):
    strengths = []
    for method in ("fedbuff", "reputation"):
        federation = assemble(setup_with(attack__kind="adaptive"), method, 0, tmp_path)
        federation.run(lambda: None)
        attackers = federation.clients.attackers
        strengths.append(attackers.strength[attackers.members].mean())
    assert strengths[0] == 1 > strengths[1]


def test_each_kind_of_bad_update_is_refused_and_training_goes_on(setup_with):
    result = run(setup_with(attack__kind="malformed", federation__rounds=25), "reputation")
    bad = result.tables["updates"].filter("malicious").drop_nulls("credit")
    assert (bad["credit"] == 0).all()
    for cause in ("NaN", "the model has", "signature", "not registered", "replay"):
        assert bad["reason"].str.contains(cause).any()
        assert cause.encode() in result.files["dag.sqlite"]
    assert result.metrics["relative_wsade"] < 0.9


def test_with_nothing_accepted_the_model_stays(setup_with):
    setup = setup_with(attack__kind="malformed", attack__fraction=1, federation__rounds=4)
    result = run(setup, "reputation")
    assert result.notes["idle_rounds"] == result.notes["rounds"] > 0
    assert result.tables["curve"]["wsade_m"].n_unique() == 1
    comparison = Comparison({"reputation": {0: result._asdict()}}, reading.METRICS)
    assert "accepted nothing in 4 of its 4" in reading.verdict(comparison)[-1]


def test_a_model_that_runs_away_has_diverged_though_it_is_finite(setup_with):
    result = run(setup_with(baselines__buffer_rate=1e4, federation__rounds=1), "fedbuff")
    assert 1e3 < result.tables["curve"]["wsade_m"][-1] < np.inf
    assert (result.metrics, result.model) == ({"diverged": 1}, None)


def test_the_target_is_met_between_two_measurements():
    curve = pl.DataFrame({"time_s": [0.0, 10, 30], "relative_wsade": [1.0, 0.9, 0.7]})
    found = measures.to_target(Federation(rounds=100), curve)
    assert found == pytest.approx({"time_to_target_s": 20, "rounds_to_target": 75})
    assert not measures.to_target(Federation(target_error=0.6), curve)


def test_numbers_that_change_no_shape_compile_nothing_again(setup_with):
    def both(scale):
        numbers = {"local__rate": 0.01, "local__weight_decay": 0.02, "central__rate": 0.01}
        numbers |= {"central__weight_decay": 0.1, "central__steps": 4, "federation__rounds": 2}
        numbers |= {"rsu__height_m": 10, "vehicles__power_dbm": 12, "radio__carrier_hz": 3e9}
        setup = setup_with(**{name: scale * value for name, value in numbers.items()})
        return {run(setup, method).metrics["wsade_m"] for method in ("reputation", "centralised")}

    first, events = both(1), []

    def listen(event, *_, **__):
        events.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        assert not first & both(2)
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
    assert any("trace" in event for event in events)  # shapes are still worked out
    assert not any("backend_compile" in event for event in events)


def test_the_central_rate_is_optaxs_schedule():
    steps = np.arange(200)
    expected = optax.warmup_cosine_decay_schedule(0, 0.01, 10, 200)(steps)
    assert central.rates(Central(steps=200), steps) == pytest.approx(np.array(expected), abs=1e-8)


def test_the_clients_drive_the_same_grid_as_in_the_other_systems(setup_with):
    traffic = setup_with().study.traffic
    ours, theirs = sources.grid_city(traffic, 0), built_in_city(traffic, 0)
    np.testing.assert_array_equal(ours.training.xy_m, theirs.training.xy_m)


def test_updates_that_are_too_stale_are_refused(setup_with):
    updates = run(setup_with(federation__most_staleness=1), "fedbuff").tables["updates"]
    judged = updates.drop_nulls("credit")
    assert judged["staleness"].max() > 1
    assert ((judged["credit"] == 0) == (judged["staleness"] > 1)).all()


def test_vehicles_that_leave_lose_their_update_and_waiting_costs_time(setup_with):
    slow = setup_with(vehicles__cycles_per_window=2e7, federation__rounds=20)
    rounds, free = (run(slow, method) for method in ("fedavg", "fedbuff"))
    assert free.tables["updates"].filter(reason=LOST)["credit"].is_null().any()
    per_update_s = [
        r.metrics["simulated_time_s"] / len(r.tables["updates"]) for r in (rounds, free)
    ]
    assert per_update_s[0] > 1.3 * per_update_s[1]


def test_local_aggregation_changes_where_vehicles_start(setup_with):
    errors = {
        run(setup_with(federation__rounds=8, **change), "reputation").metrics["wsade_m"]
        for change in (
            {},
            {"federation__local_aggregation": False},
            {"vehicles__neighbour_range_m": 1e4},
        )
    }
    assert len(errors) == 3


def test_noise_reaches_the_updates_and_its_epsilon_is_that_of_the_busiest_vehicle(setup_with):
    quick = {
        "federation__rounds": 6,
        "privacy__update_noise": 0.01,
        "privacy__attention_noise": 0.1,
    }
    result = run(setup_with(**quick), "reputation")
    most = result.tables["updates"].drop_nulls("sent_s")["vehicle"].value_counts()["count"].max()
    assert result.metrics["epsilon_spent_max"] == gaussian.epsilon(0.01, most, 1e-5)
    assert result.metrics["attention_epsilon_max"] == gaussian.epsilon(0.1, most, 1e-5)
    assert result.metrics["honest_rejected_rate"] < 0.3
    drowned = run(setup_with(federation__rounds=6, privacy__update_noise=1), "fedavg")
    assert drowned.tables["curve"]["relative_wsade"][-1] > 2


def test_a_vehicles_update_does_not_depend_on_its_group_and_fedprox_shortens_it(setup_with):
    setup, rng = setup_with(), np.random.default_rng(0)
    learner, windows = Learner(setup.study.network, setup.study.local), examples.training(setup)
    start, fresh = learner.untrained(key()), learner.new_optimiser
    lessons = [
        Lesson(start, fresh, windows.take(learner.draw(own, rng)), learner.rate(0))
        for own in setup.shards[:5]
    ]
    alone, held = learner.train([lessons[3], lessons[3]._replace(proximal=np.float32(1))])
    np.testing.assert_allclose(learner.train(lessons)[3][0], alone[0], atol=1e-6)
    assert np.linalg.norm(held[0]) < 0.7 * np.linalg.norm(alone[0])


def test_costs_and_stays_follow_their_equations():
    fleet = parked([(250, 250), (350, 250), (0, 0)], seconds=60)
    fleet.xy_m[:, 1, 0] += 10 * np.arange(60)
    fleet.velocity_m_s[:, 1, 0] = 10
    cpu = {"cpu_hz": (2e9, 2e9), "least_free_cpu": 1}
    now = coverage(Study(traffic={"vehicles": 3}, vehicles=cpu), fleet, 1e5, 0).at(0)
    assert now.training_s == pytest.approx(320 * 5e6 / 2e9)
    loss_db = 20 * np.log10(4 * np.pi * np.hypot(100, 10) * 5.9e9 / 299_792_458)
    snr = 10 ** ((23 - 30 - loss_db + 174 - 10 * np.log10(180e3)) / 10)
    assert now.link_s[1] == pytest.approx(2e5 / (180e3 * np.log2(1 + snr)), rel=1e-4)
    assert (now.stay_s.tolist(), now.expected_stay_s[1]) == ([60, 16, 0], pytest.approx(15))
    assert now.able.tolist() == [True, True, False]
    with pytest.raises(InputError, match="No vehicle ever stays"):
        coverage(Study(traffic={"vehicles": 3}, vehicles={"cpu_hz": (1, 1)}), fleet, 1e5, 0)


@given(st.integers(0, 999), st.floats(10, 400))
def test_the_chosen_are_free_and_lie_within_the_radius(seed, radius_m):
    rng = np.random.default_rng(seed)
    xy_m, scores, free = rng.uniform(0, 500, (20, 2)), rng.random(20), np.arange(20) % 3 > 0
    chosen = selection.pick(scores, free, np.zeros(20, bool), xy_m, 6, radius_m)
    assert chosen[0] == np.where(free, scores, -1).argmax()
    assert free[chosen].all()
    assert len(set(chosen)) == len(chosen) <= 6
    assert np.linalg.norm(xy_m[chosen] - xy_m[chosen].mean(0), axis=1).max() <= radius_m + 1e-9


def test_ddpg_learns_to_choose_nearly_as_well_as_the_reward_allows():
    rng, weights = np.random.default_rng(0), Selection()
    learner, gains = Learned(weights, 75, 0), []
    for _ in range(600):
        now = selection.Situation(*rng.uniform(0, [[6], [1], [1], [1]], (4, 10)), np.ones(10, bool))
        choice, worth = int(learner.scores(now).argmax()), selection.worth(weights, now)
        learner.hear([choice])
        gains.append((worth[choice] - worth.mean()) / (worth.max() - worth.mean()))
    assert np.mean(gains[-200:]) > 0.6
