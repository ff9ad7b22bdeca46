"""One method on one seed: train it, then judge it on the held-out windows."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from kerbline.federated import central, examples, measures, storage
from kerbline.federated.assembly import assemble
from kerbline.federated.config import CENTRALISED, is_federated
from kerbline.federated.dag_channel import DagChannel
from kerbline.federated.evaluation import HeldOut
from kerbline.federated.predictor import Predictor, predict
from kerbline.federated.preparation import Setup
from kerbline.federated.simulation import Federation
from kerbline.findings import DIVERGED, MODEL, Result

CURVE_POINTS = 25
RUNAWAY_M = 1000.0  # further than any road user travels in a window


def run(setup: Setup, method: str, seed: int, advance: Callable[[float], None]) -> Result:
    """`advance` hears the fraction of training that is done."""
    held_out, study = HeldOut(setup), setup.study
    if is_federated(method):
        # A model that overflows is reported as diverged.
        with TemporaryDirectory() as scratch, np.errstate(all="ignore"):
            federation = assemble(setup, method, seed, Path(scratch))
            return _federated(setup, held_out, federation, advance)
    if method == CENTRALISED:
        windows = examples.training(setup)
        members = central.train(study.central, study.network, windows, seed, advance)
        return _judged(setup, held_out, members)
    return Result(held_out.errors(held_out.constant_velocity), {}, _notes(setup))


def _judged(setup: Setup, held_out: HeldOut, members: list[Predictor]) -> Result:
    paths_m, study = predict(members, held_out.windows), setup.study
    metrics = held_out.errors(paths_m)
    if not metrics["wsade_m"] < RUNAWAY_M:
        cause = f"its predictions were off by more than {RUNAWAY_M:,.0f} m, or no longer finite"
        return Result({DIVERGED: 1.0}, {}, _notes(setup) | {DIVERGED: cause})
    if study.attack.kind == "backdoor":
        metrics["backdoor_shift_m"] = held_out.backdoor_shift_m(members)
    model = storage.Model(members, study.network, setup.frame_s, setup.annotated)
    tables = {"scenes": held_out.scenes(paths_m), "crowds": held_out.by_crowd(paths_m)}
    return Result(metrics, tables, _notes(setup), storage.to_bytes(model))


def _federated(
    setup: Setup, held_out: HeldOut, federation: Federation, advance: Callable[[float], None]
) -> Result:
    study, channel = setup.study, federation.channel
    curve = _trained(federation, held_out, advance)
    result = _judged(setup, held_out, [federation.clients.learner.predictor(federation.model)])
    updates = pl.DataFrame(federation.log, infer_schema_length=None).with_row_index("number")
    result.tables.update(updates=updates, curve=curve)
    result.notes.update(rounds=federation.version, idle_rounds=federation.idle_rounds)
    if DIVERGED not in result.metrics:
        result.metrics.update(
            measures.detection(updates),
            **measures.epsilons(study.privacy, updates, federation.design.ledger),
            simulated_time_s=float(federation.clock.now),
            **measures.to_target(study.federation, curve),
        )
    if isinstance(channel, DagChannel):
        if channel.rows:
            result.tables["dag"] = pl.DataFrame(channel.rows, infer_schema_length=None)
        signed = {MODEL: result.model} if result.model else {}
        return result._replace(files=channel.store.close(signed))
    return result


def _trained(
    federation: Federation, held_out: HeldOut, advance: Callable[[float], None]
) -> pl.DataFrame:
    """Run the federation, and give its learning curve."""
    learner, curve = federation.clients.learner, []

    def measure() -> None:
        paths_m = predict([learner.predictor(federation.model)], held_out.windows)
        curve.append({"time_s": float(federation.clock.now), **held_out.errors(paths_m)})

    def watch() -> None:
        if len(curve) <= federation.progress * CURVE_POINTS and federation.progress < 1:
            measure()
            advance(federation.progress)

    measure()
    federation.run(watch)
    measure()
    return pl.DataFrame(curve)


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
