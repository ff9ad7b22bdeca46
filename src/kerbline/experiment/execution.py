"""From a checked experiment to a finished run's folder. Only this process writes to it."""

import platform
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from kerbline.errors import FailedCellsError, InputError
from kerbline.experiment import claiming, provenance, workers
from kerbline.experiment.folder import Run
from kerbline.experiment.jobs import Job
from kerbline.experiment.plan import Cell, Experiment
from kerbline.experiment.progress import Bars
from kerbline.experiment.workers import Outcomes, Show, Work
from kerbline.world.formats.traces import inputs_of


def execute(
    experiment: Experiment,
    out: str | Path | None,
    jobs: int | None,
    scheduler: str | None,
    overwrite: bool,
    quiet: bool,
) -> Run:
    started = time.perf_counter()
    code = provenance.code_sha256(experiment.code)
    with _workers(experiment, jobs, scheduler) as outcomes_of:
        work = _work(experiment, code)
        manifest = _manifest(experiment) | {"code_sha256": code}
        path = Path(out or claiming.default_path(experiment, manifest)).expanduser()
        with claiming.claim(path, experiment, manifest, overwrite) as run:
            pending = {cell: job for cell, job in work.items() if not run.has(cell)}
            with (
                Bars(run, len(work) - len(pending), quiet) as bars,
                closing(outcomes_of(pending, bars.show)) as outcomes,
            ):
                for cell, outcome in outcomes:
                    run.save(cell, outcome)
                    bars.finish(cell, outcome)
            _conclude(run, manifest, started)
    _raise_failures(run)
    return run


def _set_up(experiment: Experiment) -> dict[Cell, Any]:
    """Each cell's world. All methods share a seed's."""
    worlds = [
        part.system.preparation.set_up(study, part.methods, experiment.seeds)
        for part, _, study in experiment.points
    ]
    return {cell: worlds[cell.point][cell.seed] for cell in experiment.cells}


def _workers(
    experiment: Experiment, jobs: int | None, scheduler: str | None
) -> AbstractContextManager[Callable[[Work, Show], Outcomes]]:
    if scheduler is None:
        return nullcontext(partial(workers.outcomes, processes=jobs))
    from kerbline.experiment import cluster

    return cluster.connected(scheduler, experiment.code)


def _work(experiment: Experiment, code: dict[str, str | None]) -> Work:
    def job(cell: Cell) -> Job:
        point = experiment.points[cell.point]
        own = {name: code[name] for name in point.code(cell.method)} if code else {}
        return Job(point.part.system, cell.method, cell.seed, provenance.versions(), own)

    return {cell: (job(cell), setup) for cell, setup in _set_up(experiment).items()}


def _manifest(experiment: Experiment) -> dict[str, Any]:
    inputs = sorted(file for path in experiment.files for file in inputs_of(path))
    return {
        "finished": False,
        "versions": provenance.versions() | {"python": platform.python_version()},
        "seeds": list(experiment.seeds),
        "input_sha256": {str(file): provenance.sha256(file) for file in inputs},
    }


def _conclude(run: Run, manifest: dict[str, Any], started: float) -> None:
    # Matplotlib takes a second to import, and wrong input should not wait for it.
    from kerbline.experiment import reporting

    reporting.rebuild(run)
    results = {cell: run.result(cell) for cell in run.experiment.cells if run.has(cell)}
    cells = [cell._asdict() | {"seconds": result["seconds"]} for cell, result in results.items()]
    ending = {
        "finished": not run.failures,
        "device": ", ".join(sorted({result["device"] for result in results.values()})),
        "timings": {"last_command_s": round(time.perf_counter() - started, 2), "cells": cells},
    }
    run.write_manifest(manifest | ending)


def _raise_failures(run: Run) -> None:
    if not (failures := run.failures):
        return
    cell, first = next(iter(failures.items()))
    kind = InputError if all(each.wrong_input for each in failures.values()) else FailedCellsError
    raise kind(
        f"{len(failures)} of {len(run.experiment.cells)} cells failed, first {cell.method} on seed "
        f"{cell.seed}: {first.cause.rstrip('.')}. See {run.failure_path(cell)}. The rest are in "
        f"{run.path / 'report.html'}, and the same command tries the failed ones again."
    )
