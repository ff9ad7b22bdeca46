"""Where a run goes: a new folder or one that it resumes, and never over other work unasked."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from kerbline.errors import InputError
from kerbline.experiment.folder import EXPERIMENT, MANIFEST, Run, open_run
from kerbline.experiment.plan import Experiment

LOCK = ".lock"
PRODUCTS = ("cells", "figures", "tables", "metrics.csv", "report.html")


def default_path(experiment: Experiment, manifest: dict[str, Any]) -> Path:
    """`runs/NAME`, numbered past any folder that this experiment cannot resume."""
    name = "".join(c if c.isalnum() or c in "-_" else "-" for c in experiment.outline.name)
    paths = (Path("runs", name if number == 1 else f"{name}-{number}") for number in count(1))
    return next(path for path in paths if not _obstacle(Run(path), experiment, manifest))


@contextmanager
def claim(
    path: Path, experiment: Experiment, manifest: dict[str, Any], overwrite: bool
) -> Iterator[Run]:
    """Start or resume a run in `path`, and keep other commands out of it meanwhile."""
    run = Run(path)
    if _is_foreign(run):
        raise InputError(f"{path} exists and is not a run's folder. Name another with --out.")
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path / LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another command is writing to {path}.") from None
    except OSError as error:
        raise InputError(f"Cannot write to {path}: {error.strerror}.") from None
    with lock:
        if not overwrite and (obstacle := _obstacle(run, experiment, manifest)):
            raise InputError(f"{path} {obstacle}. Name another with --out, or pass --overwrite.")
        if overwrite:
            for product in (path / name for name in PRODUCTS):
                shutil.rmtree(product) if product.is_dir() else product.unlink(missing_ok=True)
        for cell in experiment.cells:
            run.failure_path(cell).unlink(missing_ok=True)
        run.write_manifest(manifest)
        run.write_experiment(experiment)
        yield run


def _is_foreign(run: Run) -> bool:
    if not run.path.is_dir():
        return run.path.exists()
    try:
        open_run(run)
    except InputError:
        return any(entry.name not in (LOCK, f"{MANIFEST}.partial") for entry in run.path.iterdir())
    return False


def _obstacle(run: Run, experiment: Experiment, manifest: dict[str, Any]) -> str | None:
    """Why this experiment can neither start nor resume in the folder."""
    if _is_foreign(run):
        return "is not a run's folder"
    if not (run.path / EXPERIMENT).exists():
        return None
    if run.manifest["finished"]:
        return "holds a finished run"
    if run.manifest["versions"]["kerbline"] != manifest["versions"]["kerbline"]:
        return "holds an unfinished run from another version of Kerbline"
    if (run.path / EXPERIMENT).read_text("utf-8") != experiment.to_toml():
        return "holds an unfinished run with other settings"
    if run.manifest["input_sha256"] != manifest["input_sha256"]:
        return "holds an unfinished run whose input has changed since"
    before, now = run.manifest["code_sha256"], manifest["code_sha256"]
    edited = {name for name in now if before[name] != now[name]}
    for cell in filter(run.has, experiment.cells) if edited else ():
        if used := edited.intersection(experiment.points[cell.point].code(cell.method)):
            return f"holds an unfinished run with results from before {min(used)} was edited"
    return None
