"""The speed of the parked-vehicle system.

python benchmarks/parked.py decision    one decision for 100 users
python benchmarks/parked.py scaling     one slot, with its decision, from 10 to 1,000 users
python benchmarks/parked.py preset      one seed of every method of `parked`, with a cold cache
python benchmarks/parked.py schedule    the paper's 800,000 steps at 100 users, with a cold cache
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import jax
import measuring

from kerbline.experiment import spec
from kerbline.experiment.compilation import call_directly
from kerbline.parked import agent, env, episode, evaluation, preparation
from kerbline.world.streams import Purpose, stream

SCHEDULE = {
    "traffic.vehicles": 100,
    "training.environments": 64,
    "training.updates": 12_500,
    "agent.episodes": 512,
    "dqn.updates": 10_000,  # of 8 environments: one decision for each epoch of 10 steps
}


def world(users: int, bays: int) -> tuple[Any, ...]:
    """A policy takes as long untrained as trained."""
    settings = {"traffic.vehicles": users, "parking.bays": bays, "traffic.grid.duration_s": 200}
    study = spec.load("parked", settings).points[0].study
    setup, key = preparation.set_up(study, (), [0])[0], stream(0, Purpose.HELD_OUT)
    scenario = setup.study.scenario
    drawn = jax.tree.map(lambda leaf: leaf[0], episode.draw(scenario, setup.held_out, 1, key=key))
    policy = agent.untrained(scenario, study.agent, False, key)[0]
    return scenario, drawn, jax.jit(env.reset)(scenario, drawn), policy


def median_s(work: Callable[[], Any], repeats: int) -> float:
    def once() -> float:
        started = time.perf_counter()
        jax.block_until_ready(work())
        return time.perf_counter() - started

    return median(once() for _ in range(repeats))


def decision() -> None:
    scenario, drawn, state, policy = world(100, 48)
    decide = evaluation.compiled(agent.LearnedPolicy.__call__, policy)
    step = evaluation.compiled(env.step, scenario)
    alone_s = median_s(lambda: decide(state.seen), 2000)
    both_s = median_s(lambda: step(drawn, state, decide(state.seen)), 2000)
    print(f"both layers: {alone_s * 1e3:.3f} ms")
    print(f"with the slot, which assigns the next tasks to servers: {both_s * 1e3:.3f} ms")


def scaling() -> None:
    for users, bays in ((10, 48), (100, 48), (1000, 48), (1000, 480)):
        scenario, drawn, state, policy = world(users, bays)
        slot_s = median_s(partial(_episode, scenario, drawn, state, policy), 7) / scenario.slots
        servers = scenario.queues
        print(
            f"{users} users, {servers} servers: {slot_s * 1e3:.3f} ms a slot, "
            f"{slot_s / users / servers * 1e9:.0f} ns for each user and server"
        )


@jax.jit
def _episode(scenario: Any, drawn: Any, state: env.State, policy: Any) -> Any:
    def slot(state: env.State, _: None) -> tuple[env.State, env.Outcome]:
        return env.step(scenario, drawn, state, policy(state.seen))

    return jax.lax.scan(slot, state, length=scenario.slots)


def command(*options: str) -> None:
    with TemporaryDirectory() as folder:
        print(measuring.run("parked", "--seeds", 1, *options, folder=Path(folder)))


def schedule() -> None:
    command("--methods", "dqn-ddpg", *measuring.as_options(SCHEDULE))


if __name__ == "__main__":
    named = {"decision": decision, "scaling": scaling, "preset": command, "schedule": schedule}
    if len(sys.argv) != 2 or sys.argv[1] not in named:
        sys.exit(__doc__)
    call_directly()
    named[sys.argv[1]]()
