import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from parked.worlds import SMALL, episodes, pick, played, setup

import kerbline
from kerbline.errors import InputError
from kerbline.parked import env, evaluation, methods
from kerbline.parked.env import Action

VALID = Action(0.5, 0.0, 0, 0)


def test_a_plain_function_can_be_evaluated():
    def cost_of(split):
        policy = lambda seen: Action(split, epsilon=0.0, committee=0, block=0)  # noqa: E731
        return kerbline.evaluate(policy, "parked", settings=SMALL)["cost"]

    assert cost_of(0.6) < cost_of(0.0)


def test_a_policy_is_given_the_scenario_and_then_each_slot_in_order():
    world, slots = setup(), []

    def policy(seen, scenario):
        assert scenario == world.study.scenario
        assert all(leaf.base is None for leaf in jax.tree.leaves(seen))  # no view of more
        slots.append(int(seen.slot))
        return VALID

    methods.judge(world, policy, 0)
    assert slots == 4 * list(range(12))


@given(arrays(float, (12, 6), elements=st.floats(-1, 3) | st.just(np.inf)))
def test_no_requests_overspend_a_budget(asked):
    def greedy(seen):
        seen.unspent[:] = 1000
        return VALID._replace(epsilon=asked[seen.slot])

    scenario, run = played()
    first = jax.tree.map(lambda leaf: np.concatenate([leaf[:1], leaf[:1, -1:]], 1), run.episodes)
    granted = evaluation.play(scenario, first, greedy).outcome.action.epsilon
    assert ((granted >= 0) & (granted <= scenario.privacy.epsilon)).all()
    spent = np.bincount(run.episodes.account[0].ravel(), granted.ravel())
    assert spent.max() <= scenario.privacy.budget + 1e-6


def test_any_action_is_held_to_the_constraints():
    def wild(seen):
        seen.routes.air_s[:] = 0  # its own copy
        return Action(
            [-np.inf, -3, 7, 0.5, np.inf, 0], np.array([0, -1, 9, 1e-9, 0.5, 0]), 1e12, -5
        )

    scenario, _ = played()
    run = evaluation.play(scenario, episodes(setup()), wild)
    first = pick(run.outcome.action, np.flatnonzero(run.seen.plan.to_cars[:, 0])[0], 0)
    assert first.split.tolist() == [0, 0, 1, 0.5, 1, 0]
    assert first.epsilon.tolist() == [0, 0, 1, 0, 0.5, 0]
    assert first[2:] == (1, 0)
    assert np.isfinite(run.outcome.cost).all()
    assert run.seen.routes.air_s.all()


def test_the_environment_itself_takes_nan_for_zero():
    scenario, episode = played()[0], pick(episodes(setup()), 0)
    state, nan = evaluation.compiled(env.reset, scenario)(episode), np.full(6, np.nan, np.float32)
    action = Action(nan, nan, np.int32(0), np.int32(0))
    _, outcome = evaluation.compiled(env.step, scenario)(episode, state, action)
    assert not outcome.action.epsilon.any()
    assert np.isfinite(outcome.cost).all()


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (None, r"must return kerbline.parked.env.Action\(split, .*not NoneType"),
        (np.zeros(6), "must return .* not ndarray"),
        (VALID._replace(split=np.ones((6, 1))), r"split has shape \(6, 1\).* each of the 6 seats"),
        (VALID._replace(split=[[1], [1, 2]]), "split is a list .* Give one number, or"),
        (VALID._replace(split=[0, 0, np.nan, 0, 0, 0]), "In slot 3, .* split is NaN in seat 2"),
        (VALID._replace(epsilon=None), "epsilon is a NoneType"),
        (VALID._replace(epsilon="1"), "epsilon is a str"),
        (VALID._replace(committee=[0, 1]), r"committee has shape \(2,\). Give one number\."),
        (VALID._replace(block=np.nan), r"block is NaN\."),
    ],
)
def test_a_wrong_answer_is_explained(answer, message):
    with pytest.raises(InputError, match=message):
        evaluation.checked(answer, pick(played()[1].seen, 0, 3))


def test_the_split_of_a_seat_with_no_task_may_be_nan():
    seen = pick(played()[1].seen, 0, 3)
    tasks = seen.scene.tasks._replace(size_bits=np.array([0, 1, 1, 1, 1, 1]))
    seen = seen._replace(scene=seen.scene._replace(tasks=tasks))
    action = evaluation.checked(VALID._replace(split=[np.nan, 1, 1, 1, 1, 1]), seen)
    assert action.split.tolist() == [0, 1, 1, 1, 1, 1]
