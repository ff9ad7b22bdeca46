"""What the systems' figures share."""

from typing import Any

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kerbline.findings import Exhibit, Metric

WIDTH_IN = 9.0
BANDS = "Lines are means over seeds; bands run from the lowest seed to the highest."
LOG_SPAN = 100  # values this many times apart get a logarithmic axis


def swept_keys(metrics: pl.DataFrame) -> list[str]:
    return [key for key in metrics.columns if key not in ("method", "seed", "metric", "value")]


def over_seeds(rows: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """The mean, lowest and highest `value` of each group, as `band` draws them."""
    value = pl.col("value")
    groups = rows.drop_nulls("value").group_by(keys, maintain_order=True)
    return groups.agg(mean=value.mean(), lowest=value.min(), highest=value.max())


def band(panel: Axes, points: pl.DataFrame, along: str, colour: Any, **line: Any) -> None:
    points = points.sort(along) if points[along].dtype.is_numeric() else points.cast({along: str})
    at = points[along].to_list()
    panel.plot(at, points["mean"], color=colour, **line)
    panel.fill_between(at, points["lowest"], points["highest"], color=colour, alpha=0.2, lw=0)


def trend(metrics: pl.DataFrame, colours: dict[str, str], *shown: Metric) -> list[Exhibit]:
    """Metrics against the swept setting, if just one is swept. The first names the figure."""
    keys = swept_keys(metrics)
    if len(keys) != 1 or metrics.filter(metric=shown[0].name).is_empty():
        return []
    (along,), at = keys, metrics[keys[0]]
    rows = metrics.filter(pl.col("metric").is_in([metric.name for metric in shown]))
    data = over_seeds(rows, "metric", "method", along)
    figure = Figure((WIDTH_IN, 3.2))
    (panels,) = figure.subplots(1, len(shown), sharex=True, squeeze=False)
    for metric, panel in zip(shown, panels, strict=True):
        lines = data.filter(metric=metric.name).group_by("method", maintain_order=True)
        for (method,), points in lines:
            band(panel, points, along, colours[method], label=method, marker="o", ms=4)
        panel.set(xlabel=along, ylabel=metric.label)
    if at.dtype.is_numeric() and 0 < LOG_SPAN * at.to_numpy().min() <= at.to_numpy().max():
        panels[0].set_xscale("log")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=6)
    title = f"{shown[0].label if len(shown) == 1 else 'Results'} across the sweep"
    return [Exhibit(f"sweep-{shown[0].name}", title, BANDS, figure, data)]
