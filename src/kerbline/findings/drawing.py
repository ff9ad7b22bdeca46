"""What the systems' figures share."""

import polars as pl
from matplotlib.figure import Figure

from kerbline.findings import Exhibit, Metric

WIDTH_IN = 9.0


def swept_keys(metrics: pl.DataFrame) -> list[str]:
    return [key for key in metrics.columns if key not in ("method", "seed", "metric", "value")]


def trend(metrics: pl.DataFrame, colours: dict[str, str], metric: Metric) -> list[Exhibit]:
    """A metric against the swept setting, if just one is swept."""
    rows, keys = metrics.filter(metric=metric.name), swept_keys(metrics)
    if len(keys) != 1 or rows.is_empty():
        return []
    figure = Figure((WIDTH_IN, 3.2))
    panel = figure.subplots()
    for (method,), own in rows.group_by("method", maintain_order=True):
        points = own.group_by(keys, maintain_order=True).agg("value")
        points = points.sort(keys) if points[keys[0]].dtype.is_numeric() else points
        at, seeds, colour = points[keys[0]].to_list(), points["value"].list, colours[method]
        panel.plot(at, seeds.mean(), color=colour, label=method, marker="o")
        panel.fill_between(at, seeds.min(), seeds.max(), color=colour, alpha=0.2, lw=0)
    panel.set(xlabel=keys[0], ylabel=metric.label)
    figure.legend(loc="outside right upper")
    caption = "Lines are means over seeds; bands run from the lowest seed to the highest."
    return [Exhibit(f"sweep-{metric.name}", f"{metric.label} across the sweep", caption, figure)]
