"""What the roadside unit can find out for itself, with its own labelled windows."""

from collections.abc import Sequence

import jax
import numpy as np
from jaxtyping import Float

from kerbline.federated.local import Learner
from kerbline.federated.structure import PROBES, Structure
from kerbline.federated.updates import Weights
from kerbline.federated.windows import Windows


class Verifier:
    def __init__(self, learner: Learner, windows: Windows, seed: int) -> None:
        self.learner, self.windows = learner, windows
        self.rng = np.random.default_rng([seed, 4])
        self.labelled, self.probes = jax.device_put((windows, windows.take(slice(PROBES))))

    def losses(self, models: Sequence[Weights]) -> Float[np.ndarray, "models windows"]:
        return self.learner.losses(models, self.labelled)

    def structure(self, model: Weights) -> Structure:
        """Anyone can compute this: the probes' histories are public, though not their futures."""
        return np.asarray(self.learner.structure(model, self.probes))

    def own_change(self, model: Weights, progress: float) -> Weights:
        """What an honest vehicle with the RSU's windows would send."""
        drawn = self.learner.draw(np.arange(len(self.windows.pace_m)), self.rng)
        rate = self.learner.rate(progress)
        return self.learner.train([model], [self.windows.take(drawn)], [rate])[0]
