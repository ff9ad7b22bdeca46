"""The report's tables, formatted once for both the page and LaTeX."""

from pathlib import Path
from typing import NamedTuple

import polars as pl

from kerbline.experiment.folder import Run
from kerbline.experiment.reporting.templating import TEMPLATES
from kerbline.findings import Metric
from kerbline.findings.comparison import Comparison
from kerbline.findings.statistics import Estimate

MOST_COLUMNS = 5


class Entry(NamedTuple):
    mean: str = ""  # empty where there is no value
    half_width: str = ""
    strong: bool = False


class Table(NamedTuple):
    headings: list[str]
    rows: dict[str, list[Entry]]


def save(run: Run) -> None:
    """Each point's tables, and each metric across a sweep, as CSV and as LaTeX."""
    folder, experiment = run.path / "tables", run.experiment
    folder.mkdir(exist_ok=True)
    for part in experiment.parts:
        comparisons, summaries = {}, []
        for number, point in experiment.points_of(part).items():
            comparison = comparisons[point.label] = run.comparison(number)
            suffix, estimates = part.suffix(number), comparison.summary()
            estimates.write_csv(folder / f"summary{suffix}.csv")
            comparison.differences().write_csv(folder / f"paired{suffix}.csv")
            _save_latex(summary(comparison), folder / f"summary{suffix}.tex")
            _save_latex(differences(comparison), folder / f"paired{suffix}.tex")
            summaries += [point.columns | row for row in estimates.iter_rows(named=True)]
        if part.sweep:
            across = pl.DataFrame(summaries, infer_schema_length=None)
            across.write_csv(folder / f"sweep{part.suffix()}.csv")
            for metric in {metric for each in comparisons.values() for metric in each.metrics}:
                path = folder / f"sweep-{metric.name}{part.suffix()}.tex"
                _save_latex(side_by_side(comparisons, metric), path)


def summary(comparison: Comparison) -> Table:
    rows = {}
    for method in comparison.methods:
        lost = {"diverged": comparison.diverged(method), "failed": comparison.failed(method)}
        told = " and ".join(f"{how} on {len(seeds)}" for how, seeds in lost.items() if seeds)
        name = f"{method} ({told} of {comparison.seeds(method)} seeds)" if told else method
        rows[name] = [
            entry(comparison.estimate(method, metric.name), f".{metric.digits}f")
            for metric in comparison.metrics
        ]
    return Table(["Method", *(metric.label for metric in comparison.metrics)], rows)


def differences(comparison: Comparison) -> Table:
    """The first method less each of the others."""
    first, *others = comparison.methods
    rows = {}
    for other in others:
        found = [comparison.difference(first, other, metric.name) for metric in comparison.metrics]
        rows[other] = [
            entry(gap, f"+z.{metric.digits}f")._replace(strong=bool(gap and gap.excludes_zero))
            for gap, metric in zip(found, comparison.metrics, strict=True)
        ]
    return Table([f"{first} minus", *(metric.label for metric in comparison.metrics)], rows)


def side_by_side(comparisons: dict[str, Comparison], metric: Metric) -> Table:
    """One metric of each method in each comparison. A long sweep runs down the page."""
    methods = list(dict.fromkeys(m for each in comparisons.values() for m in each.methods))

    def value(comparison: Comparison, method: str) -> Entry:
        return entry(comparison.estimate(method, metric.name), f".{metric.digits}f")

    if len(comparisons) > MOST_COLUMNS:
        rows = {title: [value(c, m) for m in methods] for title, c in comparisons.items()}
        return Table(["", *methods], rows)
    rows = {m: [value(comparison, m) for comparison in comparisons.values()] for m in methods}
    return Table(["Method", *comparisons], rows)


def entry(found: Estimate | None, pattern: str) -> Entry:
    if found is None:
        return Entry()
    half_width = "" if found.high is None else format(found.high - found.mean, pattern.lstrip("+"))
    return Entry(format(found.mean, pattern), half_width)


def _save_latex(table: Table, path: Path) -> None:
    path.write_text(TEMPLATES.get_template("table.tex").render(table=table), "utf-8")
