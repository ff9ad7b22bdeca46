"""Structural reputation: as the paper prints it, and hardened."""

from collections.abc import Sequence

import numpy as np

from kerbline.federated.config import Defence
from kerbline.federated.defence import structure
from kerbline.federated.defence.evidence import Examiner
from kerbline.federated.defence.judge import Judge
from kerbline.federated.defence.verifier import Verifier
from kerbline.federated.updates import (
    Decision,
    Update,
    Verdict,
    Weights,
    changes_of,
    shares_of,
)

PRINTED_THRESHOLD = 1.5  # times the median distance; the paper gives no value
OFFENCES = {
    "norms": "moved the model, or one layer of it, much further than the RSU's own update",
    "likeness": "nearly repeated another vehicle's updates",
    "harm": "raised the loss on the RSU's windows far more than is usual",
    "response": "pushed the model further astray, where training pulls it back",
}


def as_printed(
    verifier: Verifier, model: Weights, updates: Sequence[Update], progress: float
) -> Decision:
    """Algorithms 1 and 2, on reported structures. The trusted one is the global model's."""
    squared = structure.squared_mmd([verifier.structure(model), *(u.structure for u in updates)])
    distances, reputations = np.sqrt(squared[0, 1:]), structure.reputations(squared[1:, 1:])
    limit = PRINTED_THRESHOLD * np.median(distances)
    shares = shares_of(reputations * (distances <= limit))
    verdicts = [
        Verdict(
            float(share),
            float(reputation),
            f"its structure is {'near' if share else 'far from'} the trusted one",
            {"mmd": float(distance), "mmd_limit": float(limit)},
        )
        for share, reputation, distance in zip(shares, reputations, distances, strict=True)
    ]
    return Decision(model + shares @ changes_of(updates), verdicts)


class Reputation:
    """The hardened rule, on what the RSU measures with its own windows."""

    def __init__(self, defence: Defence, verifier: Verifier) -> None:
        self.defence, self.verifier = defence, verifier
        self.examiner, self.judge = Examiner(verifier), Judge(defence, OFFENCES)

    def __call__(self, model: Weights, updates: Sequence[Update], progress: float) -> Decision:
        evidence = self.examiner.examine(model, updates, progress, self.judge.suspects)
        factors, verdicts = self.judge.weigh(updates, evidence, self._similarity(updates))
        return Decision(model + factors @ changes_of(updates), verdicts)

    def _similarity(self, updates: Sequence[Update]) -> np.ndarray:
        """Eq. 13 on structures that the RSU computes itself. It lowers the weight of outliers."""
        if self.defence.without == "structure":
            return np.ones(len(updates))
        structures = [self.verifier.structure(update.base + update.change) for update in updates]
        reputations = structure.reputations(structure.squared_mmd(structures)) + 1e-6
        return np.minimum(reputations / np.median(reputations), 1.0)
