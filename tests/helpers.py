"""Small worlds and files whose contents are known."""

import jax
import jax.numpy as jnp
import numpy as np

from kerbline.uav import env, evaluation
from kerbline.world.fleet import Fleet
from kerbline.world.streams import Purpose, stream
from kerbline.world.tasks import NEVER, Schedule

SMALL = {
    "traffic.vehicles": 6,
    "episode_s": 4,
    "rsu.cpu_hz": 10e9,
    "training.updates": 300,
    "evaluation.episodes": 4,
    "evaluation.tuning_episodes": 4,
}


def key(seed=0):
    return stream(seed, Purpose.HELD_OUT)


def fcd(tracks, header=""):
    """FCD text from {vehicle: [(time, x, y) or (time, x, y, speed), ...]}."""
    steps = {}
    for name, samples in tracks.items():
        for time, x, y, *speed in samples:
            extra = f' speed="{speed[0]}"' if speed else ""
            steps.setdefault(time, []).append(f'<vehicle id="{name}" x="{x}" y="{y}"{extra}/>\n')
    body = "".join(
        f'<timestep time="{t}">\n{"".join(steps[t])}</timestep>\n' for t in sorted(steps)
    )
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{header}<fcd-export>\n{body}</fcd-export>\n'


def circling(cars=6, seconds=60, centre=(686_000.0, 4_930_000.0)):
    """Cars on circles, in UTM-sized coordinates."""
    return {
        f"car {car}": [
            (
                t,
                centre[0] + radius * np.cos(car + t / 20),
                centre[1] + radius * np.sin(car + t / 20),
            )
            for t in range(seconds + 1)
        ]
        for car, radius in enumerate(np.linspace(50, 200, cars))
    }


def parked(places, seconds=100):
    xy_m = np.tile(np.float32(places), (seconds, 1, 1))
    occupant = np.tile(np.arange(len(places), dtype=np.int32), (seconds, 1))
    return Fleet(occupant, xy_m, np.zeros_like(xy_m), np.full(seconds, len(places)), 1.0)


def scripted(*tasks):
    """A task a seat: (arrival slot, deadline slot, bits, sensing bits, cycles a bit)."""
    arrival, deadline, size, sensing, cycles = zip(*tasks, strict=True)

    def column(values, dtype, after=1):
        return jnp.array([[value, after] for value in values], dtype)

    schedule = Schedule(
        column(arrival, int, NEVER),
        column(deadline, int),
        column(size, float),
        column(cycles, float),
    )
    return env.Episode(jnp.array(0), schedule, column(sensing, float), key())


def constant(share=1.0, split=0.0, site=None):
    def policy(seen):
        every = jnp.ones_like(seen.left_s)
        target = seen.site if site is None else jnp.array(site)
        return env.Action(share * every, split * every, target, jnp.array(1.0))

    return policy


def roll_out(scenario, fleet, episode, policy):
    return jax.device_get(jax.jit(lambda: evaluation.roll_out(scenario, fleet, episode, policy))())
