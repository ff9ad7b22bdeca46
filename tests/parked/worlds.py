"""Small parked-vehicle worlds. Tests share their settings, so that they share compiled code."""

from functools import cache

import jax
import numpy as np
from helpers import key

from kerbline.experiment import spec
from kerbline.parked import episode, evaluation, preparation
from kerbline.parked.baselines import Rule
from kerbline.parked.env import Action

SMALL = {
    "traffic.vehicles": 6,
    "traffic.grid.duration_s": 40,
    "episode_s": 6,
    "parking.bays": 6,
    "parking.occupancy": 0.7,
    "parking.median_stay_s": 4,
    "privacy.budget": 2.5,
    "consensus.committee_sizes": [4, 7],
    "consensus.block_records": [4, 8],
    "consensus.epoch_slots": 4,
    "agent.episodes": 4,
    "agent.rounds": 2,
    "training.updates": 120,
    "dqn.updates": 50,
    "baselines.search_evaluations": 2000,
    "evaluation.episodes": 4,
    "evaluation.tuning_episodes": 4,
}


def study(changes=(), preset="parked"):
    return spec.load(preset, SMALL | dict(changes)).points[0].study


def setup(changes=(), preset="parked"):
    return preparation.set_up(study(changes, preset), ("fixed-ratio",), [0])[0]


def episodes(world, stretch=None):
    return episode.draw(world.study.scenario, stretch or world.held_out, 4, key=key())


def rule(scenario, split=0.4, every_s=1.0, epsilon=1.0):
    return Rule(*np.float32([split, every_s, epsilon]), scenario)


def half(seen):
    return Action(0.5, 0.0, 0, 0)


def faulty(seen):
    return half(seen)._replace(split=np.nan)


@cache
def played():
    """The scenario, and its held-out episodes under a fixed rule."""
    world = setup()
    scenario = world.study.scenario
    return scenario, evaluation.play(scenario, episodes(world), rule(scenario))


def pick(tree, *index):
    return jax.tree.map(lambda leaf: leaf[index], tree)
