"""Structural reputation: as the paper prints it, and hardened."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from scipy.special import expit

from kerbline.federated.baselines import by_freshness
from kerbline.federated.config import Defence
from kerbline.federated.defence import structure
from kerbline.federated.defence.evidence import Evidence, Examiner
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
CLEAN_RECORD, FIRST_RECORD, WORST_RECORD = -3.0, -1.0, 9.0
HARMLESS, HARM_SCALE = 1.5, 2.0  # beyond the first, weight falls by e for each of the second
LARGEST_CLAIM = 10.0  # of windows, in lower quartiles of all claims
COUNTS = {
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
    """A vehicle has a record on each of four counts. Each update adds to them or takes from them,
    and is refused if one is then above zero."""

    def __init__(self, defence: Defence, verifier: Verifier) -> None:
        self.defence, self.verifier, self.examiner = defence, verifier, Examiner(verifier)
        self.counts = [count for count in COUNTS if count != defence.without]
        self.records: dict[int, np.ndarray] = {}
        self.claims: dict[int, int] = {}

    def __call__(self, model: Weights, updates: Sequence[Update], progress: float) -> Decision:
        suspects = {vehicle for vehicle, record in self.records.items() if record.max() > 0}
        evidence = self.examiner.examine(model, updates, progress, suspects)
        without = self.defence.without
        charges = self._charges(evidence)
        records = np.stack(list(map(self._remember, updates, charges)))
        suspicion, similarity = records.max(axis=1), self._similarity(updates)
        accepted, trust = suspicion <= 0, expit(-suspicion)
        if without != "harm":
            trust *= np.exp(-np.maximum(evidence.harm - HARMLESS, 0) / HARM_SCALE)
        votes = accepted * trust * similarity * self._sizes(updates)
        votes /= 1.0 if without == "likeness" else evidence.twins
        # The mean of fewer updates is noisier, so the step is shorter.
        rate = self.defence.rate * accepted.mean() ** 0.5
        shares = rate * shares_of(votes) * by_freshness(updates)
        clipping = (
            1.0 if without == "norms" else 1 / np.maximum(evidence.length / self.defence.longest, 1)
        )
        measures = evidence._asdict() | {"structure": similarity, "suspicion": suspicion}
        verdicts = [
            Verdict(
                float(shares[index]),
                float(trust[index]),
                self._reason(charges[index], records[index]),
                {name: float(each[index]) for name, each in measures.items()},
            )
            for index in range(len(updates))
        ]
        return Decision(model + (shares * clipping) @ changes_of(updates), verdicts)

    def _charges(self, evidence: Evidence) -> Float[np.ndarray, "updates counts"]:
        """Each is zero at its limit, and negative for an update that looks honest."""
        defence = self.defence
        excess = np.maximum(evidence.length - defence.longest, evidence.skew - defence.most_skew)
        charges = {
            "norms": (5 * excess).clip(-2, 6),
            "likeness": (20 * (evidence.likeness - defence.most_likeness)).clip(-1, 4),
            "harm": (0.5 * (evidence.harm - defence.most_harm)).clip(-2, 3),
            "response": -evidence.response.clip(-2, 2),
        }
        return np.column_stack([charges[count] for count in self.counts])

    def _remember(self, update: Update, charges: np.ndarray) -> np.ndarray:
        """A clean record buys little, so that an attacker gains little by waiting."""
        record = self.records.get(update.vehicle, FIRST_RECORD) + charges
        self.records[update.vehicle] = record.clip(CLEAN_RECORD, WORST_RECORD)
        return self.records[update.vehicle]

    def _reason(self, charges: np.ndarray, record: np.ndarray) -> str:
        if record.max() > 0:
            worst = record.argmax()
            culprit = "it" if charges[worst] > 0 else "its sender's earlier updates"
            return f"{culprit} {COUNTS[self.counts[worst]]}"
        if charges.max() > 0:
            return f"its sender's record is good, though it {COUNTS[self.counts[charges.argmax()]]}"
        return "it passed every check"

    def _similarity(self, updates: Sequence[Update]) -> np.ndarray:
        """Eq. 13 on structures that the RSU computes itself. It lowers the weight of outliers."""
        if self.defence.without == "structure":
            return np.ones(len(updates))
        structures = [self.verifier.structure(update.base + update.change) for update in updates]
        reputations = structure.reputations(structure.squared_mmd(structures)) + 1e-6
        return np.minimum(reputations / np.median(reputations), 1.0)

    def _sizes(self, updates: Sequence[Update]) -> np.ndarray:
        self.claims |= {update.vehicle: update.windows for update in updates}
        largest = LARGEST_CLAIM * np.quantile(list(self.claims.values()), 0.25)
        return np.minimum([update.windows for update in updates], largest)
