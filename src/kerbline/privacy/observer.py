"""How closely an observer who keeps every report can locate a parked car."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kerbline.errors import InputError
from kerbline.privacy.location import error_quantile_m
from kerbline.privacy.scale import scale_m

TRIALS = 40_000


class Accuracy(NamedTuple):
    """The observer's median error, for each number of reports."""

    remembered_m: np.ndarray
    fresh_m: np.ndarray


def locating_error_m(reports: Sequence[int], epsilon: float) -> Accuracy:
    """The observer takes the median of each axis, which is the maximum-likelihood estimate.

    Copies of a remembered report add nothing to the first. Fresh noise is simulated, to about 1%.
    """
    if any(count < 1 for count in reports):
        raise InputError(f"reports must each be at least 1, not {min(reports)}.")
    remembered_m = np.full(len(reports), error_quantile_m(0.5, epsilon))
    fresh = [np.median(np.hypot(*_medians(count))) for count in reports]
    return Accuracy(remembered_m, scale_m(epsilon) * np.array(fresh))


def _medians(count: int) -> np.ndarray:
    """Medians of `count` unit Laplace draws. Only the middle ranks are drawn, for speed."""
    random, rank, shape = np.random.default_rng(0), (count + 1) // 2, (2, TRIALS)
    lower = random.beta(rank, count + 1 - rank, shape)
    upper = lower if count % 2 else lower + (1 - lower) * random.beta(1, rank, shape)
    centred = 2 * np.stack([lower, upper]) - 1
    return np.mean(-np.sign(centred) * np.log1p(-np.abs(centred)), axis=0)
