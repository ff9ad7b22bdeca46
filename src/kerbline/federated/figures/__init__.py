"""The federated system's figures, and which of them a report gets."""

import polars as pl

from kerbline.federated.config import Study
from kerbline.federated.figures import attacks, learning, ledger, predictions, timing
from kerbline.federated.reading import WSADE
from kerbline.findings import Evidence, Exhibit, Sweep
from kerbline.findings.drawing import trend

MOST_POINTS_IN_FULL = 2


def exhibits(study: Study, evidence: Evidence) -> list[Exhibit]:
    """Those that some method has the data for. A longer sweep has only its overview."""
    if evidence.points > MOST_POINTS_IN_FULL:
        return []
    found = learning.against_time(evidence)
    if not (dag := evidence.table("dag")).is_empty():
        cell, name = _first_cell(dag)
        updates = evidence.table("updates").join(cell, ["method", "seed", "number"])
        found += [ledger.reputations(updates, name), ledger.dag(updates, name)]
    if not (scenes := evidence.table("scenes")).is_empty():
        found += [predictions.trajectories(*_first_cell(scenes)), *predictions.crowds(evidence)]
    return found


def overview(sweep: Sweep) -> list[Exhibit]:
    if "attack.kind" in sweep.metrics:
        return attacks.against_defences(sweep) + attacks.by_fraction(sweep)
    errors = trend(sweep.metrics, sweep.colours, WSADE)
    return learning.against_rounds(sweep) + errors + timing.by_vehicles(sweep)


def animation(study: Study, evidence: Evidence) -> None:
    """There is nothing to replay."""


def _first_cell(table: pl.DataFrame) -> tuple[pl.DataFrame, str]:
    """Its rows and its name."""
    method, seed = table["method"][0], table["seed"][0]
    return table.filter(method=method, seed=seed), f"{method} on seed {seed}"
