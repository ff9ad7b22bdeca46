"""What the RSU measures of each update, against its own update and on its own windows."""

import math
from collections import deque
from collections.abc import Sequence, Set

import numpy as np

from kerbline.federated.defence.habits import RECENT_UPDATES, Habits, likeness_and_twins
from kerbline.federated.defence.harm import Swings, in_standard_errors
from kerbline.federated.defence.judge import Each, Evidence
from kerbline.federated.defence.verifier import Verifier
from kerbline.federated.updates import Update, Weights, changes_of, directions_of

OWN_UPDATE_EVERY = 10  # aggregations
HABIT_IN_A_TRIAL = 2.0  # about as long as the update itself
USUAL_RISE = 1.5  # in standard errors
MOST_SUSPECTS, RETREAT = 0.55, 0.1


class Examiner:
    def __init__(self, verifier: Verifier) -> None:
        self.verifier, self.examined, self.habits = verifier, 0, Habits()
        self.own_sizes: deque[np.ndarray] = deque(maxlen=3)

    def examine(
        self, model: Weights, updates: Sequence[Update], progress: float, suspects: Set[int]
    ) -> Evidence:
        """The `suspects` have no say in what counts as usual, unless they are most vehicles."""
        if self.examined % OWN_UPDATE_EVERY == 0:
            self.own = self.verifier.own_change(model, progress)
            self.own_sizes.append(self._by_layer(self.own))
        own_layers = np.mean(self.own_sizes, axis=0, dtype=float) + 1e-30
        own_length = float(np.linalg.norm(own_layers))
        if not self.examined:
            self.trials = Trials(self.verifier, own_length)
        self.examined += 1
        changes = changes_of(updates)
        directions = directions_of(changes)
        tried = directions_of(directions + HABIT_IN_A_TRIAL * self.habits.of(updates))
        return Evidence(
            np.linalg.norm(changes, axis=1) / own_length,
            (self._by_layer(directions) * own_length / own_layers).max(axis=1),
            self.trials.harm(updates, tried, suspects),
            self.habits.observe(model, updates, directions),
            # Honest vehicles are alike as far as they all go the RSU's way.
            *likeness_and_twins(self.habits.cosines(updates, directions_of(self.own))),
        )

    def _by_layer(self, changes: np.ndarray) -> np.ndarray:
        return np.sqrt(np.add.reduceat(changes**2, self.verifier.learner.layer_starts, axis=-1))


class Trials:
    """Tries directions on the RSU's windows.

    Updates shrink during a run, and poison would fade from sight with them. So a trial goes as
    far as honest directions must go before they begin to hurt.
    """

    def __init__(self, verifier: Verifier, first_length: float) -> None:
        self.verifier, self.reach, self.longest = verifier, first_length, 1.5 * first_length
        self.rises: deque[float] = deque(maxlen=RECENT_UPDATES)
        self.swings = Swings()

    def harm(self, updates: Sequence[Update], directions: np.ndarray, suspects: Set[int]) -> Each:
        rises = self._rises(updates, directions)
        self.rises.extend(rises[[update.vehicle not in suspects for update in updates]])
        latest = self.swings.last_rise.values()
        # If most are suspects, the trial is likely at fault, and too few are left to correct it.
        too_many = len(suspects) > MOST_SUSPECTS * len(latest)
        if too_many:
            self.rises = deque(latest, RECENT_UPDATES)
        # The lower quartile is still an honest update's when half are not, and none is known.
        usual = float(np.quantile(self.rises, 0.25))
        growth = -RETREAT if too_many else 0.03 * (USUAL_RISE - usual)
        self.reach = min(self.reach * math.exp(growth), self.longest)
        return (rises - usual) / self.swings.allowance(updates, rises, suspects)

    def _rises(self, updates: Sequence[Update], directions: np.ndarray) -> Each:
        bases = {id(update.base): update.base for update in updates}
        tried = [u.base + self.reach * way for u, way in zip(updates, directions, strict=True)]
        losses = self.verifier.losses([*bases.values(), *tried])
        rise = losses[len(bases) :] - losses[[list(bases).index(id(u.base)) for u in updates]]
        return np.nan_to_num(in_standard_errors(rise))
