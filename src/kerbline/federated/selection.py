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
        """Which vehicles the last scores led to. Only a learner needs to know."""
        return


class Random(Selector):
    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng([seed, 3])

    def scores(self, now: Situation) -> Each:
        return self.rng.random(len(now.free))


class Greedy(Selector):
    def __init__(self, selection: Selection) -> None:
        self.selection = selection

    def scores(self, now: Situation) -> Each:
        return worth(self.selection, now)


def pick(
    scores: Each, free: np.ndarray, busy: np.ndarray, xy_m: np.ndarray, count: int, radius_m: float
) -> list[int]:
    """Up to `count` of the free vehicles, best first, each keeping the radius constraint."""
    points = (xy_m[:, 0] + 1j * xy_m[:, 1]).tolist()  # too few for NumPy to pay
    members = [points[vehicle] for vehicle in np.flatnonzero(busy)]
    ranked = np.argsort(-scores, kind="stable")
    queue = ranked[(free & ~busy)[ranked]].tolist()
    chosen: list[int] = []
    while len(chosen) < count:
        best = next((each for each in queue if _together([points[each], *members], radius_m)), None)
        if best is None:
            break
        queue.remove(best)
        chosen.append(best)
        members.append(points[best])
    return chosen


def _together(points: list[complex], radius_m: float) -> bool:
    """Eqs. 26-27: whether all lie within the radius of their centroid."""
    centroid = sum(points) / len(points)
    return all(abs(point - centroid) <= radius_m for point in points)
