"""Playing a user's own function, which may be any Python at all.

It is called with NumPy arrays, once for each slot and in order, one episode after another. So it
may remember the slots before. Only a function that is written in JAX is compiled instead.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import jax
import numpy as np
from jax.tree_util import Partial
from jaxtyping import PRNGKeyArray

from kerbline import plugins
from kerbline.learn import answers
from kerbline.uav import budget, env, evaluation
from kerbline.uav.config import Scenario
from kerbline.uav.env import Action, Observation, Policy
from kerbline.uav.evaluation import Played
from kerbline.uav.stepping import Stepper
from kerbline.world.fleet import Fleet

ALWAYS: Any = np.True_


def play(
    scenario: Scenario,
    fleet: Fleet,
    policy: Policy,
    count: int,
    key: PRNGKeyArray,
    advance: Callable[[float], None],
) -> Played:
    """`advance` hears the fraction of the episodes that is done."""
    function, guarded = budget.unwrapped(policy)
    function = plugins.given(function, scenario=scenario)
    episodes, records = evaluation.draw(scenario, fleet, count, key), []
    for number in range(count):
        stepper = Stepper(scenario, fleet, evaluation.pick(episodes, number), guarded)
        for slot in range(scenario.slots):
            seen = stepper.seen()
            read = Action(seen.stage != env.IDLE, seen.stage == env.UPLOAD, ALWAYS, ALWAYS)
            answer, in_jax = (function(seen), False) if number or slot else _first(function, seen)
            action = answers.checked(answer, read, slot)
            if in_jax:
                fresh = _afresh(function)
                policy = budget.Guarded(fresh, scenario) if guarded else fresh
                return evaluation.play(scenario, fleet, policy, count, key)
            stepper.step(action)
        records.append(stepper.records())
        advance((number + 1) / count)
    return Played(episodes, jax.tree.map(lambda *each: np.stack(each), *records))


def _first(function: Policy, seen: Observation) -> tuple[object, bool]:
    """The first answer, and whether the function is written in JAX."""
    try:
        answer = function(seen)
    except (AttributeError, TypeError):  # NumPy's arrays have no `at`, and take no traced index
        if not _compiles(function, seen):
            raise
        return function(jax.device_put(seen)), True
    uses_jax = any(isinstance(part, jax.Array) for part in jax.tree.leaves(answer))
    return answer, uses_jax and _compiles(function, seen)


def _compiles(function: Policy, seen: Observation) -> bool:
    """Twice to the same code, for compiling would freeze a counter or NumPy's random numbers."""
    with suppress(Exception), jax.checking_leaks():
        return len({jax.jit(_afresh(function)).lower(seen).as_text() for _ in range(2)}) == 1
    return False


def _afresh(function: Policy) -> Policy:
    """A pytree that JAX has not met, since what the function refers to may have changed."""
    return Partial(lambda seen: function(seen))
