"""Learning curves: of each method at one point, or of one method across a sweep."""

from typing import Any

import matplotlib as mpl
import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from kerbline.findings import Evidence, Exhibit, Sweep
from kerbline.findings.drawing import BANDS, WIDTH_IN, band, over_seeds
from kerbline.uav.config import Study

PANELS = {
    "on_time_per_s": "Reward (tasks on time a second)",
    "power_w": "Mean power (W)",
    "multiplier_per_j": "Multiplier or penalty (tasks/J)",
}
MOST_POINTS = 60
MOST_LINES = 12
LIMIT_LINE: dict[str, Any] = {"color": "black", "linestyle": "--", "linewidth": 1}
CAPTION = (
    f"On the training stretch, with exploration noise and no guard. {BANDS} Reward dips where one "
    "episode ends and the next begins, because queues are empty there."
)


def by_method(study: Study, evidence: Evidence) -> list[Exhibit]:
    if (curves := evidence.table("learning")).is_empty():
        return []
    data = _thinned(curves.rename({"method": "line"}))
    figure = _figure(data, evidence.colours, {study.uav.budget_w})
    return [Exhibit("learning", "Learning curves", CAPTION, figure, data)]


def by_point(sweep: Sweep) -> list[Exhibit]:
    """Of the first learner."""
    found = {
        ", ".join(map(str, point.at.values())): curves
        for point in sweep.points[: MOST_LINES + 1]
        if not (curves := point.evidence.table("learning")).is_empty()
    }
    if not 0 < len(found) <= MOST_LINES:
        return []
    curves = pl.concat(own.with_columns(line=pl.lit(line)) for line, own in found.items())
    method = curves["method"][0]
    data = _thinned(curves.filter(method=method))
    shades = mpl.colormaps["viridis"](np.linspace(0, 0.85, len(found)))
    budgets_w = {point.study.uav.budget_w for point in sweep.points}
    figure = _figure(data, dict(zip(found, shades, strict=True)), budgets_w)
    figure.legends[0].set_title(", ".join(sweep.points[0].at))
    return [Exhibit("sweep-learning", f"Learning curves of {method}", CAPTION, figure, data)]


def _thinned(curves: pl.DataFrame) -> pl.DataFrame:
    updates = pl.col("updates").cast(pl.Int64)
    bucket = (updates - 1) * MOST_POINTS // updates.max().over("line")
    points = curves.group_by("line", "seed", bucket.alias("bucket"), maintain_order=True).agg(
        updates.max(), pl.col(*PANELS).mean()
    )
    rows = points.unpivot(list(PANELS), index=["line", "updates"], variable_name="quantity")
    return over_seeds(rows, "quantity", "line", "updates")


def _figure(data: pl.DataFrame, colours: dict[str, Any], budgets_w: set[float]) -> Figure:
    figure = Figure((WIDTH_IN, 3.1))
    panels = dict(zip(PANELS, figure.subplots(1, len(PANELS)), strict=True))
    for (quantity, line), points in data.group_by("quantity", "line", maintain_order=True):
        marker = "." * (len(points) < 5)
        band(panels[quantity], points, "updates", colours[line], label=line, marker=marker)
    for quantity, panel in panels.items():
        panel.set(xlabel="Updates", ylabel=PANELS[quantity])
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
    power = panels["power_w"]
    if len(budgets_w) == 1:
        power.axhline(*budgets_w, label="budget", **LIMIT_LINE)
    figure.legend(*power.get_legend_handles_labels(), loc="outside upper center", ncols=7)
    return figure
