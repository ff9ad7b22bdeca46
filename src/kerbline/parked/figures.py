"""The parked-vehicle system's figures at one point of a sweep."""

import math

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, PercentFormatter, ScalarFormatter

from kerbline.findings import Evidence, Exhibit
from kerbline.findings.drawing import WIDTH_IN
from kerbline.parked.config import Study
from kerbline.parked.sweeps import overview
from kerbline.privacy.observer import locating_error_m

__all__ = ["animation", "exhibits", "overview"]

MANY_POINTS = 6  # a sweep gets one figure a point, and a longer one none
REPORTS = (1, 3, 10, 30, 100, 300, 1000, 3600)
ORANGE, TEAL, BLUE = "#EE7733", "#009988", "#0077BB"


def exhibits(study: Study, evidence: Evidence) -> list[Exhibit]:
    """A figure is left out when no method has the data for it."""
    if evidence.points > MANY_POINTS or (tasks := evidence.table("tasks")).is_empty():
        return []
    found, colours = [_costs(evidence.table("slots"))], evidence.colours
    if evidence.points > 1:
        return found
    found += [_delays(tasks, colours), _consensus(_of_first(evidence.table("options"), "method"))]
    if study.privacy.protected and not study.printed.enabled:
        found.append(_privacy(study, _of_first(evidence.table("snapshot"), "method", "seed")))
    curves = evidence.table("learning")
    return found if curves.is_empty() else [*found, _learning(curves, colours)]


def animation(study: Study, evidence: Evidence) -> None:
    """The map of beliefs stands in for one."""


def _of_first(table: pl.DataFrame, *columns: str) -> pl.DataFrame:
    return table.filter(**{column: table[column][0] for column in columns})


def _costs(slots: pl.DataFrame) -> Exhibit:
    kinds = {"offloading": BLUE, "consensus": ORANGE, "privacy": TEAL}
    shares = slots.group_by("method", "seed", maintain_order=True).agg(
        (pl.sum(f"{kind}_cost") / pl.sum("tasks")).fill_nan(None).alias(kind) for kind in kinds
    )
    shares = shares.group_by("method", maintain_order=True).mean()
    figure = Figure((WIDTH_IN, 1.1 + 0.28 * len(shares)))
    panel, left = figure.subplots(), np.zeros(len(shares))
    for kind, colour in kinds.items():
        bars = panel.barh(shares["method"], shares[kind], left=left, color=colour, label=kind)
        left = left + shares[kind].to_numpy()
    panel.bar_label(bars, [f"{total:,.3f}" for total in left], padding=3)
    panel.set(xlabel="Cost per task", xlim=(0, left.max() * 1.08))
    panel.invert_yaxis()
    figure.legend(loc="outside upper center", ncols=len(kinds))
    caption = "Means over seeds. Offloading includes the penalty for broken limits."
    return Exhibit("costs", "Where the cost goes", caption, figure)


def _delays(tasks: pl.DataFrame, colours: dict[str, str]) -> Exhibit:
    figure = Figure((WIDTH_IN, 3.2))
    panel, shares = figure.subplots(), np.linspace(0.005, 0.995, 199)
    for (method,), own in tasks.group_by("method", maintain_order=True):
        delay_s = np.quantile(own["offloading_s"] + own["consensus_s"], shares)
        panel.plot(delay_s, shares, color=colours[method], label=method)
    panel.set(xlabel="Delay (s)", ylabel="Tasks done", xscale="log", ylim=(0, 1))
    panel.xaxis.set(major_locator=LogLocator(subs=(1, 2, 3, 5, 7)), major_formatter="{x:g}")
    panel.xaxis.set_minor_formatter("")
    panel.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside right upper")
    caption = (
        "From a task's arrival until its result is back and its record is committed. A long tail "
        "is the wait for the next epoch, after a committee has stalled."
    )
    return Exhibit("delays", "Delay distributions", caption, figure)


def _consensus(options: pl.DataFrame) -> Exhibit:
    means = options.group_by("committee_size", "block_records").agg(pl.mean("running", "cost"))
    best = means.sort("cost", "committee_size", "block_records").row(0, named=True)
    figure = Figure((WIDTH_IN, 3.0))
    labels = {"committee_size": "Committee size", "block_records": "Records in a block"}
    for panel, name, held in zip(figure.subplots(1, 2), labels, reversed(labels), strict=True):
        line = means.filter(**{held: best[held]}).sort(name)
        at = line[name].cast(str)
        panel.plot(at, line["cost"], color=ORANGE, marker="o", label="with the risk of a stall")
        panel.plot(at, line["running"], color=BLUE, marker=".", ls="--", label="without")
        panel.set(xlabel=labels[name], ylabel="Consensus cost per task")
        panel.set_ylim(0, min(line["cost"].to_numpy().max(), 4 * best["cost"]) * 1.1 or None)
    figure.legend(*panel.get_legend_handles_labels(), loc="outside upper center", ncols=2)
    caption = (
        f"Modelled, in {options['method'][0]}'s system. A committee of {best['committee_size']} "
        f"with blocks of {best['block_records']} records cost least; each panel holds the other "
        "choice there. A small committee stalls more often, and a large block waits to fill."
    )
    return Exhibit("consensus", "The upper layer's choices", caption, figure)


def _privacy(study: Study, snapshot: pl.DataFrame) -> Exhibit:
    figure = Figure((WIDTH_IN, 3.8))
    area, panel = figure.subplots(1, 2, width_ratios=(1, 1.15))
    _map(area, snapshot, study.traffic.area_side_m)
    epsilon = study.privacy.epsilon
    remembered_m, fresh_m = locating_error_m(REPORTS, epsilon)
    panel.loglog(REPORTS, remembered_m, color=TEAL, label="one remembered report")
    panel.loglog(REPORTS, fresh_m, color=ORANGE, ls="--", label="fresh noise each time")
    panel.set(xlabel="Reports kept by the observer", ylabel="Its median error (m)")
    for axis in (panel.xaxis, panel.yaxis):
        axis.set_major_formatter(ScalarFormatter())
    panel.legend(loc="lower left")
    # A user that stands still gives fresh reports of one place until its budget is spent.
    standing_m = locating_error_m([math.ceil(study.privacy.budget / epsilon)], epsilon).fresh_m[0]
    caption = (
        "Left: true positions in one slot, with a line from each parked car to where the planner "
        "believes it is. Right: an observer who keeps every report of a parked car, at epsilon "
        f"{epsilon:g} per 100 m, stays {remembered_m[0]:,.0f} m off. Given fresh noise each time "
        f"it would be {fresh_m[-1]:,.1f} m off after {REPORTS[-1]:,} reports. A user that stood "
        f"still and spent its whole budget would be located to {standing_m:,.0f} m."
    )
    return Exhibit("privacy", "What the planner and an observer know", caption, figure)


def _map(panel: Axes, snapshot: pl.DataFrame, side_m: float) -> None:
    cars = snapshot.filter(kind="parked car")
    ends = (cars.select(f"{axis}_m", f"believed_{axis}_m").to_numpy().T for axis in "xy")
    panel.plot(*ends, color=TEAL, lw=0.6, alpha=0.6)
    styles = {
        "user": (".", "grey", 12),
        "parked car": ("s", TEAL, 14),
        "roadside unit": ("^", "k", 50),
    }
    for kind, (marker, colour, size) in styles.items():
        own = snapshot.filter(kind=kind)
        panel.scatter(own["x_m"], own["y_m"], size, colour, marker=marker, label=kind, zorder=3)
    panel.set(xlim=(0, side_m), ylim=(0, side_m), aspect=1, xlabel="East (m)", ylabel="North (m)")
    panel.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, columnspacing=0.5)


def _learning(curves: pl.DataFrame, colours: dict[str, str]) -> Exhibit:
    figure = Figure((WIDTH_IN, 3.0))
    panel = figure.subplots()
    curves = curves.with_columns(
        excess=pl.col("trial_cost") / pl.min("trial_cost").over("method", "seed") - 1
    )
    for (method,), curve in curves.group_by("method", maintain_order=True):
        points = curve.group_by("updates").agg("excess").sort("updates")
        updates, seeds, colour = points["updates"], points["excess"].list, colours[method]
        panel.plot(updates, seeds.mean(), color=colour, label=method, marker=".")
        panel.fill_between(updates, seeds.min(), seeds.max(), color=colour, alpha=0.1, lw=0)
    panel.set(xlabel="Updates of the lower layer", ylabel="Cost above the best checkpoint's")
    panel.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside right upper")
    caption = (
        "Each checkpoint, on the tuning episodes, with no exploration. Lines are means over seeds; "
        "bands run from the lowest seed to the highest."
    )
    return Exhibit("learning", "Learning curves", caption, figure)
