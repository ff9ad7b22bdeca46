"""Choosing the vehicles that train next (eqs. 20-28 and 35)."""

from typing import NamedTuple, Protocol

import numpy as np
from jaxtyping import Bool, Float

from kerbline.federated.config import Selection

Each = Float[np.ndarray, "vehicles"]


class Situation(NamedTuple):
    training_s: Each
    link_s: Each
    reputation: Each
    rest: Each  # 0 when just chosen, and 1 after a turn for every vehicle
    free: Bool[np.ndarray, "vehicles"]  # idle, and expected to finish in range


def worth(selection: Selection, now: Situation) -> Each:
    """Each vehicle's term of eq. 35. One that has just been heard has little to add."""
    cost = selection.training_per_s * now.training_s + selection.link_per_s * now.link_s
    return selection.reputation_worth * now.reputation * now.rest - cost


class Selector(Protocol):
    def scores(self, now: Situation) -> Each:
        """The highest are chosen."""

    def hear(self, chosen: list[int]) -> None:
        """Which vehicles the last scores led to."""


class Random:
    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng([seed, 3])

    def scores(self, now: Situation) -> Each:
        return self.rng.random(len(now.free))

    def hear(self, chosen: list[int]) -> None:
        pass


class Greedy:
    def __init__(self, selection: Selection) -> None:
        self.selection = selection

    def scores(self, now: Situation) -> Each:
        return worth(self.selection, now)

    def hear(self, chosen: list[int]) -> None:
        pass


def may_join(
    xy_m: Float[np.ndarray, "vehicles 2"], members: Bool[np.ndarray, "vehicles"], radius_m: float
) -> Bool[np.ndarray, "vehicles"]:
    """Eqs. 26-27: with which vehicle added would all lie within the radius of their centroid?"""
    points = xy_m[:, 0] + 1j * xy_m[:, 1]
    centroid = (points[members].sum() + points) / (members.sum() + 1)
    farthest_m = np.abs(points[members] - centroid[:, None]).max(axis=1, initial=0.0)
    return ~members & (np.maximum(farthest_m, np.abs(points - centroid)) <= radius_m)


def pick(
    scores: Each, free: np.ndarray, busy: np.ndarray, xy_m: np.ndarray, count: int, radius_m: float
) -> list[int]:
    """Up to `count` of the free vehicles, best first, each keeping the radius constraint."""
    members = busy.copy()
    chosen: list[int] = []
    while len(chosen) < count and (allowed := free & may_join(xy_m, members, radius_m)).any():
        chosen.append(int(np.where(allowed, scores, -np.inf).argmax()))
        members[chosen[-1]] = True
    return chosen
