"""What vehicles send, and what an aggregation rule makes of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

Weights = Float[np.ndarray, "weights"]
WIRE = np.dtype("<f2")  # half precision halves both the airtime and the ledger


@dataclass
class Update:
    number: int
    vehicle: int
    change: Weights
    base: Weights  # the global model when the vehicle began
    windows: int = 1  # how many the vehicle has
    training_s: float = 0.0  # as it claims
    structure: np.ndarray = field(default_factory=lambda: np.empty(0))  # as it reports
    staleness: int = 0  # aggregations since it began
    fault: str = ""  # why it may not reach the rule


class Verdict(NamedTuple):
    weight: float  # its share in the new model; 0 if refused
    trust: float  # from 0 to 1: how sure the rule is that the sender is honest
    reason: str
    measures: Mapping[str, float] = MappingProxyType({})


class Decision(NamedTuple):
    model: Weights
    verdicts: list[Verdict]


# From the global model, sound updates (at least one) and the fraction of the run that is done.
Rule = Callable[[Weights, Sequence[Update], float], Decision]


def changes_of(updates: Sequence[Update]) -> Float[np.ndarray, "updates weights"]:
    return np.stack([update.change for update in updates])


def directions_of(changes: np.ndarray) -> np.ndarray:
    return changes / np.maximum(np.linalg.norm(changes, axis=-1, keepdims=True), 1e-30)


def shares_of(weights: np.ndarray) -> np.ndarray:
    """Eq. 14. If no update has weight, none has a share, and the model stays as it is."""
    return weights / (weights.sum() or 1.0)


def flaw(change: np.ndarray, model: Weights) -> str:
    if change.shape != model.shape:
        return f"it has {change.size:,} weights, and the model has {model.size:,}"
    return "" if np.isfinite(change).all() else "it holds NaN or infinity"
