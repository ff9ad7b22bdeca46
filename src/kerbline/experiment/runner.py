"""From an experiment to a finished run's folder."""

import platform
import time
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from kerbline.errors import InputError
from kerbline.experiment import folder, spec
from kerbline.experiment.folder import Run
from kerbline.experiment.progress import Bars
from kerbline.experiment.spec import Cell, Experiment
from kerbline.world.formats.traces import inputs_of

PACKAGES = ("kerbline", "jax", "jaxlib", "equinox", "optax", "numpy", "scipy", "polars")


def run(
    experiment: str | Path = "uav",
    *,
    trace: str | Path | None = None,
    methods: Sequence[str] | None = None,
    seeds: int | None = None,
    settings: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    jobs: int | None = 1,
    overwrite: bool = False,
    quiet: bool = False,
) -> Run:
    """Run a preset or a TOML file, or resume it, and write its report.

    `settings` takes dotted keys. `jobs=None` chooses a number of processes to suit the machine.
    All input is checked before anything is written or trained.
    """
    started = time.perf_counter()
    named = {"traffic.trace": trace, "methods": methods, "seeds": seeds}
    changes = dict(settings or {}) | {
        key: value for key, value in named.items() if value is not None
    }
    resolved = spec.load(experiment, changes)
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs = {jobs}: should be at least 1.")
    if overwrite and out is None:
        raise InputError("--overwrite needs --out, to name the run that it replaces.")
    setups = set_up(resolved)
    manifest = _manifest(resolved)
    path = folder.default_path(resolved, manifest) if out is None else Path(out).expanduser()

    with folder.claim(path, resolved, manifest, overwrite) as current:
        # JAX and matplotlib take seconds to import, and wrong input should not wait for them.
        import jax

        from kerbline.experiment import reporting, workers

        pending = {cell: setup for cell, setup in setups.items() if not current.has(cell)}
        done = len(setups) - len(pending)
        with Bars(resolved, done, quiet) as bars:
            bars.console.print(f"Resuming {path}: {done} cells done" if done else f"Writing {path}")
            workers.work(current, pending, jobs, bars)
        reporting.rebuild(current)
        cells = [cell._asdict() | {"seconds": current.result(cell)["seconds"]} for cell in setups]
        timings = {"last_command_s": round(time.perf_counter() - started, 2), "cells": cells}
        device = f"{jax.devices()[0].device_kind} ({platform.machine()})"
        current.write_manifest(manifest | {"finished": True, "device": device, "timings": timings})
    return current


def set_up(experiment: Experiment) -> dict[Cell, Any]:
    """Each cell's world. All methods share a seed's."""
    prepare, methods = experiment.system.preparation.set_up, experiment.plan.methods
    worlds = [prepare(point.study, methods, experiment.seeds) for point in experiment.points]
    return {cell: worlds[cell.point][cell.seed] for cell in experiment.cells}


def _manifest(experiment: Experiment) -> dict[str, Any]:
    inputs = [file for path in experiment.files for file in inputs_of(path)]
    hashes = {str(file): folder.sha256(file) for file in sorted(inputs)}
    return {
        "finished": False,
        "versions": {name: version(name) for name in PACKAGES}
        | {"python": platform.python_version()},
        "seeds": list(experiment.seeds),
        "input_sha256": hashes,
    }
