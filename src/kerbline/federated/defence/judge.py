"""The heart of the reputation defence: from evidence to records, and from records to weights."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.special import expit

from kerbline.federated.baselines import by_freshness
from kerbline.federated.config import Defence
from kerbline.federated.updates import Update, Verdict, shares_of

Each = Float[np.ndarray, "updates"]

CLEAN_RECORD, FIRST_RECORD, WORST_RECORD = -3.0, -1.0, 9.0
HARMLESS, HARM_SCALE = 1.5, 2.0  # beyond the first, weight falls by e for each of the second
LARGEST_CLAIM = 10.0  # of windows, in lower quartiles of all claims


class Evidence(NamedTuple):
    """None of it is self-reported."""

    length: Each  # over that of a trusted update
    skew: Each  # the most that any layer's share of that length exceeds its share in the trusted
    harm: Each  # the rise in the verifier's loss, in standard errors, beyond what is usual
    response: Each  # about 1 if it corrects the model's latest straying, and -1 if it adds to it
    likeness: Each  # the cosine between its sender's habit and the nearest other's
    twins: Each  # how many vehicles share that habit, its sender included


class Judge:
    """A vehicle has a record on each of four counts. Each update adds to them or takes from them,
    and is refused if one is then above zero. `offences` puts each count into words."""

    def __init__(self, defence: Defence, offences: Mapping[str, str]) -> None:
        self.defence, self.offences = defence, offences
        self.counts = [count for count in offences if count != defence.without]
        self.records: dict[int, np.ndarray] = {}
        self.claims: dict[int, int] = {}

    @property
    def suspects(self) -> set[int]:
        return {vehicle for vehicle, record in self.records.items() if record.max() > 0}

    def weigh(
        self, updates: Sequence[Update], evidence: Evidence, similarity: Each
    ) -> tuple[Each, list[Verdict]]:
        """What each change is multiplied by on its way into the model, and why."""
        without = self.defence.without
        charges = self._charges(evidence)
        records = np.stack(list(map(self._remember, updates, charges)))
        suspicion = records.max(axis=1)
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
        return shares * clipping, [
            Verdict(
                float(shares[index]),
                float(trust[index]),
                self._reason(charges[index], records[index]),
                {name: float(each[index]) for name, each in measures.items()},
            )
            for index in range(len(updates))
        ]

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
            return f"{culprit} {self.offences[self.counts[worst]]}"
        if charges.max() > 0:
            offence = self.offences[self.counts[charges.argmax()]]
            return f"its sender's record is good, though it {offence}"
        return "it passed every check"

    def _sizes(self, updates: Sequence[Update]) -> np.ndarray:
        self.claims |= {update.vehicle: update.windows for update in updates}
        largest = LARGEST_CLAIM * np.quantile(list(self.claims.values()), 0.25)
        return np.minimum([update.windows for update in updates], largest)
