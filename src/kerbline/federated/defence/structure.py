"""Structural similarity: the maximum mean discrepancy (MMD) between models' attention."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

PROBES = 16  # public windows, on which every model's structure is sampled

Structure = Float[np.ndarray, "probes structure"]


def squared_mmd(structures: Sequence[Structure]) -> Float[np.ndarray, "models models"]:
    """Eqs. 9-11 for every pair, in the biased form, which is never negative.

    The kernel's width is the median distance between the first structure's samples.
    """
    models, probes = len(structures), len(structures[0])
    samples = np.concatenate(structures, dtype=np.float64)
    lengths = np.square(samples).sum(axis=1)
    squared = np.maximum(lengths[:, None] + lengths - 2 * samples @ samples.T, 0)
    width = max(float(np.median(squared[:probes, :probes])), 1e-12)
    means = np.exp(squared / (-2 * width)).reshape(models, probes, models, probes).mean(axis=(1, 3))
    return np.maximum(means.diagonal()[:, None] + means.diagonal() - 2 * means, 0)


def reputations(squared: Float[np.ndarray, "models models"]) -> Float[np.ndarray, "models"]:
    """Eqs. 12-13: each model's mean similarity to the others, with the median pair at 1/e."""
    others = ~np.eye(len(squared), dtype=bool)
    if not others.any():
        return np.ones(1)
    similarity = np.exp(-squared / max(float(np.median(squared[others])), 1e-12))
    return (similarity * others).sum(axis=1) / others.sum(axis=1)
