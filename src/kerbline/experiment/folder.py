"""A run's folder: its layout, and reading and writing it so that nothing is lost."""

import hashlib
import json
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import polars as pl
from filelock import FileLock, Timeout

from kerbline.errors import InputError
from kerbline.experiment import spec
from kerbline.experiment.spec import Cell, Experiment
from kerbline.findings import DIVERGED, MODEL, Result
from kerbline.findings.comparison import Comparison

FORMAT_VERSION = 1
MANIFEST, EXPERIMENT, LOCK = "manifest.json", "experiment.toml", ".lock"
PRODUCTS = ("cells", "figures", "tables", "metrics.csv", "report.html")


@dataclass(frozen=True)
class Run:
    """A run's folder. Reading it never runs code from it."""

    path: Path

    @property
    def manifest(self) -> dict[str, Any]:
        manifest = _read_json(self.path / MANIFEST)
        if "kerbline" not in manifest.get("versions", {}):
            raise InputError(f"{self.path / MANIFEST} is not the manifest of a Kerbline run.")
        if manifest["format_version"] > FORMAT_VERSION:
            raise InputError(f"{self.path} was written by a newer Kerbline. Upgrade to open it.")
        return manifest

    @cached_property
    def experiment(self) -> Experiment:
        return spec.load(self.path / EXPERIMENT)

    @property
    def metrics(self) -> pl.DataFrame:
        """The rows of `metrics.csv`, for the cells that are done."""
        rows = []
        for cell in filter(self.has, self.experiment.cells):
            swept = self.experiment.points[cell.point].swept.items()
            at = {key: str(value) if isinstance(value, list) else value for key, value in swept}
            rows += [
                {"method": cell.method, "seed": cell.seed, "metric": name, "value": value, **at}
                for name, value in self.result(cell)["metrics"].items()
            ]
        return pl.DataFrame(rows, infer_schema_length=None)

    def cell_path(self, cell: Cell) -> Path:
        return self.path / "cells" / f"point-{cell.point}" / cell.method / f"seed-{cell.seed}"

    def has(self, cell: Cell) -> bool:
        return self.cell_path(cell).is_dir()

    def result(self, cell: Cell) -> dict[str, Any]:
        return _read_json(self.cell_path(cell) / "result.json")

    def comparison(self, point: int) -> Comparison:
        experiment = self.experiment
        results = {
            method: {seed: self.result(Cell(point, method, seed)) for seed in experiment.seeds}
            for method in experiment.plan.methods
        }
        return Comparison(results, experiment.system.reading.METRICS)

    def table(self, name: str, point: int = 0) -> pl.DataFrame:
        """One of the cells' tables, such as `tasks`, for all methods and seeds."""
        parts = [
            self.cell_table(cell, name).with_columns(method=pl.lit(cell.method), seed=cell.seed)
            for cell in self.experiment.cells
            if cell.point == point and (self.cell_path(cell) / f"{name}.parquet").exists()
        ]
        return pl.concat(parts, how="diagonal_relaxed") if parts else pl.DataFrame()

    def cell_table(self, cell: Cell, name: str) -> pl.DataFrame:
        path = self.cell_path(cell) / f"{name}.parquet"
        try:
            return pl.read_parquet(path, glob=False)
        except (OSError, pl.exceptions.PolarsError) as error:
            raise InputError(f"{path} is missing or damaged: {error}") from None

    def cell(
        self,
        system: str,
        learners: Collection[str],
        method: str | None,
        seed: int | None,
        point: int,
    ) -> Cell:
        """A finished cell of one of the `learners`: by default the first's, on the first seed."""
        experiment = self.experiment
        if experiment.plan.system != system:
            raise InputError(f"{self.path} is a {experiment.plan.system} run, not a {system} one.")
        own = [name for name in experiment.plan.methods if name in learners]
        method = method or next(iter(own), "method")
        cell = Cell(point, method, experiment.seeds[0] if seed is None else seed)
        if method not in own or not self.has(cell):
            raise InputError(
                f"{self.path} has no trained {method} for seed {cell.seed} at point {point}. Its "
                f"learners: {', '.join(own) or 'none'}; its seeds: {list(experiment.seeds)}."
            )
        return cell

    def model_path(self, cell: Cell) -> Path:
        if reason := self.result(cell)["notes"].get(DIVERGED):
            raise InputError(f"{cell.method} diverged on seed {cell.seed}: {reason}.")
        return self.cell_path(cell) / MODEL

    def save(self, cell: Cell, result: Result, seconds: float) -> None:
        """The cell's folder appears whole or not at all."""
        final = self.cell_path(cell)
        draft = final.with_suffix(".partial")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        for name, table in result.tables.items():
            table.write_parquet(draft / f"{name}.parquet")
        for name, content in {**result.files, MODEL: result.model}.items():
            if content:
                (draft / name).write_bytes(content)
        record = {"metrics": result.metrics, "notes": result.notes, "seconds": round(seconds, 2)}
        record["sha256"] = {path.name: sha256(path) for path in sorted(draft.iterdir())}
        (draft / "result.json").write_text(json.dumps(record, indent=2), "utf-8")
        draft.rename(final)

    def write_manifest(self, manifest: dict[str, Any]) -> None:
        versioned = {"format_version": FORMAT_VERSION} | manifest
        _replace(self.path / MANIFEST, json.dumps(versioned, indent=2))


def open_run(path: "str | Path | Run") -> Run:
    """Open a run's folder, finished or not."""
    run = path if isinstance(path, Run) else Run(Path(path).expanduser())
    if not (run.path / MANIFEST).is_file():
        raise InputError(f"{run.path} is not a run's folder: it has no {MANIFEST}.")
    _ = run.manifest
    return run


def altered_files(path: Path) -> list[Path]:
    """The cells' files that are missing, or differ from what was stored."""
    run = open_run(path)
    stored = {
        run.cell_path(cell) / name: digest
        for cell in filter(run.has, run.experiment.cells)
        for name, digest in run.result(cell).get("sha256", {}).items()
    }
    return [file for file, digest in stored.items() if not file.is_file() or sha256(file) != digest]


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def default_path(experiment: Experiment, manifest: dict[str, Any]) -> Path:
    """`runs/NAME`, numbered past any folder that this experiment cannot resume."""
    name = "".join(c if c.isalnum() or c in "-_" else "-" for c in experiment.plan.name)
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
        run.write_manifest(manifest)
        _replace(path / EXPERIMENT, experiment.to_toml())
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
    if (run.path / EXPERIMENT).read_text("utf-8") != experiment.to_toml():
        return "holds an unfinished run with other settings"
    if run.manifest["input_sha256"] != manifest["input_sha256"]:
        return "holds an unfinished run whose input has changed since"
    if run.manifest["versions"]["kerbline"] != manifest["versions"]["kerbline"]:
        return "holds an unfinished run from another version of Kerbline"
    return None


def _replace(path: Path, text: str) -> None:
    draft = path.with_name(f"{path.name}.partial")
    draft.write_text(text, "utf-8")
    draft.replace(path)


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_text("utf-8")))
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: {error}") from None
