"""Putting a rise in the verifier's loss on a scale that is the same for any model."""

from collections import deque
from collections.abc import Sequence, Set

import numpy as np
from jaxtyping import Float

from kerbline.federated.defence.habits import RECENT_UPDATES
from kerbline.federated.defence.judge import Each
from kerbline.federated.updates import Update

USUAL_SWING = 1.3  # in standard errors


def in_standard_errors(rise: Float[np.ndarray, "updates samples"]) -> Each:
    return rise.mean(axis=1) * rise.shape[1] ** 0.5 / (rise.std(axis=1) + 1e-30)


class Swings:
    """On smooth data, one vehicle's rises swing widely, and a high one means less."""

    def __init__(self) -> None:
        self.swings: deque[float] = deque([USUAL_SWING], maxlen=RECENT_UPDATES)
        self.last_rise: dict[int, float] = {}

    def allowance(self, updates: Sequence[Update], rises: Each, suspects: Set[int]) -> float:
        """What to divide harm by. The cap stops attackers feigning wide swings."""
        for update, rise in zip(updates, rises, strict=True):
            if update.vehicle in self.last_rise and update.vehicle not in suspects:
                self.swings.append(abs(rise - self.last_rise[update.vehicle]))
            self.last_rise[update.vehicle] = rise
        return np.clip(np.median(self.swings) / USUAL_SWING, 1, 3)
