"""The methods' results at one point of a run, and the tables made from them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import permutations, product
from typing import Any

import polars as pl

from kerbline.findings import DIVERGED, Metric
from kerbline.findings.statistics import BySeed, Estimate, estimate, paired_difference


@dataclass(frozen=True)
class Comparison:
    results: dict[str, dict[int, dict[str, Any]]]  # by method, then seed
    known_metrics: Sequence[Metric]
    failures: dict[str, dict[int, str]] = field(default_factory=dict)  # the causes, likewise

    @property
    def methods(self) -> list[str]:
        return list(self.results)

    @property
    def headline(self) -> Metric:
        return self.known_metrics[0]

    @cached_property
    def metrics(self) -> list[Metric]:
        """Those that at least one method has."""
        return [
            metric
            for metric in self.known_metrics
            if any(self.values(method, metric.name) for method in self.methods)
        ]

    def values(self, method: str, metric: str) -> BySeed:
        """A diverged seed has no metrics, so it cannot enter a mean."""
        cells = self.results.get(method, {})
        found = {seed: cell["metrics"].get(metric) for seed, cell in cells.items()}
        return {seed: value for seed, value in found.items() if value is not None}

    def diverged(self, method: str) -> list[int]:
        return list(self.values(method, DIVERGED))

    def failed(self, method: str) -> list[int]:
        return list(self.failures.get(method, {}))

    def seeds(self, method: str) -> int:
        return len(self.results[method]) + len(self.failed(method))

    def failed_in_words(self) -> list[str]:
        return [
            f"{method} failed on {len(causes)} of {self.seeds(method)} seeds "
            f"({', '.join(map(str, causes))}): {next(iter(causes.values()))}"
            for method, causes in self.failures.items()
        ]

    def divergences(self) -> list[str]:
        return [
            f"{method} diverged on {len(seeds)} of {self.seeds(method)} seeds "
            f"({', '.join(map(str, seeds))}). Those are in none of its figures."
            for method in self.methods
            if (seeds := self.diverged(method))
        ]

    def estimate(self, method: str, metric: str) -> Estimate | None:
        return estimate(self.values(method, metric))

    def difference(self, method: str, other: str, metric: str) -> Estimate | None:
        return paired_difference(self.values(method, metric), self.values(other, metric))

    def exceeds(self, method: str, other: str, metric: str) -> bool:
        """Whether the whole paired interval lies above zero."""
        gap = self.difference(method, other, metric)
        return bool(gap and gap.excludes_zero and gap.mean > 0)

    def summary(self) -> pl.DataFrame:
        rows = []
        for method, metric in product(self.methods, self.metrics):
            found = self.estimate(method, metric.name) or (None, None, None, 0)
            rows.append((method, metric.name, *found, len(self.diverged(method))))
        return _frame(rows, "method", "metric", *Estimate._fields, DIVERGED)

    def differences(self) -> pl.DataFrame:
        rows = [
            (method, other, metric.name, *found)
            for method, other in permutations(self.methods, 2)
            for metric in self.metrics
            if (found := self.difference(method, other, metric.name))
        ]
        return _frame(rows, "method", "minus", "metric", *Estimate._fields)


def _frame(rows: list[Any], *columns: str) -> pl.DataFrame:
    return pl.DataFrame(rows, list(columns), orient="row", infer_schema_length=None)
