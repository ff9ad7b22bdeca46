"""A user's own function, judged like Kerbline's methods."""

import jax.numpy as jnp
import numpy as np
import pytest

from kerbline import InputError
from kerbline.uav import env, methods
from kerbline.uav.budget import guarded
from kerbline.uav.config import Study
from kerbline.uav.env import Action
from kerbline.uav.preparation import prepare

SEATS, SLOTS = 6, 100
STUDY = Study(
    episode_s=2,
    traffic={"vehicles": SEATS, "grid": {"duration_s": 20}},
    tasks={"mean_gap_s": 0.1},
    evaluation={"episodes": 3},
)


@pytest.fixture(scope="module")
def judge():
    setup = prepare(STUDY, 0, None)
    return lambda policy: methods.judge(setup, policy, 0)


def greedy(seen):
    """It asks for more energy than the budget holds."""
    share = np.zeros(SEATS)
    for seat, stage in enumerate(seen.stage):
        if stage != env.IDLE:
            share[seat] = 1
    seen.stage[:] = env.IDLE  # what it is shown is its own to change
    return Action(share, 0.25, 3, 1.0)


def test_numpy_and_jax_forms_of_a_policy_end_alike_and_only_jax_is_compiled(judge):
    calls = []

    def in_jax(seen):
        calls.append(None)
        return Action(seen.left_s.at[:].set(1), jnp.full(SEATS, 0.25), 3, 1.0)

    hosted, compiled = judge(guarded(greedy)), judge(guarded(in_jax))
    assert hosted.tables["tasks"].equals(compiled.tables["tasks"])
    assert hosted.metrics == pytest.approx(compiled.metrics, rel=1e-4)
    assert 0 < hosted.metrics["on_time_rate"] < 1
    assert len(calls) < 10


def test_a_policy_is_guarded_only_if_it_asks(judge):
    free, held = judge(greedy).metrics, judge(guarded(greedy)).metrics
    assert (free["budget_kept_rate"], free["guard_cut_rate"]) == (0, 0)
    assert held["budget_kept_rate"] == 1
    assert held["guard_cut_rate"] > 0


def test_a_policy_meets_each_slot_once_and_in_order_and_may_ask_for_the_scenario(judge):
    slots = []

    def idle(seen, scenario):
        slots.append(seen.credit_j / scenario.allowance_j)
        return Action(0, 0, seen.site, 0)

    judge(idle)
    assert slots == pytest.approx(3 * list(range(SLOTS)))


def test_random_numbers_from_numpy_are_not_frozen_by_compiling(judge):
    rng, draws = np.random.default_rng(0), []

    def mixed(seen):
        draws.append(rng.random(SEATS))
        return Action(jnp.asarray(draws[-1]), 0, seen.site, 0)

    judge(mixed)
    assert len(draws) >= 3 * SLOTS


def test_nan_is_allowed_where_it_is_not_read(judge):
    def careless(seen):
        return Action(np.where(seen.stage == env.IDLE, np.nan, np.inf), 0.25, 3, 1.0)

    assert judge(careless).metrics == judge(greedy).metrics


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (
            None,
            r"must return kerbline.uav.env.Action\(share, split, site, throttle\), not NoneType",
        ),
        ((1, 0, 0, 0), "not tuple"),
        (Action(np.ones(5), 0, 0, 0), r"share has shape \(5,\).* each of the 6 seats"),
        (Action(jnp.ones(5), 0, 0, 0), r"share has shape \(5,\)"),
        (Action(1, 0, [1, 2], 0), r"site has shape \(2,\). Give one number\."),
        (Action(1, "half", 0, 0), "split is a str"),
        (Action(1, 0, 0, None), "throttle is a NoneType"),
        (Action(1, 0, 0, np.nan), "In slot 0, the policy's throttle is NaN"),
        (Action(np.where(np.arange(SEATS) == 4, np.nan, 1), 0, 0, 0), "share is NaN in seat 4"),
    ],
    ids=range(9),
)
def test_a_wrong_answer_is_named(judge, answer, cause):
    with pytest.raises(InputError, match=cause):
        judge(lambda seen: answer)


def test_an_error_in_the_policy_is_the_one_that_is_raised(judge):
    with pytest.raises(IndexError, match="index 9"):
        judge(lambda seen: seen.stage[9] if seen.site else None)
