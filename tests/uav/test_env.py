"""The dynamics against hand calculations, queueing theory and conservation laws."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import polars as pl
import pytest
from helpers import constant, key, parked, roll_out, scripted
from hypothesis import given
from hypothesis import strategies as st

from kerbline.experiment import spec
from kerbline.uav import baselines, budget, capacity, env, evaluation, measures
from kerbline.uav.config import Scenario
from kerbline.uav.episode import locate
from kerbline.uav.links import link_snrs
from kerbline.world.fleet import EMPTY

SHORT = Scenario(episode_s=2)
OVER_RSU = [250, 250]
SEATS = 6
FADING = Scenario(
    episode_s=4,
    traffic={"vehicles": SEATS},
    tasks={"mean_gap_s": 0.1},
    radio={"line_of_sight": "probabilistic", "shadowing_db": 4, "fading": "rician"},
)
SCATTERED = parked(np.random.default_rng(0).uniform(0, 500, (SEATS, 2)))


def tasks_of(scenario, fleet, policy, episodes):
    played = evaluation.play(scenario, fleet, policy, episodes, key())
    names = [str(seat) for seat in range(scenario.traffic.vehicles)]
    return measures.task_table(scenario, fleet, names, played)


def slots_in_each_stage(slots, seat=0):
    return np.bincount(slots.stage[:, seat], minlength=5)[:4].tolist()


# 50 m below the UAV the gain is -81.84 dB. The uplink's SNR is 45.16 dB, for 150.0 Mbit/s, and the
# backhaul's 49.15 dB, for 326.5 Mbit/s. The task is 10 + 10 Mbit at 525 cycles a bit: 10.5 Gcycles.
TASK = (0, 99, 10e6, 10e6, 525)


@pytest.mark.parametrize(
    ("split", "expected"),
    [
        (0.0, [4, 0, 4, 11]),  # 66.7 ms, none, 61.3 ms, 210 ms
        (0.3, [4, 16, 3, 8]),  # 66.7 ms, 315 ms, 42.9 ms, 147 ms
        (1.0, [4, 53, 0, 0]),  # 66.7 ms, 1050 ms, and the RSU is skipped
    ],
)
def test_a_task_takes_the_slots_and_energy_worked_out_by_hand(split, expected):
    slots = roll_out(SHORT, parked([OVER_RSU]), scripted(TASK), constant(split=split))
    assert slots_in_each_stage(slots) == expected
    assert slots.ended[sum(expected) - 1, 0] == evaluation.ON_TIME
    joules = [1 * 0.02 * expected[2], 100 * 0.02 * expected[1], 0]
    assert slots.energy_j.sum(axis=0) == pytest.approx(joules, rel=1e-4)


@pytest.mark.parametrize(
    ("deadline_slot", "outcome"),
    [(31, env.IDLE), (30, env.RSU_CPU), (22, env.BACKHAUL), (10, env.UAV_CPU), (3, env.UPLOAD)],
)
def test_a_late_task_is_dropped_at_its_deadline_in_the_stage_it_had_reached(deadline_slot, outcome):
    episode = scripted((0, deadline_slot, *TASK[2:]))
    slots = roll_out(SHORT, parked([OVER_RSU]), episode, constant(split=0.3))
    assert np.flatnonzero(slots.ended != evaluation.RUNNING).tolist() == [deadline_slot - 1]
    assert slots.ended[deadline_slot - 1, 0] == outcome
    assert (slots.stage[deadline_slot:] == env.IDLE).all()


def test_two_tasks_share_the_transmit_power_and_the_cube_of_their_total_speed():
    fleet, episode = parked([OVER_RSU] * 2), scripted(TASK, TASK)
    slots = roll_out(SHORT, fleet, episode, constant(share=0.4, split=0.1))
    assert slots.energy_j.max(axis=0) / 0.02 == pytest.approx([0.8, 100 * 0.8**3, 0])


def test_an_episodes_energy_is_totalled_by_kind_with_hovering_apart():
    scenario, episode = Scenario(episode_s=2, uav={"hover_power_w": 200}), scripted(TASK)
    slots = roll_out(scenario, parked([OVER_RSU]), episode, constant(split=0.3))
    played = jax.tree.map(lambda leaf: leaf[None], evaluation.Played(episode, slots))
    totals = measures.episode_table(scenario, played).row(0, named=True)
    assert totals["vehicles_transmit_j"] == pytest.approx(4 * 0.02 * 0.1995, rel=1e-3)
    assert (totals["transmit_j"], totals["compute_j"]) == pytest.approx((0.06, 32), rel=1e-4)
    assert (totals["hover_j"], totals["budget_kept"]) == (400, True)


def test_the_uav_flies_to_a_site_at_top_speed_and_pays_by_the_metre():
    slots = roll_out(Scenario(episode_s=6), parked([OVER_RSU]), scripted(TASK), constant(site=13))
    assert slots.uav_xy_m[[0, 100, 200, 299], 0] == pytest.approx([250, 300, 350, 350])
    assert slots.energy_j[:, 2].sum() == pytest.approx(8 * 100, rel=1e-4)


def test_a_task_cannot_be_uploaded_by_the_next_vehicle_in_its_seat():
    fleet = parked([OVER_RSU] * 3)
    fleet.occupant[1:] = [7, EMPTY, EMPTY]
    episode = scripted((49, 99, *TASK[2:]), (40, 99, *TASK[2:]), (60, 99, *TASK[2:]))
    ended = roll_out(SHORT, fleet, episode, constant()).ended
    assert ended.max(axis=0).tolist() == [env.UPLOAD, evaluation.ON_TIME, evaluation.RUNNING]


def test_positions_are_interpolated_to_the_slot():
    fleet = parked([[100, 100]])
    fleet.velocity_m_s[:] = [10, 0]
    fleet.xy_m[:, 0, 0] += 10 * np.arange(100)
    episode = scripted(TASK)._replace(first_frame=jnp.array(3))
    assert locate(SHORT, fleet, episode, jnp.array(77))[1][0, 0] == pytest.approx(145.4)


def test_an_idle_system_meets_the_bound_of_the_papers_table():
    """Integrating Table 3 gives 87% on time and 0.54 s for a task that is alone."""
    paper = spec.load("uav-paper", {"traffic.vehicles": 1, "tasks.mean_gap_s": 0}).points[0].study
    scenario = paper.scenario.model_copy(update={"slot_s": 0.001, "episode_s": 20.0})
    fleet = parked([OVER_RSU], 4000)
    fleet.xy_m[:] = np.random.default_rng(0).uniform(0, 500, fleet.xy_m.shape)
    limits = capacity.limits(scenario, fleet)
    assert (limits["idle_on_time_rate"], limits["idle_delay_s"]) == pytest.approx(
        (0.87, 0.54), abs=0.01
    )
    tasks = tasks_of(scenario, fleet, baselines.Equal(scenario), 128)
    assert (tasks["outcome"] == "on time").mean() == pytest.approx(0.87, abs=0.015)


def test_equal_shares_at_the_rsu_give_the_delay_of_processor_sharing():
    """M/G/1-PS: the mean time in the queue is E[S] / (1 - load), whatever the law of S."""
    scenario = Scenario(
        slot_s=0.005,
        episode_s=100,
        traffic={"vehicles": 200},
        tasks={
            "size_bits": (1e3, 1e3),
            "cycles_per_bit": (1e6, 9e6),
            "deadline_s": (4, 4),
            "mean_gap_s": 36,
        },
        uav={"sensing_bits": (0, 0)},
    )
    tasks = tasks_of(scenario, parked([OVER_RSU] * 200), baselines.Equal(scenario), 16)
    two_radio_slots_and_rounding_s = 2.5 * 0.005
    expected_s = 0.1 / (1 - 5 * 0.1) + two_radio_slots_and_rounding_s
    assert tasks["delay_s"].mean() == pytest.approx(expected_s, rel=0.05)


@partial(jax.jit, static_argnames="guarded")
def act_wildly(seed_key, guarded=False):
    """An episode of actions that are out of range, and now and then not numbers."""
    episode = env.draw_episode(FADING, SCATTERED, key=seed_key)

    def slot(carry, slot_key):
        state, seen = carry
        raw = 0.4 + jax.random.normal(slot_key, (2 * SEATS + 2,))
        raw = jnp.where(raw > 2.5, jnp.nan, jnp.where(raw < -2, jnp.inf, raw))
        site = (30 * jnp.nan_to_num(raw[-2], posinf=2)).astype(int)
        action = env.Action(raw[:SEATS], raw[SEATS:-2], site, raw[-1])
        action = budget.guard(FADING, seen, action)[0] if guarded else action
        taken = env.feasible(FADING, seen, action)
        after, next_seen, outcome = env.step(FADING, SCATTERED, episode, state, seen, action)
        return (after, next_seen), (state, seen, taken, after, outcome)

    keys = jax.random.split(seed_key, FADING.slots)
    return episode, *jax.lax.scan(slot, env.reset(FADING, SCATTERED, episode), keys)[1]


@given(st.integers(0, 10_000))
def test_any_action_is_held_to_the_constraints(seed):
    _, before, seen, taken, after, _ = jax.device_get(act_wildly(key(seed)))
    for stage in range(4):
        assert (taken.share * (seen.stage == stage)).sum(axis=1).max() <= 1 + 1e-6
    assert taken.share.min() >= 0
    assert 0 <= taken.split.min() <= taken.split.max() <= 1
    assert 0 <= after.site.min() <= after.site.max() < 25
    assert np.linalg.norm(after.uav_xy_m - before.uav_xy_m, axis=1).max() <= 25 * 0.02 + 1e-4


@given(st.integers(0, 10_000))
def test_no_task_and_no_work_is_lost(seed):
    episode, before, seen, taken, after, outcome = jax.device_get(act_wildly(key(seed)))
    arrived = (episode.schedule.arrival_slot < FADING.slots).sum()
    assert outcome.on_time.sum() + outcome.late.sum() == arrived > 0

    cycles_before, cycles_after = (state.work[:, 1] + state.work[:, 3] for state in (before, after))
    supplied = taken.share * 0.02 * np.select([seen.stage == 1, seen.stage == 3], [10e9, 50e9])
    in_stage = np.where(seen.stage == 1, before.work[:, 1], before.work[:, 3])
    goes_on = (seen.stage != env.IDLE) & ~outcome.late & (before.next_task == after.next_task)
    computed = (cycles_before - cycles_after)[goes_on]
    assert computed == pytest.approx(np.minimum(supplied, in_stage)[goes_on], rel=2e-4, abs=2e3)


@given(st.integers(0, 10_000))
def test_the_guard_keeps_the_budget_at_every_moment(seed):
    def spent_j(guarded):
        return np.asarray(act_wildly(key(seed), guarded)[-1].energy_j, float).sum(axis=1).cumsum()

    allowed_j = 50 * 0.02 * np.arange(1, FADING.slots + 1)
    assert (spent_j(guarded=True) <= allowed_j).all()
    assert spent_j(guarded=True)[-1] > 0.8 * allowed_j[-1]
    assert (spent_j(guarded=False) > allowed_j).any()


def test_the_guard_lets_a_nearly_finished_task_finish():
    small = (0, 99, 1e6, 0, 40)  # a fifth of a slot on the UAV
    fleet, episode = parked([OVER_RSU] * 2), scripted(small, (0, 99, 1e6, 0, 1e4))
    scenario = Scenario(episode_s=2, uav={"budget_w": 10})
    policy = budget.Guarded(constant(share=jnp.array([0.2, 0.8]), split=1.0), scenario)
    assert slots_in_each_stage(roll_out(scenario, fleet, episode, policy)) == [2, 1, 0, 0]


def test_every_method_meets_the_same_tasks_and_fading():
    rules = baselines.Equal(FADING), baselines.Hgra(FADING, 2.0)
    first, second = (tasks_of(FADING, SCATTERED, rule, 4) for rule in rules)
    assert first.drop("outcome", "delay_s").equals(second.drop("outcome", "delay_s"))
    assert not first.equals(second)
    assert first.filter(pl.col("delay_s") > pl.col("deadline_s")).is_empty()

    _, _, seen, *_ = act_wildly(key())
    episode = env.draw_episode(FADING, SCATTERED, key=key())
    again, _ = link_snrs(FADING, seen.uav_xy_m[90], 90, SCATTERED.xy_m[0], episode.fading_key)
    assert np.asarray(again) == pytest.approx(np.asarray(seen.uplink_snr[90]), rel=1e-4)


def test_step_compiles_once():
    traces = []

    @jax.jit
    def step(state, seen):
        traces.append(None)
        return env.step(SHORT, fleet, episode, state, seen, constant()(seen))[:2]

    fleet, episode = parked([OVER_RSU]), scripted(TASK)
    step(*step(*step(*env.reset(SHORT, fleet, episode))))
    assert len(traces) == 1
