"""Simulation rate and decision time, from 30 to 300 vehicles.

python benchmarks/simulation.py
"""

import statistics
import time
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp

from kerbline.experiment.compilation import call_directly
from kerbline.uav import agent, evaluation
from kerbline.uav.budget import Guarded
from kerbline.uav.config import LEARNERS, Study
from kerbline.uav.env import Action, Observation, draw_episode, reset, step
from kerbline.uav.preparation import prepare
from kerbline.world.fleet import Fleet
from kerbline.world.streams import Purpose, stream

EPISODES = 64
KEY = stream(0, Purpose.HELD_OUT)


def median_s(work: Callable[[], object], clock: Callable[[], float], repeats: int) -> float:
    """The first call compiles, and is not timed."""
    jax.block_until_ready(work())
    times = []
    for _ in range(repeats):
        started = clock()
        jax.block_until_ready(work())
        times.append(clock() - started)
    return statistics.median(times)


def ask_for_everything(seen: Observation) -> Action:
    """A policy that costs nothing, and that the environment scales down to equal shares."""
    ones = jnp.ones_like(seen.left_s)
    return Action(ones, 0.1 * ones, seen.site, jnp.ones(()))


def steps_per_cpu_s(study: Study, fleet: Fleet) -> float:
    """Whole episodes as a run plays them, with drawing the tasks and keeping the records."""
    policy = jax.tree_util.Partial(ask_for_everything)
    play = partial(evaluation.play, study.scenario, fleet, policy, EPISODES, KEY)
    return EPISODES * study.slots / median_s(play, time.process_time, repeats=5)


def busy_observation(study: Study, fleet: Fleet) -> Observation:
    scenario = study.scenario
    episode = jax.jit(partial(draw_episode, scenario))(fleet, key=KEY)
    state, seen = jax.jit(partial(reset, scenario))(fleet, episode)
    advance, rule = jax.jit(partial(step, scenario)), jax.jit(ask_for_everything)
    for _ in range(100):
        state, seen, _ = advance(fleet, episode, state, seen, rule(seen))
    return seen


def main() -> None:
    call_directly()
    print("| Vehicles | Steps a CPU-second | Vehicle-steps a CPU-second | Decision (ms) |")
    print("|---|---|---|---|")
    for vehicles in (30, 100, 300):
        study = Study.model_validate({"traffic": {"vehicles": vehicles}})
        fleet = jax.device_put(prepare(study, 0, None).city.held_out)
        rate = steps_per_cpu_s(study, fleet)
        # A network's time does not depend on the values of its weights.
        learned = agent.untrained_policy(study, LEARNERS["gat-ctd3"], key=KEY)
        decide = partial(Guarded(learned, study.scenario), busy_observation(study, fleet))
        decision_ms = 1000 * median_s(decide, time.perf_counter, repeats=1000)
        print(f"| {vehicles} | {rate:,.0f} | {rate * vehicles:,.0f} | {decision_ms:.2f} |")


if __name__ == "__main__":
    main()
