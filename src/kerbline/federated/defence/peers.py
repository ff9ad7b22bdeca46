"""The defence for any model, in rounds, given only the verifier's loss.

The counts and the judge are the RSU's. But nothing is known of how the model is trained, so an
update is measured against the round's median, where the RSU has an update of its own.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import median_low

import numpy as np

from kerbline.errors import InputError
from kerbline.federated.config import Defence
from kerbline.federated.defence.habits import Cosines, Habits, likeness_and_twins
from kerbline.federated.defence.harm import Swings, in_standard_errors
from kerbline.federated.defence.judge import Each, Evidence, Judge
from kerbline.federated.updates import Decision, Update, Weights, directions_of

LIMITS = Defence(longest=2.5, most_likeness=0.85)
OFFENCES = {
    "norms": "moved the model much further than is usual",
    "likeness": "nearly repeated another client's updates",
    "harm": "raised the verifier's loss far more than is usual",
    "response": "did not pull the model back from where it strayed, as training does",
}
LARGEST_CLAIM = 2  # of samples, in medians of a round's claims
SHORTENED = 2.0  # in usual lengths, for the long update of a client with much data
SKETCH = 4096  # numbers kept for each client, however large the model
LEAST_RESPONSE = 0.3  # training gives about 1, noise 0 and a flipped sign -1
LOWEST_USUAL = -2.0  # rise, in standard errors: to help less than others do is no harm
FEWEST_SAMPLES = 16  # whose spread is worth measuring
MOST_RISE = 24.0  # in standard errors, when they are estimated
LEAST_LOSS = 0.02  # of the first, so that rises near a loss of zero are not magnified


class PeerReputation:
    """It judges updates that all began at the present model. `losses` gives one loss for each
    of the verifier's samples, or just their mean."""

    def __init__(self, losses: Callable[[Weights], np.ndarray], limits: Defence = LIMITS) -> None:
        self.losses, self.limits, self.judge = losses, limits, Judge(limits, OFFENCES)
        self.habits, self.swings = Habits(), Swings()
        self.signs = np.empty(0)
        self.first_loss = self.longest_usual = 0.0

    def __call__(self, model: Weights, updates: Sequence[Update]) -> Decision:
        """The new model is a weighted mean of the accepted ones, which are clipped."""
        suspects = self.judge.suspects
        peers = np.array([update.vehicle not in suspects for update in updates])
        peers |= not peers.any()  # they say what is usual
        claims, lengths = capped([u.windows for u in updates]), self._lengths(updates, peers)
        # More data means more steps. A liar gains nothing, since it could have sent less itself.
        shortening = np.minimum(lengths / SHORTENED, claims / np.median(claims)).clip(1)
        updates = [
            replace(u, windows=claim, change=u.change / float(by) if by > 1 else u.change)
            for u, claim, by in zip(updates, claims, shortening, strict=True)
        ]
        evidence = self._examine(model, updates, lengths / shortening, peers)
        factors, verdicts = self.judge.weigh(updates, evidence, np.ones(len(updates)))
        total = sum(verdict.weight for verdict in verdicts) or 1.0
        step = np.zeros_like(model)
        for index in np.flatnonzero(factors):
            step += float(factors[index] / total) * updates[index].change
        return Decision(model + step, [v._replace(weight=v.weight / total) for v in verdicts])

    def _examine(
        self, model: Weights, updates: Sequence[Update], lengths: Each, peers: np.ndarray
    ) -> Evidence:
        rises = self._rises(model, updates, 1 / np.maximum(lengths / self.limits.longest, 1))
        measured = np.isfinite(rises)
        rises = np.where(measured, rises, 0)
        usual = np.median(rises[peers])
        allowance = self.swings.allowance(updates, rises, self.judge.suspects)
        harm = np.where(measured, (rises - max(usual, LOWEST_USUAL)) / allowance, np.inf)

        base = self._sketch(model)
        sketches = [replace(u, change=self._sketch(u.change), base=base) for u in updates]
        directions = directions_of(np.stack([sketch.change for sketch in sketches]))
        response = _beyond_usual(self.habits.observe(base, sketches, directions), peers)
        # The response is noisy in a small model, and a clear fall in the loss settles the sign.
        response = np.where(rises < min(usual, 0) / 2, np.maximum(response, 1), response)
        # Habits see through added noise, but differ between colluders heard in different rounds.
        likeness, twins = np.maximum(
            _closeness(self.habits.cosines(sketches, np.zeros_like(base))),
            _closeness(directions @ directions.T * (1 - np.eye(len(updates)))),
        )
        skew = np.ones(len(updates))  # the layers are not known
        return Evidence(lengths, skew, harm, response, likeness, twins)

    def _lengths(self, updates: Sequence[Update], peers: np.ndarray) -> Each:
        lengths = np.array([np.linalg.norm(update.change) for update in updates], float)
        usual = float(np.median(lengths[peers]))
        # So that attackers who find themselves alone in a round cannot set what is usual.
        usual = min(usual, 2 * self.longest_usual or usual)
        self.longest_usual = max(self.longest_usual, usual)
        return lengths / (usual + 1e-30)

    @np.errstate(over="ignore", invalid="ignore")
    def _rises(self, model: Weights, updates: Sequence[Update], clipping: Each) -> Each:
        """In standard errors. No trial goes beyond its update, so variances stay positive."""
        before = self.losses(model)
        if not (before.size and np.isfinite(before).all()):
            raise InputError("The verifier's loss is empty, NaN or infinite for the global model.")

        def rises_at(reach: Each) -> np.ndarray:
            tried = (model + float(far) * u.change for u, far in zip(updates, reach, strict=True))
            return np.stack([self.losses(weights) - before for weights in tried])

        whole = rises_at(clipping)
        if len(before) >= FEWEST_SAMPLES:
            return in_standard_errors(whole)
        # For a squared error or a log-likelihood, the variance of the samples' rises is about the
        # loss times its curvature along the update.
        loss, rise = abs(before.mean()), whole.mean(axis=1)
        self.first_loss = self.first_loss or loss
        curvature = 4 * np.abs(rise - 2 * rises_at(clipping / 2).mean(axis=1))
        variance = curvature * (loss + LEAST_LOSS * self.first_loss)
        return MOST_RISE * rise / np.hypot(np.sqrt(variance) + 1e-30, rise)

    def _sketch(self, weights: Weights) -> np.ndarray:
        """A count sketch, which keeps lengths and cosines to a few parts in a hundred."""
        if len(self.signs) != len(weights):
            self.signs = np.random.default_rng(0).choice(np.array([-1, 1], np.int8), len(weights))
        signed, rest = weights * self.signs, len(weights) % SKETCH
        sketch = signed[rest:].reshape(-1, SKETCH).sum(axis=0).astype(float)
        sketch[:rest] += signed[:rest]
        return sketch[: len(weights)]


def capped(claims: Sequence[float]) -> Each:
    return np.minimum(np.array(claims, float), LARGEST_CLAIM * float(median_low(claims)))


def _beyond_usual(response: Each, peers: np.ndarray) -> Each:
    """Negative only for a response that is both weak and well below its peers'."""
    usual = np.median(response[peers])
    return response - min(LEAST_RESPONSE, usual - 2 * np.median(np.abs(response[peers] - usual)))


def _closeness(cosines: Cosines) -> tuple[Each, Each]:
    """Honest clients with like data are all alike, so distances count against the usual one."""
    distances = np.sqrt(np.maximum(1 - cosines, 0) + 1e-5)
    return likeness_and_twins(1 - distances / np.median(distances.min(axis=1)))
