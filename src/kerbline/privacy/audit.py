"""A statistical lower bound on a mechanism's epsilon, from a guessing game.

A coin parks each car at one of two positions, d metres apart. An observer sees its reports, and
guesses which or passes. If the claim holds, the odds that a guess is right are at most
exp(epsilon * d / 100 m), whatever the observer's rule.
"""

import math
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np
from scipy.special import betaincinv, logit

from kerbline.errors import InputError, suggest
from kerbline.privacy.scale import UNIT_M
from kerbline.privacy.subjects import MECHANISMS, SIDE_M, Mechanism, Tracks

ASKS = 5
JITTER_M = 3.0
THRESHOLDS = 41
CHOOSING_CONFIDENCE = 0.99999  # strict, or rules that were merely lucky on few cars would win


@dataclass(frozen=True)
class Audit:
    mechanism: str
    passed: bool
    epsilon_claimed: float
    epsilon_lower_bound: float
    confidence: float
    cars: int
    reports_per_car: int
    right_guesses: int
    wrong_guesses: int
    median_error_m: float


def audit(
    mechanism: str | Mechanism | None = None,
    epsilon: float = 1.0,
    *,
    cars: int = 5000,
    confidence: float = 0.999,
    seed: int = 0,
) -> Audit:
    """A mechanism that keeps its claim fails with a probability of at most 1 - `confidence`.

    The default is `real`, or `simulated` where OpenDP is not installed and nothing real can run.
    """
    _check(epsilon, cars, confidence, seed)
    name, respond = _named(mechanism)
    # On the diagonal, where noise drawn per axis is weakest; so far apart that the odds are e.
    apart_m = UNIT_M / epsilon
    ends_m = SIDE_M / 2 + np.array([[-1, -1], [1, 1]]) * apart_m / math.sqrt(8)
    random = np.random.default_rng(seed)
    end = random.integers(2, size=cars)
    parked_m = ends_m[end, None]
    jitter_m = JITTER_M / max(epsilon, 1)  # or it would be noise enough to hide a leak
    reports_m = respond(parked_m + random.normal(0, jitter_m, (cars, ASKS, 2)), epsilon, seed)
    if reports_m.shape[::2] != (cars, 2) or not np.isfinite(reports_m).all():
        raise InputError("mechanism must return finite numbers, of shape (cars, reports, 2).")

    scores, half = _evidence(reports_m, ends_m), cars // 2
    rules = [_best_rule(score[:half], end[:half]) for score in scores]
    (_, low, high), score = max(zip(rules, scores, strict=True), key=lambda pair: pair[0][0])
    right, wrong = _tally(score[half:], end[half:], low, high)
    bound = float(log_odds_bound(right, wrong, confidence)) * UNIT_M / apart_m
    return Audit(
        mechanism=name,
        passed=bound <= epsilon,
        epsilon_claimed=epsilon,
        epsilon_lower_bound=bound,
        confidence=confidence,
        cars=cars,
        reports_per_car=reports_m.shape[1],
        right_guesses=int(right),
        wrong_guesses=int(wrong),
        median_error_m=float(np.median(np.linalg.norm(reports_m - parked_m, axis=-1))),
    )


def log_odds_bound(right: np.ndarray, wrong: np.ndarray, confidence: float) -> np.ndarray:
    """The one-sided Clopper-Pearson bound on the log odds of a right guess, or 0 if it is less."""
    return np.fmax(logit(betaincinv(right, wrong + 1, 1 - confidence)), 0)


def _evidence(reports_m: Tracks, ends_m: np.ndarray) -> list[np.ndarray]:
    """Two scores that speak for the second end.

    The likelihood ratio is the best against plain Laplace noise. How far the reports lie along the
    diagonal does better when they were picked from several draws.
    """
    first_m, second_m = (np.abs(reports_m - end_m).sum((1, 2)) for end_m in ends_m)
    return [(first_m - second_m).round(6), reports_m.sum((1, 2))]  # rounding keeps ties tied


def _best_rule(score: np.ndarray, end: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """The highest bound that a low and a high threshold give on these cars, and the two."""
    thresholds = np.r_[-np.inf, np.quantile(score, np.linspace(0, 1, THRESHOLDS)), np.inf]
    low, high = thresholds[np.array(np.triu_indices(len(thresholds), 1))]
    bounds = log_odds_bound(*_tally(score, end, low, high), CHOOSING_CONFIDENCE)
    best = bounds.argmax()
    return bounds[best], low[best], high[best]


def _tally(
    score: np.ndarray, end: np.ndarray, low: np.ndarray, high: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Right and wrong guesses: the first end up to `low`, else the second from `high` on."""

    def guesses(score: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ordered = np.sort(score)
        first = ordered.searchsorted(low, "right")
        return first, len(ordered) - np.maximum(first, ordered.searchsorted(high, "left"))

    first_right, first_wrong = guesses(score[end == 0])
    second_wrong, second_right = guesses(score[end == 1])
    return first_right + second_right, first_wrong + second_wrong


def _named(mechanism: str | Mechanism | None) -> tuple[str, Mechanism]:
    if callable(mechanism):
        return getattr(mechanism, "__name__", "custom"), mechanism
    if mechanism is None:
        mechanism = "real" if find_spec("opendp") else "simulated"
    if mechanism not in MECHANISMS:
        raise InputError(f"There is no mechanism '{mechanism}'. {suggest(mechanism, MECHANISMS)}")
    return mechanism, MECHANISMS[mechanism]


def _check(epsilon: float, cars: int, confidence: float, seed: int) -> None:
    for name, value, least, most in (
        ("epsilon", epsilon, 0.01, 100),
        ("cars", cars, 100, 1_000_000),
        ("confidence", confidence, 0.5, 0.999999),
        ("seed", seed, 0, 2**31 - 1),
    ):
        if not least <= value <= most:
            raise InputError(f"{name} must be from {least} to {most}, not {value}.")
