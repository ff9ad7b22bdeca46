"""What a system hands to the runner and to the report."""

from collections.abc import Callable, Mapping
from statistics import fmean
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from kerbline.findings.comparison import Comparison

DIVERGED, FAILED = "diverged", "failed"
MODEL = "model.safetensors"


class Result(NamedTuple):
    """One method's work on one seed."""

    metrics: dict[str, Any]  # a number, or None where it is undefined
    tables: dict[str, pl.DataFrame]
    notes: dict[str, Any]
    model: bytes | None = None
    files: Mapping[str, bytes] = MappingProxyType({})  # by name, such as ledgers


class Metric(NamedTuple):
    name: str
    label: str
    digits: int


class Evidence(NamedTuple):
    """All seeds of all methods, at one point of a sweep."""

    table: Callable[[str], pl.DataFrame]  # by name, with the columns method and seed added
    comparison: "Comparison"
    colours: dict[str, str]  # by method, in the experiment's order
    points: int  # in the whole sweep; a long one can afford few figures for each

    @property
    def notes(self) -> dict[str, list[dict[str, Any]]]:
        """By method, then seed, leaving out those that failed."""
        results = self.comparison.results.items()
        return {m: [cell["notes"] for cell in cells.values()] for m, cells in results if cells}

    def mean_notes(self, kind: str) -> dict[str, float]:
        """Notes on the world, which all methods share, averaged over the seeds."""
        by_seed = [notes[kind] for notes in next(iter(self.notes.values()))]
        return {name: fmean(notes[name] for notes in by_seed) for name in by_seed[0]}


class Swept(NamedTuple):
    """One point of a sweep."""

    at: dict[str, Any]  # the swept settings, by dotted key
    study: Any
    evidence: Evidence


class Sweep(NamedTuple):
    metrics: pl.DataFrame  # the rows of `metrics.csv`
    colours: dict[str, str]
    points: list[Swept]


class Exhibit(NamedTuple):
    name: str
    title: str
    caption: str
    figure: "Figure"
    data: pl.DataFrame | None = None  # what it draws, saved as CSV
