"""The figures across a sweep. Like the paper's, they show cost, delay and energy side by side."""

from typing import Any

import matplotlib as mpl
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from kerbline.findings import Exhibit, Sweep
from kerbline.findings.drawing import WIDTH_IN, swept_keys
from kerbline.findings.statistics import Estimate, estimate
from kerbline.parked.reading import METRICS

SHOWN = [m for m in METRICS if m.name in ("cost", "delay_mean_s", "energy_per_task_j")]
MOST_LINES = 12
MARKERS = "osD^vP"
MEAN, GAP = "mean", "relative to the first line"


def overview(sweep: Sweep) -> list[Exhibit]:
    """A figure along each swept setting, with a line for each method and value of the others."""
    rows = sweep.metrics.filter(pl.col("metric").is_in([metric.name for metric in SHOWN]))
    rows, keys, found = rows.drop_nulls("value"), swept_keys(rows), []
    for along in [key for key in keys if rows[key].dtype.is_numeric()] or keys:
        others = [key for key in keys if key != along]
        named = others if others and len(sweep.colours) == 1 else ["method", *others]
        lines = rows.with_columns(line=pl.concat_str(named, separator=", "))
        if 0 < lines["line"].n_unique() <= MOST_LINES:
            found.append(_exhibit(_estimates(lines, along), along, named, sweep.colours))
    return found


def _estimates(lines: pl.DataFrame, along: str) -> pl.DataFrame:
    """Each line's means, and its gaps to the first line on the seeds that they share."""
    first = lines.filter(line=lines["line"][0]).select(along, "metric", "seed", first="value")
    gaps = lines.join(first, [along, "metric", "seed"], maintain_order="left").with_columns(
        value=(pl.col("value") - pl.col("first")) / pl.mean("first").over(along, "metric", "line")
    )
    kinds = {MEAN: lines} | ({GAP: gaps} if lines["line"].n_unique() > 1 else {})
    rows = [
        (kind, *group, *found)
        for kind, table in kinds.items()
        for group, own in table.group_by("metric", "line", along, maintain_order=True)
        if (found := estimate(dict(own.select("seed", "value").rows())))
    ]
    names = ["kind", "metric", "line", along, *Estimate._fields]
    return pl.DataFrame(rows, names, orient="row", infer_schema_length=None)


def _exhibit(data: pl.DataFrame, along: str, named: list[str], colours: dict[str, str]) -> Exhibit:
    lines, kinds = (data[name].unique(maintain_order=True).to_list() for name in ("line", "kind"))
    shades = mpl.colormaps["viridis"](np.linspace(0, 0.85, len(lines)))
    styles = {
        line: {"color": colours.get(line, shade), "marker": MARKERS[number % len(MARKERS)]}
        for number, (line, shade) in enumerate(zip(lines, shades, strict=True))
    }
    figure = Figure((WIDTH_IN, 0.7 + 2.2 * len(kinds)))
    panels = figure.subplots(len(kinds), len(SHOWN), sharex=True, squeeze=False)
    for kind, row in zip(kinds, panels, strict=True):
        for metric, panel in zip(SHOWN, row, strict=True):
            _draw(panel, data.filter(kind=kind, metric=metric.name), along, styles)
            panel.set_ylabel(metric.label if kind == MEAN else f"Relative to {lines[0]}")
            if kind == GAP:
                panel.yaxis.set_major_formatter(PercentFormatter(1))
    for panel in panels[-1]:
        panel.set_xlabel(along)
    handles = panels[0, 0].get_legend_handles_labels()
    figure.legend(*handles, title=", ".join(named), loc="outside upper center", ncols=6)
    caption = "Means over seeds, with 95% intervals."
    if GAP in kinds:
        caption += f" Below: the gap to the first line, {lines[0]}, paired by seed."
    title = f"Cost, delay and energy against {along}"
    return Exhibit(f"sweep-{along.replace('.', '-')}", title, caption, figure, data)


def _draw(panel: Axes, data: pl.DataFrame, along: str, styles: dict[str, dict[str, Any]]) -> None:
    for (line,), own in data.group_by("line", maintain_order=True):
        points = own.sort(along) if own[along].dtype.is_numeric() else own.cast({along: str})
        half = (points["high"].cast(float) - points["mean"]).to_numpy()
        at = points[along].to_list()
        panel.errorbar(at, points["mean"], half, label=line, ms=4, capsize=2, **styles[line])
