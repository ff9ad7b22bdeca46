"""Clipped Gaussian noise on whole vectors, and the epsilon that releasing many of them spends."""

import math

import numpy as np
from scipy.optimize import brentq
from scipy.special import log_ndtr, ndtr


def noised(vector: np.ndarray, clip: float, noise: float, rng: np.random.Generator) -> np.ndarray:
    """Shortened to the norm `clip`, with noise of `noise` times `clip` on each entry.

    With no noise there is nothing to gain from clipping, and the vector is left as it is.
    """
    if not noise:
        return vector
    clipped = vector * (clip / max(float(np.linalg.norm(vector)), clip))
    return (clipped + rng.normal(0, noise * clip, vector.shape)).astype(vector.dtype)


def epsilon(noise: float, releases: int, delta: float) -> float:
    """Exact, by theorem 8 of Balle and Wang (2018), for replacing all of one sender's data.

    That can move a clipped vector by twice the clipping norm. Whoever receives the vectors knows
    who sent them, so being chosen at random amplifies nothing.
    """
    distance = 2 * math.sqrt(releases) / noise

    def excess(epsilon: float) -> float:
        shift = epsilon / distance
        failing = ndtr(distance / 2 - shift) - math.exp(epsilon + log_ndtr(-distance / 2 - shift))
        return failing - delta

    if not releases or excess(0) <= 0:
        return 0.0
    return brentq(excess, 0, distance**2 / 2 + 10 * distance)
