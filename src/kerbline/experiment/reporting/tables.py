"""The report's tables, formatted once for both the page and LaTeX."""

from typing import NamedTuple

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


def summary(comparison: Comparison) -> Table:
    rows = {}
    for method in comparison.methods:
        lost, seeds = len(comparison.diverged(method)), len(comparison.results[method])
        name = f"{method} (diverged on {lost} of {seeds} seeds)" if lost else method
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


def side_by_side(comparisons: dict[str, Comparison]) -> Table:
    """The headline metric of each method in each comparison. A long sweep runs down the page."""
    methods = list(dict.fromkeys(m for each in comparisons.values() for m in each.methods))

    def headline(comparison: Comparison, method: str) -> Entry:
        metric = comparison.known_metrics[0]
        return entry(comparison.estimate(method, metric.name), f".{metric.digits}f")

    if len(comparisons) > MOST_COLUMNS:
        rows = {title: [headline(c, m) for m in methods] for title, c in comparisons.items()}
        return Table(["", *methods], rows)
    rows = {m: [headline(comparison, m) for comparison in comparisons.values()] for m in methods}
    return Table(["Method", *comparisons], rows)


def entry(found: Estimate | None, pattern: str) -> Entry:
    if found is None:
        return Entry()
    half_width = "" if found.high is None else format(found.high - found.mean, pattern.lstrip("+"))
    return Entry(format(found.mean, pattern), half_width)
