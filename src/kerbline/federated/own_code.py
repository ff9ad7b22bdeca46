"""A user's own aggregator and attack. They get copies, and what they return is checked."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from kerbline import plugins
from kerbline.errors import InputError
from kerbline.federated.updates import Decision, Update, Verdict, Weights, changes_of, shares_of

UNSAID = "the aggregator did not say whom it refused"


class OwnFunction:
    """It has a random generator and a memory of its own, both new in each cell."""

    def __init__(self, name: str, first: str, rng: np.random.Generator) -> None:
        """`first` says what its one positional argument is."""
        self.name, self.first, self.function = name, first, plugins.resolve(name)
        self.lasting = {"rng": rng, "memory": {}}

    def __call__(self, first: np.ndarray, **offered: Any) -> Any:
        function = plugins.given(self.function, **offered, **self.lasting)
        try:
            inspect.signature(function).bind(first)
        except TypeError:
            raise InputError(
                f"{self.name} must take {self.first} first, and then only parameters named "
                f"{', '.join(offered | self.lasting)}, or ones with defaults."
            ) from None
        return function(first)

    def as_change(self, returned: Any, model: Weights) -> Weights:
        wanted = f"a change to the model, as an array of {model.size:,} numbers"
        return self.checked(returned, model.shape, "fiu", wanted).astype(np.float32)

    def checked(self, returned: Any, shape: tuple[int, ...], kinds: str, wanted: str) -> np.ndarray:
        """`kinds` are NumPy's letters for the types that will do."""
        try:
            array = np.array(returned)
        except ValueError:  # ragged
            array = np.array(None)
        if array.shape == shape and array.dtype.kind in kinds:
            return array
        found = f"{array.dtype} of shape {array.shape}" if array.ndim else type(returned).__name__
        raise InputError(f"{self.name} must return {wanted}, but it returned {found}.")


class OwnRule:
    """An aggregator. It is told nothing that a real RSU could not know."""

    def __init__(self, name: str, losses: Callable[[list[Weights]], np.ndarray], seed: int) -> None:
        self.own = OwnFunction(name, "the vehicles' changes", np.random.default_rng([seed, 7]))
        self.losses = losses

    def __call__(self, model: Weights, updates: Sequence[Update], progress: float) -> Decision:
        returned = self.own(
            changes_of(updates),
            model=model.copy(),
            vehicles=np.array([update.vehicle for update in updates]),
            sizes=np.array([update.windows for update in updates]),
            staleness=np.array([update.staleness for update in updates]),
            progress=progress,
            loss=lambda weights: self._loss(weights, model),
        )
        if isinstance(returned, tuple) and len(returned) == 2:
            change, verdicts = returned[0], self._verdicts(returned[1], len(updates))
        else:
            change, verdicts = returned, [Verdict(1 / len(updates), 1.0, UNSAID)] * len(updates)
        return Decision(model + self.own.as_change(change, model), verdicts)

    def _loss(self, weights: Any, model: Weights) -> float:
        if np.shape(weights) != model.shape:
            raise InputError(
                f"{self.own.name} must give loss one model of shape {model.shape}, such as "
                f"model + changes[0], and not an array of shape {np.shape(weights)}."
            )
        return float(self.losses([np.array(weights, np.float32)]).mean())

    def _verdicts(self, refused: Any, count: int) -> list[Verdict]:
        wanted = f"whom it refused as {count} Booleans, one for each change"
        kept = ~self.own.checked(refused, (count,), "b", wanted)
        return [
            Verdict(share, float(share > 0), f"{self.own.name} {'kept' if share else 'refused'} it")
            for share in shares_of(kept).tolist()
        ]


class OwnAttack:
    """All attackers share one memory, since they collude."""

    def __init__(self, name: str, rng: np.random.Generator) -> None:
        self.own = OwnFunction(name, "the attacker's own change", rng)

    def __call__(
        self, update: Update, honest: np.ndarray, progress: float, refused: bool
    ) -> Weights:
        returned = self.own(
            update.change.copy(),
            honest=honest,
            model=update.base.copy(),
            vehicle=update.vehicle,
            progress=progress,
            refused=refused,
        )
        return self.own.as_change(returned, update.base)
