"""Aggregation rules that trust every vehicle."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from kerbline.federated.updates import (
    Decision,
    Update,
    Verdict,
    Weights,
    changes_of,
    shares_of,
)

AVERAGED = "this method trusts every update"


def averaged(model: Weights, changes: np.ndarray, shares: np.ndarray) -> Decision:
    verdicts = [Verdict(float(share), 1.0, AVERAGED) for share in shares]
    return Decision(model + shares @ changes, verdicts)


def by_size(updates: Sequence[Update]) -> np.ndarray:
    return shares_of(np.array([update.windows for update in updates], float))


def by_freshness(updates: Sequence[Update]) -> np.ndarray:
    return np.array([1 + update.staleness for update in updates]) ** -0.5


def towards(model: Weights, updates: Sequence[Update]) -> np.ndarray:
    """From the present model to each vehicle's, for the rules that mix models and not changes."""
    return np.stack([update.base + update.change - model for update in updates])


def fedavg(model: Weights, updates: Sequence[Update], progress: float) -> Decision:
    return averaged(model, changes_of(updates), by_size(updates))


def kafl(model: Weights, updates: Sequence[Update], progress: float) -> Decision:
    """A reconstruction: the first K models to arrive, weighted by size and freshness."""
    shares = shares_of(by_size(updates) * by_freshness(updates))
    return averaged(model, towards(model, updates), shares)


def fedbuff(rate: float, model: Weights, updates: Sequence[Update], progress: float) -> Decision:
    return averaged(model, changes_of(updates), rate * by_freshness(updates) / len(updates))


def fedasync(mixing: float, model: Weights, updates: Sequence[Update], progress: float) -> Decision:
    return averaged(model, towards(model, updates), mixing * by_freshness(updates) / len(updates))


def i_mmd(
    likeness: np.ndarray, model: Weights, updates: Sequence[Update], progress: float
) -> Decision:
    """A reconstruction: FedAvg, with less weight on vehicles whose data is unlike the rest."""
    shares = by_size(updates) * likeness[[update.vehicle for update in updates]]
    return averaged(model, changes_of(updates), shares_of(shares))


def likeness_of(samples: Sequence[Float[np.ndarray, "windows features"]]) -> np.ndarray:
    """From summaries that vehicles could share: the means of their random Fourier features."""
    rng = np.random.default_rng(0)
    waves = rng.normal(size=(samples[0].shape[1], 64)) / (np.concatenate(samples).std() + 1e-9)
    summaries = np.stack([np.exp(0.5j * (own @ waves)).mean(axis=0) for own in samples])
    squared_mmd = np.square(np.abs(summaries - summaries.mean(axis=0))).mean(axis=1)
    return np.exp(-squared_mmd / (4 * np.median(squared_mmd) + 1e-12)) + 1e-6


class FedAdam:
    """Reddi et al. (2021), with Flower's bias correction."""

    MOMENTUM, MEMORY, FLOOR = 0.8, 0.99, 1e-3

    def __init__(self, rate: float) -> None:
        self.rate, self.rounds = rate, 0
        self.mean: np.ndarray | float = 0.0
        self.square: np.ndarray | float = 0.0

    def __call__(self, model: Weights, updates: Sequence[Update], progress: float) -> Decision:
        moved, verdicts = fedavg(np.zeros_like(model), updates, progress)
        self.rounds += 1
        self.mean = self.MOMENTUM * self.mean + (1 - self.MOMENTUM) * moved
        self.square = self.MEMORY * self.square + (1 - self.MEMORY) * moved**2
        unbiased = np.sqrt(1 - self.MEMORY ** (self.rounds + 1))
        unbiased /= 1 - self.MOMENTUM ** (self.rounds + 1)
        step = self.rate * unbiased * self.mean / (np.sqrt(self.square) + self.FLOOR)
        return Decision(model + step, verdicts)
