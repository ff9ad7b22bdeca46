"""Published aggregation rules that resist attackers."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import pdist, squareform

from kerbline.federated.baselines import by_size, towards
from kerbline.federated.defence.verifier import Verifier
from kerbline.federated.updates import (
    Decision,
    Update,
    Verdict,
    Weights,
    changes_of,
    directions_of,
    shares_of,
)


def trimmed_mean(
    cut: float, model: Weights, updates: Sequence[Update], progress: float
) -> Decision:
    """Yin et al. (2018). Cutting a half from each end leaves the median."""
    changes, count = changes_of(updates), len(updates)
    ends = min(int(cut * count), (count - 1) // 2)
    kept = changes.argsort(axis=0)[ends : count - ends]
    shares = np.bincount(kept.ravel(), minlength=count) / kept.size
    trust = shares * len(kept)
    verdicts = [
        Verdict(float(share), float(part), f"{part:.0%} of its weights were not trimmed")
        for share, part in zip(shares, trust, strict=True)
    ]
    return Decision(model + np.take_along_axis(changes, kept, axis=0).mean(axis=0), verdicts)


def multi_krum(
    malicious: float, model: Weights, updates: Sequence[Update], progress: float
) -> Decision:
    """Blanchard et al. (2017): average the updates that lie nearest to their nearest others."""
    changes, count = changes_of(updates), len(updates)
    dropped = min(round(malicious * count), count - 1)
    nearest = np.sort(squareform(pdist(changes, "sqeuclidean")), axis=1)
    spread = nearest[:, 1 : max(count - dropped - 2, 1) + 1].sum(axis=1) + 1e-30
    kept = spread.argsort(kind="stable").argsort() < count - dropped
    reasons = (
        "it lies among the nearest to the others",
        "it lies among the farthest from the others",
    )
    shares = shares_of(by_size(updates) * kept)
    return _decided(model, changes, shares, spread.min() / spread, *reasons)


def fltrust(
    verifier: Verifier, model: Weights, updates: Sequence[Update], progress: float
) -> Decision:
    """Cao et al. (2021): weight by the cosine with the RSU's own update, and take its length."""
    own, directions = verifier.own_change(model, progress), directions_of(changes_of(updates))
    cosines = directions @ directions_of(own)
    reasons = (
        "it points the way of the RSU's own update",
        "it points away from the RSU's own update",
    )
    shares = shares_of(np.maximum(cosines, 0))
    return _decided(model, directions * np.linalg.norm(own), shares, (1 + cosines) / 2, *reasons)


def dbafl(
    verifier: Verifier, least: float, model: Weights, updates: Sequence[Update], progress: float
) -> Decision:
    """A reconstruction: mix each model in by its quality relative to the present one."""
    changes = towards(model, updates)
    present, *theirs = verifier.losses([model, *(model + changes)]).mean(axis=1)
    quality = np.nan_to_num(present / np.array(theirs))
    mixing = quality * (quality >= least)
    reasons = "it does about as well on the RSU's windows", "it does worse on the RSU's windows"
    return _decided(model, changes, mixing / (1 + mixing.sum()), quality / (1 + quality), *reasons)


class FoolsGold:
    """Fung et al. (2020): vehicles whose sums of updates are alike lose their weight."""

    def __init__(self) -> None:
        self.sums: dict[int, np.ndarray] = {}

    def __call__(self, model: Weights, updates: Sequence[Update], progress: float) -> Decision:
        for update in updates:
            self.sums[update.vehicle] = self.sums.get(update.vehicle, 0) + update.change
        vehicles, sender = np.unique([update.vehicle for update in updates], return_inverse=True)
        directions = directions_of(np.stack([self.sums[vehicle] for vehicle in vehicles]))
        alike = directions @ directions.T - np.eye(len(vehicles))
        most = np.maximum(alike.max(axis=1), 1e-9)
        pardoned = alike * np.minimum(most[:, None] / most, 1)
        trust = (1 - pardoned.max(axis=1)).clip(0, 1)
        scaled = (trust / (trust.max() or 1)).clip(1e-9, 0.99)
        weights = (np.log(scaled / (1 - scaled)) + 0.5).clip(0, 1)[sender]
        reasons = "its history is its own", "its history is too like another vehicle's"
        return _decided(model, changes_of(updates), shares_of(weights), trust[sender], *reasons)


def _decided(
    model: Weights, changes: np.ndarray, shares: np.ndarray, trust: np.ndarray, yes: str, no: str
) -> Decision:
    verdicts = [
        Verdict(float(share), float(own), yes if share else no)
        for share, own in zip(shares, trust, strict=True)
    ]
    return Decision(model + shares @ changes, verdicts)
