"""How updates reach the roadside unit when there is no ledger."""

from collections.abc import Sequence

import numpy as np

from kerbline.federated.updates import Update, Verdict, Weights, flaw


class Channel:
    """Updates arrive as they are sent. `DagChannel` adds a ledger to each of these steps."""

    def __init__(self) -> None:
        self.arrived: list[Update] = []

    def start_from(self, vehicle: int, model: Weights, near: np.ndarray, now_s: float) -> Weights:
        """The weights on which a vehicle begins to train. `near` marks those it can hear."""
        return model

    def send(self, update: Update, now_s: float, malicious: bool) -> None:
        update.fault = flaw(update.change, update.base)
        self.arrived.append(update)

    def collect(self, now_s: float, everything: bool) -> list[Update]:
        """What is ready for aggregation, or already refused. Each update is given once."""
        arrived, self.arrived = self.arrived, []
        return arrived

    def publish(
        self, updates: Sequence[Update], verdicts: Sequence[Verdict], model: Weights, now_s: float
    ) -> None:
        """The outcome of one aggregation."""
