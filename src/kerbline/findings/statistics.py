"""Intervals over seeds. A seed is the unit: episodes of one seed share a policy and a city."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

CONFIDENCE = 0.95

BySeed = dict[int, float]


class Estimate(NamedTuple):
    """A mean with Student's t interval, which keeps its coverage on a handful of seeds."""

    mean: float
    low: float | None
    high: float | None
    seeds: int

    @property
    def excludes_zero(self) -> bool:
        return self.low is not None and self.high is not None and self.low * self.high > 0


def estimate(values: BySeed) -> Estimate | None:
    if not values:
        return None
    sample = np.array(list(values.values()))
    mean, seeds = float(sample.mean()), len(sample)
    if seeds == 1:
        return Estimate(mean, None, None, seeds)
    half = float(stdtrit(seeds - 1, (1 + CONFIDENCE) / 2) * sample.std(ddof=1) / math.sqrt(seeds))
    return Estimate(mean, mean - half, mean + half, seeds)


def paired_difference(first: BySeed, second: BySeed) -> Estimate | None:
    """First less second, over the seeds that both have: those met the same world."""
    return estimate({seed: first[seed] - second[seed] for seed in first if seed in second})
