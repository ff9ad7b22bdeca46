"""Environments with equal settings share their compiled code, so most tests use the same few."""

import copy
from functools import cache

import gymnasium
import jax
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from helpers import circling, fcd

import kerbline
from kerbline.adapters.gymnasium import IDS
from kerbline.uav.env import IDLE, UPLOAD, Action

SETTINGS = {
    "uav": {"traffic.vehicles": 6, "episode_s": 4, "rsu.cpu_hz": 10e9},
    "parked": {"traffic.vehicles": 6, "episode_s": 4, "parking.bays": 8},
}
SLOTS = {"uav": 200, "parked": 8}

each_system = pytest.mark.parametrize("system", IDS)
each_form = pytest.mark.parametrize("flat", [False, True])


@cache
def make(system, flat=False, **keywords):
    return gymnasium.make(IDS[system], settings=SETTINGS[system], flat=flat, **keywords)


def play(env, act, seed=0):
    """Each step's observation, reward, terminated, truncated and info."""
    steps = [env.step(act(env.reset(seed=seed)[0]))]
    while not steps[-1][3]:
        steps.append(env.step(act(steps[-1][0])))
    return steps


def total(steps, name):
    return sum(step[4][name] for step in steps)


def to_the_rsu(seen, site=12):
    return {"share": np.ones(6), "split": np.zeros(6), "site": site, "throttle": 1}


@each_system
@each_form
@pytest.mark.filterwarnings("error")
def test_gymnasium_finds_nothing_to_warn_of(system, flat):
    check_env(make(system, flat).unwrapped)


@each_system
@each_form
def test_an_episode_is_truncated_by_the_clock_and_stays_in_its_space(system, flat):
    env = make(system, flat)
    env.action_space.seed(0)
    steps = play(env, lambda _: env.action_space.sample())
    assert len(steps) == SLOTS[system]
    assert all(seen in env.observation_space and not ended for seen, _, ended, *_ in steps)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(env.action_space.sample())


@each_system
def test_the_seed_decides_the_episode_and_a_copy_plays_it_alike(system):
    env = make(system)
    env.action_space.seed(0)
    action = env.action_space.sample()
    first, again, other = (play(env, lambda _: action, seed) for seed in (1, 1, 2))
    assert data_equivalence(first, again, exact=True)
    assert not data_equivalence(first[-1], other[-1])
    env.reset(seed=1)
    twin = copy.deepcopy(env)
    assert all(data_equivalence(each.step(action), first[0]) for each in (twin, env))


def test_the_uav_is_rewarded_for_tasks_and_charged_for_energy():
    env = make("uav")
    staying, flying = play(env, to_the_rsu), play(env, lambda seen: to_the_rsu(seen, site=0))
    assert sum(step[1] for step in staying) == total(staying, "on_time") > 0
    # Transmitting takes at most 1 W. Flying takes 8 J a metre, at 25 m/s.
    assert 0 < total(staying, "cost") <= 4
    assert total(flying, "cost") == pytest.approx(4 * 25 * 8 + 2, abs=2.01)
    assert env.unwrapped.cost_limit == 4 * 50


def test_parked_tasks_that_break_their_limits_are_the_cost():
    env = make("parked")

    def act(split):
        return {"split": np.full(6, split), "epsilon_share": np.ones(6), "committee": 0, "block": 0}

    to_rsus, to_cars = (play(env, lambda _, split=split: act(split)) for split in (1, 0))
    assert total(to_rsus, "cost") < total(to_cars, "cost") <= total(to_cars, "tasks")
    assert to_rsus[0][4]["epsilon"] == to_rsus[0][4]["tasks"] == 6
    assert all(step[1] < 0 for step in to_rsus)


def test_flat_tasks_come_in_order_of_deadline_and_so_do_their_priorities():
    env = make("uav", flat=True).unwrapped
    env.reset(seed=0)
    seen = env._simulator.now(0)[1].seen._replace(
        stage=np.int32([UPLOAD] * 5 + [IDLE]),
        alone_s=np.float32([[0.1] * 5 + [0]] + [[0] * 6] * 3),
        left_s=np.float32([0.9, 0.5, 0.05, 0.7, 0.5, 0]),  # the third cannot be on time
        linked=np.ones(6, bool),
    )
    for row, seat in enumerate([1, 4, 3, 0]):

        def favour(features, row=row):
            left = features[:66].reshape(6, 11)[:, 8]
            np.testing.assert_allclose(left / left[0], [1, 1, 1.4, 1.8, 0, 0], rtol=1e-5)
            return np.where(np.arange(38) == row, 1, -1)

        action = kerbline.as_policy(favour, flat=True)(seen, env.scenario)
        assert action.share[seat] == pytest.approx(1)


@pytest.mark.parametrize(("system", "flat"), [("uav", True), ("parked", False)])
def test_the_native_vector_agrees_with_gymnasiums_own(system, flat):
    native, plain = (
        gymnasium.make_vec(IDS[system], 2, mode, settings=SETTINGS[system], flat=flat)
        for mode in (None, "sync")
    )
    assert native.metadata["autoreset_mode"] == plain.metadata["autoreset_mode"]
    assert native.observation_space == plain.observation_space
    assert native.action_space == plain.action_space
    native.action_space.seed(0)

    def agree(ours, theirs):
        np.testing.assert_equal(*map(jax.tree.structure, (ours, theirs)))
        for mine, its in zip(*map(jax.tree.leaves, (ours, theirs)), strict=True):
            np.testing.assert_allclose(mine, its, rtol=1e-3, atol=1e-3)

    agree(native.reset(seed=3), plain.reset(seed=3))
    for _ in range(SLOTS[system] + 3):
        actions = native.action_space.sample()
        agree(step := native.step(actions), plain.step(actions))
    assert step[0] in native.observation_space
    agree(native.reset(seed=[None, 7]), plain.reset(seed=[None, 7]))


@each_system
def test_frames_change_as_the_episode_goes_on(system):
    env = make(system, render_mode="rgb_array")
    env.reset(seed=0)
    first = env.render()
    play(env, lambda _: env.action_space.sample())
    assert (first.shape, first.dtype) == ((480, 640, 3), np.uint8)
    assert (env.render() != first)[40:].any()  # below the clock


def test_a_trace_has_separate_stretches_for_training_and_held_out(tmp_path):
    (trace := tmp_path / "city.xml").write_text(fcd(circling()))
    env = gymnasium.make(IDS["uav"], trace=trace, settings=SETTINGS["uav"])
    held_out = gymnasium.make(IDS["uav"], trace=trace, settings=SETTINGS["uav"], held_out=True)
    starts = [
        {each.reset(seed=seed)[0]["vehicle_xy_m"].round().tobytes() for seed in range(60)}
        for each in (env, held_out)
    ]
    assert len(starts[0]) > len(starts[1]) > 1
    assert not starts[0] & starts[1]


@each_system
@each_form
def test_an_agent_sees_in_a_comparison_what_it_saw_in_the_environment(system, flat):
    env = make(system, flat)
    env.action_space.seed(0)
    action, simulator, given = env.action_space.sample(), env.unwrapped._simulator, []

    def predict(observation, deterministic):
        given.append(observation)
        return action, None

    policy = kerbline.as_policy(predict, flat=flat, deterministic=True)
    shown = play(env, lambda _: action, seed=5)
    env.reset(seed=5)
    for step in shown[:-1]:
        env.step(action)
        policy(simulator.now(0)[1].seen, env.unwrapped.scenario)
        assert data_equivalence(given[-1], step[0])


def test_an_agent_scores_what_the_same_rule_does():
    settings = SETTINGS["uav"] | {"evaluation.episodes": 2}
    agent = kerbline.evaluate(kerbline.as_policy(to_the_rsu, flat=False), settings=settings)
    assert agent == kerbline.evaluate(lambda seen: Action(**to_the_rsu(seen)), settings=settings)


@pytest.mark.parametrize(
    ("flat", "action", "message"),
    [
        (True, np.zeros(3), r"shape \(38,\), not \(3,\)"),
        (True, np.full(38, np.nan), "NaN"),
        (True, {"share": 1}, "must be numbers"),
        (False, np.zeros(38), "flat=True"),
        (False, {"share": np.ones(6)}, "must be a dict with the keys"),
        (False, to_the_rsu(None, site=25), "site must be a whole number from 0 to 24"),
        (False, to_the_rsu(None, site=1.5), "not 1.5"),
        (False, to_the_rsu(None) | {"split": "half"}, "split must be numbers"),
    ],
)
def test_a_bad_action_is_named_and_changes_nothing(flat, action, message):
    env = make("uav", flat).unwrapped
    good = env.action_space.sample()
    env.reset(seed=0)
    expected = env.step(good)
    env.reset(seed=0)
    with pytest.raises(kerbline.InputError, match=message):
        env.step(action)
    assert data_equivalence(env.step(good), expected)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"settings": {"traffic.vehicle": 3}}, "Did you mean 'traffic.vehicles'"),
        ({"settings": "traffic.vehicles=3"}, "must be a dict"),
        ({"experiment": "parked"}, "not an experiment on the uav system"),
        ({"experiment": "uav-paper"}, "Give traffic.vehicles one value"),
        ({"trace": "nowhere.xml"}, "nowhere.xml"),
        ({"heldout": True}, "Did you mean 'held_out'"),
        ({"flat": "no"}, "True or False"),
        ({"city_seed": -1}, "city_seed"),
        ({"num_envs": 0}, "num_envs"),
        ({"render_mode": "ansi"}, "rgb_array"),
    ],
)
def test_bad_keywords_are_named(keywords, message):
    with pytest.raises(kerbline.InputError, match=message):
        gymnasium.make_vec(IDS["uav"], **keywords)


def test_a_forked_process_is_refused_where_it_would_hang(monkeypatch):
    make("uav")
    monkeypatch.setattr("os.getpid", lambda: 0)
    with pytest.raises(kerbline.InputError, match="forked"):
        gymnasium.make(IDS["uav"])
