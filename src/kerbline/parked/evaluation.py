"""Running a policy over whole episodes."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Float, PyTree

from kerbline.parked import env
from kerbline.parked.env import Action, Observation, Outcome, State
from kerbline.parked.episode import Episode
from kerbline.parked.scenario import Scenario

Policy = Callable[[Observation], Action]


class Played(NamedTuple):
    """NumPy arrays, whose first two axes are episodes and slots."""

    episodes: PyTree  # an Episode
    seen: PyTree  # an Observation
    outcome: PyTree  # an Outcome
    decision_s: Float[np.ndarray, "decisions"]


def play(scenario: Scenario, episodes: Episode, policy: Policy) -> Played:
    """Each decision is made alone, and timed.

    An Equinox module is compiled. Any other callable is simply called, with NumPy arrays.
    """
    state, slots, decision_s = _reset(scenario, episodes), [], []
    decide, place = policy, lambda seen: seen
    if isinstance(policy, eqx.Module):
        decide, place = compiled(policy, _each(state.seen)[0]), jax.device_put
    for _ in range(scenario.slots):
        actions = []
        for seen in map(place, _each(state.seen)):
            started = time.perf_counter()
            actions.append(Action._make(map(np.asarray, decide(seen))))
            decision_s.append(time.perf_counter() - started)
        before, (state, outcome) = state, _step(scenario, episodes, state, _stacked(actions, 0))
        slots.append(jax.device_get((before.seen, outcome)))
    played = jax.tree.map(lambda leaf: np.asarray(leaf)[:, :-1], episodes)
    seen, outcome = _stacked(slots, 1)
    return Played(played, seen, outcome, np.array(decision_s))


def mean_cost(scenario: Scenario, episodes: Episode, policy: eqx.Module) -> float:
    """Quicker than `play`, for tuning: one call decides for all episodes."""
    state, total = _reset(scenario, episodes), 0.0
    for _ in range(scenario.slots):
        state, outcome = _step(scenario, episodes, state, _decide_all(policy, state.seen))
        total += np.asarray(outcome.cost).sum(dtype=float)
    tasks = int(np.count_nonzero(np.asarray(episodes.scene.tasks.size_bits)[:, :-1]))
    return total / max(tasks, 1)


def compiled(policy: Any, example: Observation) -> Policy:
    """Hashing a policy's settings at every call would take longer than the decision."""
    weights, structure = jax.tree.flatten(policy)
    code = _decide.lower(structure, weights, jax.device_put(example)).compile()
    return partial(code, jax.device_put(weights))


@partial(jax.jit, static_argnums=0)
def _decide(structure: Any, weights: list[Any], seen: Observation) -> Action:
    return jax.tree.unflatten(structure, weights)(seen)


@jax.jit
def _decide_all(policy: Policy, seen: Observation) -> Action:
    return jax.vmap(lambda one: policy(one))(seen)


@partial(jax.jit, static_argnums=0)
def _reset(scenario: Scenario, episodes: Episode) -> State:
    return jax.vmap(partial(env.reset, scenario))(episodes)


@partial(jax.jit, static_argnums=0)
def _step(
    scenario: Scenario, episodes: Episode, state: State, action: Action
) -> tuple[State, Outcome]:
    return jax.vmap(partial(env.step, scenario))(episodes, state, action)


def _each(seen: Observation) -> list[Observation]:
    """Copies, so that a policy cannot change the record."""
    leaves, structure = jax.tree.flatten(seen)
    rows = zip(*map(np.array, leaves), strict=True)
    return [jax.tree.unflatten(structure, row) for row in rows]


def _stacked(trees: list[Any], axis: int) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves, axis), *trees)
