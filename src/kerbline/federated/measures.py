"""What a federation's log and learning curve say of its defence, its pace and its privacy."""

import numpy as np
import polars as pl

from kerbline.federated.config import Federation, Privacy
from kerbline.federated.own_code import UNSAID
from kerbline.privacy import gaussian


def detection(updates: pl.DataFrame) -> dict[str, float | None]:
    """Over the updates that were judged. The AUC needs both honest and malicious ones."""
    if (updates["reason"] == UNSAID).any():
        return dict.fromkeys(["detection_auc", "honest_rejected_rate"])
    judged = updates.drop_nulls("trust").with_columns(rank=pl.col("trust").rank())
    honest = judged.filter(~pl.col("malicious"))
    pairs = len(honest) * (len(judged) - len(honest))
    wins = float(honest["rank"].sum()) - len(honest) * (len(honest) + 1) / 2
    return {
        "detection_auc": wins / pairs if pairs else None,
        "honest_rejected_rate": honest.select((pl.col("credit") == 0).mean()).item(),
    }


def to_target(federation: Federation, curve: pl.DataFrame) -> dict[str, float]:
    """When the error first fell to the target, between two measurements. Absent if never."""
    error, target = curve["relative_wsade"].to_numpy(), federation.target_error
    if not (reached := np.flatnonzero(error <= target)).size:
        return {}
    crossing = [reached[0], max(reached[0] - 1, 0)]
    clocks = {
        "time_to_target_s": curve["time_s"].to_numpy(),
        "rounds_to_target": rounds_of(federation, curve),
    }
    return {
        name: float(np.interp(target, error[crossing], clock[crossing]))
        for name, clock in clocks.items()
    }


def rounds_of(federation: Federation, curve: pl.DataFrame) -> np.ndarray:
    """The error is measured at even steps, to the nearest round."""
    return np.linspace(0, federation.rounds, len(curve))


def epsilons(privacy: Privacy, updates: pl.DataFrame, reports_attention: bool) -> dict[str, float]:
    """For the vehicle that sent most."""
    most = int(np.bincount(updates.drop_nulls("sent_s")["vehicle"], minlength=1).max())
    noises = {
        "epsilon_spent_max": privacy.update_noise,
        "attention_epsilon_max": privacy.attention_noise * reports_attention,
    }
    return {
        name: gaussian.epsilon(noise, most, privacy.delta)
        for name, noise in noises.items()
        if noise
    }
