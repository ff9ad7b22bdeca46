"""What the RSU measures of each update, beside its structure. None of it is self-reported."""

import math
from collections import Counter, deque
from collections.abc import Sequence, Set
from statistics import fmean
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from kerbline.federated.defence.verifier import Verifier
from kerbline.federated.updates import Update, Weights, changes_of, directions_of

Each = Float[np.ndarray, "updates"]

OWN_UPDATE_EVERY = 10  # aggregations
HABIT_MEMORY, MODEL_MEMORY = 0.9, 0.8
HABIT_IN_A_TRIAL = 2.0  # about as long as the update itself
RECENT_UPDATES = 100
USUAL_RISE, USUAL_SWING = 1.5, 1.3  # in standard errors
HALF_A_TWIN, TWIN_MARGIN = 0.75, 0.15  # cosines


class Evidence(NamedTuple):
    length: Each  # over that of the RSU's own update
    skew: Each  # the most that any layer's share of that length exceeds its share in the RSU's
    harm: Each  # the rise in the RSU's loss, in standard errors, beyond what is usual
    response: Each  # about 1 if it corrects the model's latest straying, and -1 if it adds to it
    likeness: Each  # the cosine between its sender's habit and the nearest other's
    twins: Each  # how many vehicles share that habit, its sender included


class Examiner:
    """A vehicle's habit is the running mean of its updates' directions."""

    def __init__(self, verifier: Verifier) -> None:
        self.verifier, self.examined = verifier, 0
        self.habits: dict[int, Weights] = {}
        self.heard = Counter[int]()
        self.own_sizes: deque[np.ndarray] = deque(maxlen=3)
        self.pulls: deque[float] = deque(maxlen=RECENT_UPDATES)

    def examine(
        self, model: Weights, updates: Sequence[Update], progress: float, suspects: Set[int]
    ) -> Evidence:
        """The `suspects` have no say in what counts as usual."""
        if self.examined % OWN_UPDATE_EVERY == 0:
            self.own = self.verifier.own_change(model, progress)
            self.own_sizes.append(self._by_layer(self.own))
        own_layers = np.mean(self.own_sizes, axis=0, dtype=float) + 1e-30
        own_length = float(np.linalg.norm(own_layers))
        if not self.examined:
            self.settled, self.trials = model, Trials(self.verifier, own_length)
        self.examined += 1
        changes = changes_of(updates)
        directions = directions_of(changes)
        habits = np.stack([self.habits.get(u.vehicle, 0 * u.change) for u in updates])
        return Evidence(
            np.linalg.norm(changes, axis=1) / own_length,
            (self._by_layer(directions) * own_length / own_layers).max(axis=1),
            self.trials.harm(
                updates, directions_of(directions + HABIT_IN_A_TRIAL * habits), suspects
            ),
            self._response(model, updates, directions, habits),
            *self._likeness(updates, directions),
        )

    def _by_layer(self, changes: np.ndarray) -> np.ndarray:
        return np.sqrt(np.add.reduceat(changes**2, self.verifier.learner.layer_starts, axis=-1))

    def _response(
        self, model: Weights, updates: Sequence[Update], directions: np.ndarray, habits: np.ndarray
    ) -> Each:
        """Whatever a vehicle's data, descent pulls harder against a model that has strayed.

        This needs no labels, and it still tells the sign of an update at convergence, where the
        effect on the loss no longer does.
        """
        strayed = directions_of(np.stack([update.base for update in updates]) - self.settled)
        self.settled = MODEL_MEMORY * self.settled + (1 - MODEL_MEMORY) * model
        # Steady progress also looks like straying, so only a departure from a known habit counts.
        heard = np.array([self.heard[update.vehicle] for update in updates])
        usual = habits / (1 - HABIT_MEMORY ** np.maximum(heard, 1))[:, None]
        pull = -(directions_of(directions - usual) * strayed).sum(axis=1) * (heard > 0)
        self.pulls.extend(np.abs(pull[heard > 0]))
        return pull / (fmean(self.pulls or [1]) + 1e-30)

    def _likeness(self, updates: Sequence[Update], directions: np.ndarray) -> tuple[Each, Each]:
        for update, direction in zip(updates, directions, strict=True):
            habit = self.habits.get(update.vehicle, 0.0)
            self.heard[update.vehicle] += 1
            self.habits[update.vehicle] = HABIT_MEMORY * habit + (1 - HABIT_MEMORY) * direction
        # Honest vehicles are alike as far as they all go the RSU's way, so that part is removed.
        habits, common = np.stack(list(self.habits.values())), directions_of(self.own)
        habits = directions_of(habits - np.outer(habits @ common, common))
        senders = [list(self.habits).index(update.vehicle) for update in updates]
        cosines = habits[senders] @ habits.T
        cosines[np.arange(len(senders)), senders] = 0
        twins = (0.5 + (cosines - HALF_A_TWIN) / (2 * TWIN_MARGIN)).clip(0, 1)
        return cosines.max(axis=1), 1 + twins.sum(axis=1)


class Trials:
    """Tries directions on the RSU's windows.

    Updates shrink during a run, and poison would fade from sight with them. So a trial goes as
    far as honest directions must go before they begin to hurt.
    """

    def __init__(self, verifier: Verifier, first_length: float) -> None:
        self.verifier, self.reach, self.longest = verifier, first_length, 1.5 * first_length
        self.rises: deque[float] = deque(maxlen=RECENT_UPDATES)
        self.swings: deque[float] = deque([USUAL_SWING], maxlen=RECENT_UPDATES)
        self.last_rise: dict[int, float] = {}

    def harm(self, updates: Sequence[Update], directions: np.ndarray, suspects: Set[int]) -> Each:
        rises = self._rises(updates, directions)
        for update, rise in zip(updates, rises, strict=True):
            if update.vehicle not in suspects:
                self.rises.append(rise)
                if update.vehicle in self.last_rise:
                    self.swings.append(abs(rise - self.last_rise[update.vehicle]))
            self.last_rise[update.vehicle] = rise
        # The lower quartile is still an honest update's when half are not, and none is known.
        usual = float(np.quantile(self.rises, 0.25))
        self.reach = min(self.reach * math.exp(0.03 * (USUAL_RISE - usual)), self.longest)
        # On smooth data, one vehicle's rises swing widely. The cap stops attackers feigning it.
        return (rises - usual) / np.clip(np.median(self.swings) / USUAL_SWING, 1, 3)

    def _rises(self, updates: Sequence[Update], directions: np.ndarray) -> Each:
        bases = {id(update.base): update.base for update in updates}
        tried = [u.base + self.reach * way for u, way in zip(updates, directions, strict=True)]
        losses = self.verifier.losses([*bases.values(), *tried])
        rise = losses[len(bases) :] - losses[[list(bases).index(id(u.base)) for u in updates]]
        return np.nan_to_num(rise.mean(axis=1) * rise.shape[1] ** 0.5 / (rise.std(axis=1) + 1e-30))
