import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import key, parked
from hypothesis import given
from hypothesis import strategies as st

from kerbline.uav import agent, baselines, critics, env, features, scheduling
from kerbline.uav.config import LEARNERS, Study
from kerbline.uav.training import TrainingWorld

SEATS = 8
STUDY = Study(traffic={"vehicles": SEATS}, episode_s=4, tasks={"mean_gap_s": 0.05})
SCENARIO = STUDY.scenario
PER_SEAT = ("stage", "left_s", "linked", "vehicle_xy_m", "uplink_snr")


def observation(stage, alone_s, left_s, xy_m=None):
    seats = len(stage)
    return env.Observation(
        stage=jnp.array(stage),
        alone_s=jnp.array(alone_s, float).T,
        left_s=jnp.array(left_s, float),
        linked=jnp.ones(seats, bool),
        vehicle_xy_m=jnp.full((seats, 2), 250.0) if xy_m is None else jnp.array(xy_m, float),
        uplink_snr=jnp.full(seats, 1e3),
        backhaul_snr=jnp.array(1e4),
        uav_xy_m=jnp.array([250.0, 250.0]),
        site=jnp.array(12),
        credit_j=jnp.array(0.0),
    )


def random_observation(seed):
    rng = np.random.default_rng(seed)
    stage = rng.integers(0, 5, SEATS)
    alone_s = rng.uniform(0.001, 0.1, (SEATS, 4)) * (np.arange(4) >= stage[:, None])
    alone_s[stage == env.UPLOAD, env.UAV_CPU] = 0
    left_s = rng.uniform(0.05, 1, SEATS) * (stage != env.IDLE)
    return observation(stage, alone_s, left_s, rng.uniform(0, 500, (SEATS, 2)))


def at_rsu(work_s, left_s):
    return observation([env.RSU_CPU] * len(work_s), [[0, 0, 0, s] for s in work_s], left_s)


@pytest.fixture(scope="module", params=["gat-ctd3", "gat-ctd3-pooled", "td3", "hgra", "deadline"])
def policy(request):
    if request.param in LEARNERS:
        return agent.untrained_policy(STUDY, LEARNERS[request.param], key=key())
    return jax.jit(baselines.candidates(SCENARIO, request.param)[0].__call__)


@given(seed=st.integers(0, 10_000))
def test_relabelling_vehicles_changes_nothing(policy, seed):
    seen, order = random_observation(seed), np.random.default_rng(seed).permutation(SEATS)
    relabelled = seen._replace(
        alone_s=seen.alone_s[:, order], **{name: getattr(seen, name)[order] for name in PER_SEAT}
    )
    action, other = jax.device_get((policy(seen), policy(relabelled)))
    matters = np.asarray(scheduling.viable(SCENARIO, relabelled))
    assert other.share == pytest.approx(action.share[order], abs=1e-4)
    assert other.split[matters] == pytest.approx(action.split[order][matters], abs=1e-4)
    assert other.site == action.site


@given(seed=st.integers(0, 10_000))
def test_shares_sum_to_at_most_one_and_none_is_wasted(policy, seed):
    seen = random_observation(seed)
    share = np.asarray(policy(seen).share)
    assert np.bincount(seen.stage, share).max() <= 1 + 1e-5
    assert (share >= -1e-6).all()
    assert (share <= scheduling.needed_share(SCENARIO, seen) + 1e-6).all()


def test_what_a_small_task_does_not_need_goes_to_the_others():
    seen = at_rsu([0.002, 0.1, 0.1], [1, 1, 1])
    share = scheduling.in_proportion(SCENARIO, seen, jnp.array([4.0, 1, 2]), 1.0)
    assert share.tolist() == pytest.approx([0.1, 0.3, 0.6])


def test_deadline_drops_the_hopeless_and_serves_by_work_plus_half_the_slack():
    seen = at_rsu([0.05, 0.005, 0.1, 0.1], [0.04, 0.2, 0.3, 0.2])
    assert baselines.Deadline(SCENARIO)(seen).share.tolist() == pytest.approx([0, 0.25, 0, 0.75])


def test_deadline_splits_so_that_the_uav_works_through_the_wait_for_the_rsu():
    seen = observation([0, 3], [[0.01, 0, 0.01, 0.1], [0, 0, 0, 0.2]], [0.9, 0.9])
    uav_hz = (50 / 1e-28) ** (1 / 3)
    assert baselines.Deadline(SCENARIO)(seen).split[0] * 5e9 / uav_hz == pytest.approx(0.2)


def test_hgra_follows_its_printed_rules():
    seen = at_rsu([0.1, 0.3], [0.5, 0.5])._replace(vehicle_xy_m=jnp.array([[0.0, 0], [280, 80]]))
    action = baselines.Hgra(SCENARIO, 2.0)(seen)
    assert action.share.tolist() == pytest.approx([0.25, 0.75])
    assert SCENARIO.sites_m[int(action.site)] == (150, 50)
    assert (action.split[0], baselines.Hgra(SCENARIO, 3.0)(seen).split[0]) == (0.5, 0)


def test_the_parts_of_the_reward_sum_to_the_tasks_on_time_less_a_constant():
    totals = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        share, on_time = jnp.array(rng.random(SEATS)), jnp.array(rng.random(SEATS) < 0.5)
        parts = critics.reward_parts(SCENARIO, 0.7, random_observation(seed), share, on_time)
        totals.append(float(parts.sum() - on_time.sum()))
    assert totals == pytest.approx([totals[0]] * 5, abs=1e-5)


def test_the_critics_foresee_the_reward_and_cost_that_the_environment_pays():
    fleet = jax.device_put(parked(np.random.default_rng(0).uniform(0, 500, (SEATS, 2))))
    world = TrainingWorld(fleet, jnp.array(0.7), SCENARIO, None)
    judges = critics.Critics(SCENARIO, STUDY.network, False, 1, world.price, key=key())
    unlearned = jax.tree.map(lambda leaf: leaf * (np.ndim(leaf) == 0), judges)

    def slot(carry, slot_key):
        flat = jax.random.uniform(slot_key, world.explored.shape, minval=-1)
        state, view, feedback, _ = world.step(*carry, flat)
        return (state, view), (
            unlearned(carry[1], flat)[0],
            jnp.append(feedback.reward, feedback.excess),
        )

    start = jax.jit(TrainingWorld.reset)(world, key())
    foreseen, paid = jax.device_get(jax.lax.scan(slot, start, jax.random.split(key(), 200))[1])
    assert foreseen == pytest.approx(paid, abs=1e-4)
    assert (paid[:, :SEATS] > 0.5).sum() > 10


def test_the_gradient_reaches_the_attention_weights():
    policy = agent.untrained_policy(STUDY, LEARNERS["gat-ctd3"], key=key())
    judges = critics.Critics(SCENARIO, STUDY.network, False, 1, jnp.array(0.7), key=key())
    view = features.view(SCENARIO, random_observation(1), 5)

    @jax.jit
    @jax.grad
    def gradient(actor):
        (values,) = judges(view, jnp.tanh(actor(view, key=None)))
        return values.sum()

    (layer,) = gradient(policy.actor).network.encoder.attention
    assert jnp.abs(layer.score).max() > 0


def test_the_papers_table_2_is_a_setting():
    network = {"width": 64, "layers": 2, "heads": 4, "dropout": 0.1, "hidden": (256, 128)}
    study = Study(network=network | {"attention_in_critics": True})
    actor = agent.untrained_policy(study, LEARNERS["gat-ctd3"], key=key()).actor
    judges = critics.Critics(SCENARIO, study.network, True, 2, jnp.array(0.7), key=key())
    view = features.view(SCENARIO, random_observation(1), 5)
    values = jax.eval_shape(lambda: judges(view, jnp.tanh(actor(view, key=key()))))
    assert [row.shape for row in values] == [(SEATS + 2,)] * 2
    assert [layer.score.shape for layer in actor.network.encoder.attention] == [(2, 4, 16)] * 2
