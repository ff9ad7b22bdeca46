"""What vehicles' updates show over time. Nothing here needs labelled data."""

from collections import Counter, deque
from collections.abc import Sequence
from statistics import fmean

import numpy as np
from jaxtyping import Float

from kerbline.federated.defence.judge import Each
from kerbline.federated.updates import Update, Weights, directions_of

Cosines = Float[np.ndarray, "updates vehicles"]

HABIT_MEMORY, MODEL_MEMORY = 0.9, 0.8
RECENT_UPDATES = 100
HALF_A_TWIN, TWIN_MARGIN = 0.75, 0.15  # cosines


class Habits:
    """A vehicle's habit is the running mean of its updates' directions."""

    def __init__(self) -> None:
        self.habits: dict[int, Weights] = {}
        self.heard = Counter[int]()
        self.pulls: deque[float] = deque(maxlen=RECENT_UPDATES)

    def of(self, updates: Sequence[Update]) -> Float[np.ndarray, "updates weights"]:
        return np.stack([self.habits.get(u.vehicle, 0 * u.change) for u in updates])

    def observe(self, model: Weights, updates: Sequence[Update], directions: np.ndarray) -> Each:
        """Adds the updates to their senders' habits, and gives each one's response."""
        if not self.heard:
            self.settled = model
        response = self._response(updates, directions)
        self.settled = MODEL_MEMORY * self.settled + (1 - MODEL_MEMORY) * model
        for update, direction in zip(updates, directions, strict=True):
            habit = self.habits.get(update.vehicle, 0.0)
            self.heard[update.vehicle] += 1
            self.habits[update.vehicle] = HABIT_MEMORY * habit + (1 - HABIT_MEMORY) * direction
        return response

    def cosines(self, updates: Sequence[Update], common: Weights) -> Cosines:
        """Between each sender's habit and every other, leaving out the `common` direction."""
        habits = np.stack(list(self.habits.values()))
        habits = directions_of(habits - np.outer(habits @ common, common))
        senders = [list(self.habits).index(update.vehicle) for update in updates]
        cosines = habits[senders] @ habits.T
        cosines[np.arange(len(senders)), senders] = 0
        return cosines

    def _response(self, updates: Sequence[Update], directions: np.ndarray) -> Each:
        """Whatever a vehicle's data, descent pulls harder against a model that has strayed.

        This still tells the sign of an update at convergence, where the effect on the loss no
        longer does.
        """
        strayed = directions_of(np.stack([update.base for update in updates]) - self.settled)
        # Steady progress also looks like straying, so only a departure from a known habit counts.
        heard = np.array([self.heard[update.vehicle] for update in updates])
        usual = self.of(updates) / (1 - HABIT_MEMORY ** np.maximum(heard, 1))[:, None]
        pull = -(directions_of(directions - usual) * strayed).sum(axis=1) * (heard > 0)
        self.pulls.extend(np.abs(pull[heard > 0]))
        return pull / (fmean(self.pulls or [1]) + 1e-30)


def likeness_and_twins(cosines: Cosines) -> tuple[Each, Each]:
    twins = (0.5 + (cosines - HALF_A_TWIN) / (2 * TWIN_MARGIN)).clip(0, 1)
    return cosines.max(axis=1), 1 + twins.sum(axis=1)
