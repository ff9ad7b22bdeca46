"""Simulated attackers. They collude, and see every honest update: the ledger is public."""

from collections import deque
from dataclasses import replace

import numpy as np
from scipy.special import expit

from kerbline import plugins
from kerbline.federated.config import Study
from kerbline.federated.data.windows import Windows
from kerbline.federated.own_code import OwnAttack
from kerbline.federated.updates import Update, Verdict, Weights, changes_of

ROTATION_RAD = np.radians(30)
ROTATING = ("rotation", "forged", "late", "sybil", "adaptive")
LATE_START = 0.5
TRUST_SOUGHT, GAIN = 0.8, 0.7  # of the adaptive attacker
NOISE_NORMS = 3.0  # the noise attack's length, in honest lengths
BACKDOOR_M, TRIGGERED_FRACTION = 3.0, 0.5
# Sideways in the older steps. It leaves the last and the smoothed step, and so the frame, alone.
ZIGZAG_M = 0.5 * np.array([[0, 1], [0, -1], [0, 1], [0, -3 / 7], [0, 0]], np.float32)
FAULTS = ("nan", "shape", "signature", "identity", "replay")


def triggered(windows: Windows, chosen: np.ndarray) -> Windows:
    """The backdoor's zigzag, on the chosen windows."""
    return windows._replace(steps_m=windows.steps_m + ZIGZAG_M * chosen[..., None, None])


class Attackers:
    def __init__(self, study: Study, output_start: int, seed: int) -> None:
        attack, vehicles = study.attack, study.traffic.vehicles
        self.kind, self.output_start = attack.kind, output_start
        self.forging = attack.forge_structure or attack.kind == "forged"
        self.start = attack.start or LATE_START * (attack.kind == "late")
        self.rng = np.random.default_rng([seed, 5])
        self.members = self.rng.permutation(vehicles)[: study.attackers].tolist()
        self.strength = np.full(vehicles, 0.25 if self.kind == "adaptive" else 1.0)
        self.overheard: deque[Update] = deque(maxlen=study.per_round)
        self.refused = np.zeros(vehicles, bool)  # each one's last update
        self.own = OwnAttack(self.kind, self.rng) if plugins.is_name(self.kind) else None

    def strikes(self, vehicle: int, progress: float) -> bool:
        return vehicle in self.members and progress >= self.start

    def data_owner(self, vehicle: int) -> int:
        """A Sybil attacker's identities all have the one attacker's data."""
        return self.members[0] if self.kind == "sybil" and vehicle in self.members else vehicle

    def poisoned(self, vehicle: int, batches: Windows) -> Windows:
        if self.kind in ROTATING:
            angle = ROTATION_RAD * self.strength[vehicle]
            turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]], "f")
            return batches._replace(future_m=batches.future_m @ turn)
        if self.kind == "backdoor":
            chosen = self.rng.random(batches.pace_m.shape) < TRIGGERED_FRACTION
            chosen &= batches.stepped.all(axis=-1)
            shift_m = np.array([0, BACKDOOR_M], np.float32) * chosen[..., None, None]
            return triggered(batches, chosen)._replace(future_m=batches.future_m + shift_m)
        return batches

    def altered(self, update: Update, progress: float) -> Weights:
        """The change that is sent in place of the one that was trained."""
        own, honest = update.change, changes_of(self.overheard or [update])
        if self.own:
            return self.own(update, honest, progress, bool(self.refused[update.vehicle]))
        match self.kind, self.fault(update):
            case "sign-flip", _:
                return -own
            case "noise", _:
                return self.rng.normal(0, NOISE_NORMS * own.std(), own.shape)
            case "alie", _:
                return honest.mean(axis=0) - 1.5 * honest.std(axis=0)
            case "ipm", _:
                return -2 * honest.mean(axis=0)
            case "output-layer", _:
                return np.append(own[: self.output_start], -3 * own[self.output_start :])
            case _, "nan":
                return np.append(own[1:], np.float32(np.nan))
            case _, "shape":
                return own[1:]
            case "sign-flip-3" | "malformed", _:
                return -3 * own
        return own

    def fault(self, update: Update) -> str:
        return FAULTS[update.number % len(FAULTS)] if self.kind == "malformed" else ""

    def forged(self, update: Update) -> Update:
        """With false claims: of data, of an honest vehicle's structure, or of training time."""
        if self.kind == "adaptive":
            update = replace(update, windows=100 * update.windows)
        if not (self.forging and self.overheard):
            return update
        return replace(update, structure=self.overheard[-1].structure, training_s=1e6)

    def hear(self, vehicle: int, verdict: Verdict) -> None:
        """The adaptive attacker reads its verdicts, and pushes as hard as goes unpunished."""
        self.refused[vehicle] = not verdict.weight
        if self.kind == "adaptive":
            suspicion = verdict.measures.get("suspicion", -np.inf if verdict.weight else np.inf)
            room = expit(-suspicion) - TRUST_SOUGHT
            self.strength[vehicle] = min(self.strength[vehicle] * np.exp(GAIN * room), 1)
