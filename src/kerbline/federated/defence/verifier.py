"""What the roadside unit can find out for itself, with its own labelled windows."""

from collections.abc import Sequence

import jax
import numpy as np
from jaxtyping import Float

from kerbline.federated.config import Privacy
from kerbline.federated.data.windows import Windows
from kerbline.federated.defence.structure import PROBES, Structure
from kerbline.federated.local import Learner, Lesson
from kerbline.federated.updates import Weights
from kerbline.privacy.gaussian import noised


class Verifier:
    def __init__(self, learner: Learner, windows: Windows, privacy: Privacy, seed: int) -> None:
        self.learner, self.windows, self.privacy = learner, windows, privacy
        self.rng, self.optimiser = np.random.default_rng([seed, 4]), learner.new_optimiser
        self.labelled, self.probes = jax.device_put((windows, windows.take(np.arange(PROBES))))

    def losses(self, models: Sequence[Weights]) -> Float[np.ndarray, "models windows"]:
        return self.learner.losses(models, self.labelled)

    def structure(self, model: Weights) -> Structure:
        """Anyone can compute this: the probes' histories are public, though not their futures."""
        return np.asarray(self.learner.structure(model, self.probes))

    def own_change(self, model: Weights, progress: float) -> Weights:
        """What an honest vehicle with the RSU's windows would send."""
        drawn = self.learner.draw(np.arange(len(self.windows.pace_m)), self.rng)
        lesson = Lesson(
            model, self.optimiser, self.windows.take(drawn), self.learner.rate(progress)
        )
        ((change, self.optimiser),) = self.learner.train([lesson])
        return noised(change, self.privacy.update_clip, self.privacy.update_noise, self.rng)
