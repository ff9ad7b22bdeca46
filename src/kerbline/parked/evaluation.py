"""Running a policy over whole episodes."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, Float, PyTree

from kerbline.learn import answers
from kerbline.parked import env
from kerbline.parked.env import Action, Observation, State
from kerbline.parked.episode import Episode
from kerbline.parked.scenario import Scenario
from kerbline.world.fleet import EMPTY

Policy = Callable[[Observation], Action]


class Played(NamedTuple):
    """NumPy arrays, whose first two axes are episodes and slots."""

    episodes: PyTree  # an Episode
    seen: PyTree  # an Observation
    outcome: PyTree  # an Outcome
    decision_s: Float[np.ndarray, "episodes slots"]


def play(scenario: Scenario, episodes: Episode, policy: Policy) -> Played:
    """One episode after another, so that a policy may remember the slots before.

    An Equinox module is compiled. Any other callable is simply called, with NumPy arrays.
    """
    decide, place = policy, partial(jax.tree.map, np.array)  # a copy, to keep the record safe
    if isinstance(policy, eqx.Module):
        decide, place = compiled(_decide, policy), lambda seen: seen
    reset, step = compiled(env.reset, scenario), compiled(env.step, scenario)

    def one(episode: Episode) -> tuple[Any, ...]:
        state, slots = reset(episode), []
        for _ in range(scenario.slots):
            seen, shown = jax.tree.map(np.asarray, state.seen), place(state.seen)
            started = time.perf_counter()
            answer = jax.block_until_ready(decide(shown))
            decision_s = time.perf_counter() - started
            state, outcome = step(episode, state, checked(answer, seen))
            slots.append((seen, outcome, decision_s))
        return _stacked(slots)

    episodes = jax.device_get(episodes)
    played = [one(jax.device_put(episodes.at(number))) for number in range(len(episodes.account))]
    return Played(episodes.at(np.s_[:, :-1]), *_stacked(played))


def checked(answer: object, seen: Observation) -> Action:
    """The action as arrays of the shapes and types that were compiled for."""
    read: Any = seen.scene.tasks.present, seen.scene.vehicle != EMPTY, np.True_, np.True_
    parts = zip(answers.checked(answer, Action(*read), int(seen.slot)), "ffii", strict=True)
    return Action(*(part.astype(f"{kind}4") for part, kind in parts))


def mean_cost(scenario: Scenario, episodes: Episode, policy: eqx.Module) -> float:
    """Quicker than `play`, for tuning: one call decides for all episodes."""
    decide, step = compiled(_decide_all, policy), compiled(_step_all, scenario)
    state, total = _reset_all(scenario, episodes), 0.0
    for _ in range(scenario.slots):
        state, cost = step(episodes, state, decide(state.seen))
        total += np.asarray(cost).sum(dtype=float)
    tasks = int(np.count_nonzero(np.asarray(episodes.scene.tasks.size_bits)[:, :-1]))
    return total / max(tasks, 1)


def compiled(function: Callable[..., Any], first: PyTree) -> Callable[..., Any]:
    """`function`, with its first argument unpacked once. Unpacking settings at every call would
    take longer than a decision."""
    leaves, structure = jax.tree.flatten(jax.device_put(first))
    return partial(_call, function, structure, leaves)


@partial(jax.jit, static_argnums=(0, 1))
def _call(function: Callable[..., Any], structure: Any, leaves: list[Array], *rest: Any) -> Any:
    return function(jax.tree.unflatten(structure, leaves), *rest)


def _decide(policy: Policy, seen: Observation) -> Action:
    return policy(seen)


def _decide_all(policy: Policy, seen: Observation) -> Action:
    return jax.vmap(partial(_decide, policy))(seen)


@jax.jit
def _reset_all(scenario: Scenario, episodes: Episode) -> State:
    return jax.vmap(partial(env.reset, scenario))(episodes)


def _step_all(
    scenario: Scenario, episodes: Episode, state: State, action: Action
) -> tuple[State, Array]:
    state, outcome = jax.vmap(partial(env.step, scenario))(episodes, state, action)
    return state, outcome.cost


def _stacked(trees: list[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)
