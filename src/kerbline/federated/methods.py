"""One method on one seed: train it, then judge it on the held-out windows."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from kerbline.federated import central, examples, storage
from kerbline.federated.assembly import assemble
from kerbline.federated.config import CENTRALISED, FEDERATED, Study
from kerbline.federated.dag_channel import DagChannel
from kerbline.federated.evaluation import Judge, detection
from kerbline.federated.predictor import Predictor, predict
from kerbline.federated.preparation import Setup
from kerbline.federated.simulation import Federation
from kerbline.findings import DIVERGED, MODEL, Result
from kerbline.privacy import gaussian

CURVE_POINTS = 25


def run(setup: Setup, method: str, seed: int, advance: Callable[[float], None]) -> Result:
    """`advance` hears the fraction of training that is done."""
    judge, study = Judge(setup), setup.study
    if method in FEDERATED:
        # The rules' products are too small for threads, which would only spin.
        with TemporaryDirectory() as scratch, threadpool_limits(1, "blas"):
            return _federated(setup, judge, assemble(setup, method, seed, Path(scratch)), advance)
    if method == CENTRALISED:
        windows = examples.training(setup)
        members = central.train(study.central, study.network, windows, seed, advance)
        return _judged(setup, judge, members)
    return Result(judge.errors(judge.constant_velocity), {}, _notes(setup))


def _judged(setup: Setup, judge: Judge, members: list[Predictor]) -> Result:
    paths_m, study = predict(members, judge.windows), setup.study
    if not np.isfinite(paths_m).all():
        notes = _notes(setup) | {DIVERGED: "its predictions were no longer finite"}
        return Result({DIVERGED: 1.0}, {}, notes)
    metrics = judge.errors(paths_m)
    if study.attack.kind == "backdoor":
        metrics["backdoor_shift_m"] = judge.backdoor_shift_m(members)
    model = storage.Model(members, study.network, setup.frame_s, setup.annotated)
    return Result(
        metrics, {"scenes": judge.scenes(paths_m)}, _notes(setup), storage.to_bytes(model)
    )


def _federated(
    setup: Setup, judge: Judge, federation: Federation, advance: Callable[[float], None]
) -> Result:
    learner, channel, curve = federation.clients.learner, federation.channel, []

    def measure() -> None:
        paths_m = predict([learner.predictor(federation.model)], judge.windows)
        curve.append({"time_s": float(federation.clock.now), **judge.errors(paths_m)})

    def watch() -> None:
        if len(curve) <= federation.progress * CURVE_POINTS and federation.progress < 1:
            measure()
            advance(federation.progress)

    measure()
    with np.errstate(all="ignore"):  # a model that runs away is reported as diverged
        federation.run(watch)
        measure()
        result = _judged(setup, judge, [learner.predictor(federation.model)])
    updates = pl.DataFrame(federation.log, infer_schema_length=None).with_row_index("number")
    result.tables.update(updates=updates, curve=pl.DataFrame(curve))
    result.notes.update(rounds=federation.version, idle_rounds=federation.idle_rounds)
    if DIVERGED not in result.metrics:
        result.metrics.update(detection(updates) | _epsilons(federation, updates))
        result.metrics["simulated_time_s"] = float(federation.clock.now)
        result.metrics.update(_time_to_target(setup.study, result.tables["curve"]))
    if isinstance(channel, DagChannel):
        if channel.rows:
            result.tables["dag"] = pl.DataFrame(channel.rows, infer_schema_length=None)
        signed = {MODEL: result.model} if result.model else {}
        return result._replace(files=channel.store.close(signed))
    return result


def _time_to_target(study: Study, curve: pl.DataFrame) -> dict[str, float]:
    """When the error first fell to the target, between two measurements. Absent if never."""
    error, time_s = curve["relative_wsade"].to_numpy(), curve["time_s"].to_numpy()
    target = study.federation.target_error
    if not (reached := np.flatnonzero(error <= target)).size:
        return {}
    crossing = [reached[0], max(reached[0] - 1, 0)]
    return {"time_to_target_s": float(np.interp(target, error[crossing], time_s[crossing]))}


def _epsilons(federation: Federation, updates: pl.DataFrame) -> dict[str, float]:
    """For the vehicle that sent most."""
    privacy, sent = federation.study.privacy, updates.drop_nulls("sent_s")["vehicle"].to_numpy()
    most = int(np.bincount(sent, minlength=1).max())
    noises = {"epsilon_spent_max": privacy.update_noise}
    if federation.design.ledger:
        noises["attention_epsilon_max"] = privacy.attention_noise
    return {
        name: gaussian.epsilon(noise, most, privacy.delta)
        for name, noise in noises.items()
        if noise
    }


def _notes(setup: Setup) -> dict[str, Any]:
    parts = {"training": setup.training, "held_out": setup.held_out}
    return {
        "frame_s": setup.frame_s,
        "fleet_is_traced": setup.fleet_is_traced,
        "windows": {name: len(part.ends) for name, part in parts.items()},
        "recordings": {
            name: part.rows["recording"].unique().sort().to_list() for name, part in parts.items()
        },
    }
