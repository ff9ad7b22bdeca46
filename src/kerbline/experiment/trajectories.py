"""Using a federated run afterwards: predicting with its model, and explaining its verdicts."""

from pathlib import Path

import polars as pl

from kerbline.errors import InputError
from kerbline.experiment.compilation import cache_compilations
from kerbline.experiment.folder import Run, open_run
from kerbline.federated import submission
from kerbline.federated.config import CENTRALISED, is_federated
from kerbline.federated.explanation import explained


def predict(
    run: str | Path | Run,
    sequences: str | Path,
    method: str | None = None,
    *,
    seed: int | None = None,
    point: int = 0,
) -> pl.DataFrame:
    """The six frames after each six-frame sequence in a file with ApolloScape's ten columns."""
    run = open_run(run)
    cell = run.cell("federated", [*_federations(run), CENTRALISED], method, seed, point)
    rows = submission.read_sequences(Path(sequences).expanduser())
    cache_compilations()
    return submission.continued(run.model_path(cell), rows)


def explain(
    run: str | Path | Run,
    vehicle: int,
    method: str | None = None,
    *,
    seed: int | None = None,
    point: int = 0,
) -> str:
    """Why each of a vehicle's updates was accepted or refused. Vehicles count from 0."""
    run = open_run(run)
    cell = run.cell("federated", _federations(run), method, seed, point)
    swept = run.experiment.points[cell.point]
    if not 0 <= vehicle < (vehicles := swept.study.traffic.vehicles):
        raise InputError(f"There is no vehicle {vehicle}: this run has 0 to {vehicles - 1}.")
    heading = ", ".join(filter(None, [f"{cell.method}, seed {cell.seed}", swept.label]))
    updates = run.cell_table(cell, "updates")
    return "\n".join(
        [f"Vehicle {vehicle} under {heading}", *explained(swept.study, updates, vehicle)]
    )


def _federations(run: Run) -> list[str]:
    return [
        method for part in run.experiment.parts for method in part.methods if is_federated(method)
    ]
