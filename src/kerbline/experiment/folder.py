"""A run's folder: its layout, and reading and writing it so that nothing is lost."""

import json
import re
import shutil
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from kerbline.errors import InputError
from kerbline.experiment import spec
from kerbline.experiment.jobs import Done, Failure, Outcome
from kerbline.experiment.plan import Cell, Experiment
from kerbline.experiment.provenance import sha256
from kerbline.findings import DIVERGED, FAILED, MODEL
from kerbline.findings.comparison import Comparison

FORMAT_VERSION = 2  # adds parts, failed cells and users' methods to 1
MANIFEST, EXPERIMENT = "manifest.json", "experiment.toml"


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
        """The rows of `metrics.csv`, for the cells that are done or have failed."""
        return self.metrics_at(range(len(self.experiment.points)))

    @property
    def failures(self) -> dict[Cell, Failure]:
        return {cell: found for cell in self.experiment.cells if (found := self.failure(cell))}

    def metrics_at(self, points: Iterable[int]) -> pl.DataFrame:
        rows = []
        for number in points:
            at = self.experiment.points[number].columns
            for cell in self.experiment.cells_at(number):
                found = self.result(cell)["metrics"] if self.has(cell) else {}
                rows += [
                    {"method": cell.method, "seed": cell.seed, "metric": name, "value": value, **at}
                    for name, value in ({FAILED: 1.0} if self.failure(cell) else found).items()
                ]
        return pl.DataFrame(rows, infer_schema_length=None)

    def cell_path(self, cell: Cell) -> Path:
        method = re.sub(r"[^\w.-]", "+", cell.method)  # Windows allows no colon
        return self.path / "cells" / f"point-{cell.point}" / method / f"seed-{cell.seed}"

    def failure_path(self, cell: Cell) -> Path:
        return self.cell_path(cell).with_suffix(".failed.json")

    def failure(self, cell: Cell) -> Failure | None:
        path = self.failure_path(cell)
        return Failure(**_read_json(path)) if path.exists() else None

    def has(self, cell: Cell) -> bool:
        return self.cell_path(cell).is_dir()

    def result(self, cell: Cell) -> dict[str, Any]:
        return _read_json(self.cell_path(cell) / "result.json")

    def comparison(self, point: int) -> Comparison:
        part = self.experiment.points[point].part
        results: dict[str, dict[int, Any]] = {method: {} for method in part.methods}
        failures: dict[str, dict[int, str]] = {}
        for cell in self.experiment.cells_at(point):
            if failure := self.failure(cell):
                failures.setdefault(cell.method, {})[cell.seed] = failure.cause
            else:
                results[cell.method][cell.seed] = self.result(cell)
        return Comparison(results, part.system.reading.METRICS, failures)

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
        """A finished cell of one of the `learners`: by default the first's, on the first seed.

        `point` counts only that system's points.
        """
        experiment = self.experiment
        systems = [each.part.system.name for each in experiment.points]
        if not (numbers := [number for number, name in enumerate(systems) if name == system]):
            raise InputError(f"{self.path} is a {systems[0]} run, not a {system} one.")
        if not 0 <= point < len(numbers):
            raise InputError(f"{self.path} has no point {point}: it has 0 to {len(numbers) - 1}.")
        own = [name for name in experiment.points[numbers[point]].part.methods if name in learners]
        method = method or next(iter(own), "method")
        cell = Cell(numbers[point], method, experiment.seeds[0] if seed is None else seed)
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

    def save(self, cell: Cell, outcome: Outcome) -> None:
        self.cell_path(cell).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(outcome, Failure):
            _replace(self.failure_path(cell), json.dumps(outcome._asdict(), indent=2))
        else:
            self._store(cell, outcome)

    def write_experiment(self, experiment: Experiment) -> None:
        _replace(self.path / EXPERIMENT, experiment.to_toml())

    def write_manifest(self, manifest: dict[str, Any]) -> None:
        versioned = {"format_version": FORMAT_VERSION} | manifest
        _replace(self.path / MANIFEST, json.dumps(versioned, indent=2))

    def _store(self, cell: Cell, done: Done) -> None:
        """The cell's folder appears whole or not at all."""
        final, result = self.cell_path(cell), done.result
        draft = final.with_suffix(".partial")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        for name, table in result.tables.items():
            table.write_parquet(draft / f"{name}.parquet")
        for name, content in {**result.files, MODEL: result.model}.items():
            if content:
                (draft / name).write_bytes(content)
        record: dict[str, Any] = {
            "metrics": result.metrics,
            "notes": result.notes,
            "device": done.device,
        }
        record["seconds"] = round(done.seconds, 2)
        record["sha256"] = {path.name: sha256(path) for path in sorted(draft.iterdir())}
        (draft / "result.json").write_text(json.dumps(record, indent=2), "utf-8")
        draft.rename(final)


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


def _replace(path: Path, text: str) -> None:
    draft = path.with_name(f"{path.name}.partial")
    draft.write_text(text, "utf-8")
    draft.replace(path)


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_text("utf-8")))
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: {error}") from None
