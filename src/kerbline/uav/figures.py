"""The UAV system's figures."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from kerbline.findings import Evidence, Exhibit, Sweep
from kerbline.findings.drawing import WIDTH_IN, trend
from kerbline.uav import curves
from kerbline.uav.animation import animation as animation
from kerbline.uav.config import OUTCOMES, STAGES, Study
from kerbline.uav.reading import METRICS, MOST_POINTS_DRAWN, STAGE_COLOURS

ACROSS_A_SWEEP = ("on_time_rate", "delay_mean_s", "energy_per_task_j", "budget_kept_rate")


def exhibits(study: Study, evidence: Evidence) -> list[Exhibit]:
    """A figure is left out when no method has the data for it."""
    if evidence.points > MOST_POINTS_DRAWN:
        return []
    found = curves.by_method(study, evidence)
    if not (tasks := evidence.table("tasks")).is_empty():
        found += [_delays(study, tasks, evidence.colours), _late_stages(tasks)]
    return [*found, _load(evidence.mean_notes("limits"))]


def overview(sweep: Sweep) -> list[Exhibit]:
    shown = [metric for metric in METRICS if metric.name in ACROSS_A_SWEEP]
    return trend(sweep.metrics, sweep.colours, *shown) + curves.by_point(sweep)


def _delays(study: Study, tasks: pl.DataFrame, colours: dict[str, str]) -> Exhibit:
    figure = Figure((WIDTH_IN, 3.2))
    panel = figure.subplots()
    longest_s = (
        tasks["deadline_s"].to_numpy().max() if study.tasks_file else study.tasks.deadline_s[1]
    )
    for (method,), own in tasks.group_by("method", maintain_order=True):
        delay_s, count = np.unique(own["delay_s"].drop_nulls().to_numpy(), return_counts=True)
        done = np.cumsum([0, *count, 0]) / len(own)
        panel.step(
            [0, *delay_s, longest_s], done, where="post", color=colours[method], label=method
        )
    panel.set(xlabel="Delay (s)", ylabel="Tasks done", xlim=(0, longest_s), ylim=(0, 1))
    panel.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside right upper")
    caption = "Late tasks are dropped and never done, so each curve ends at the share on time."
    return Exhibit("delays", "Delay distributions", caption, figure)


def _late_stages(tasks: pl.DataFrame) -> Exhibit:
    shares = tasks.group_by("method", maintain_order=True).agg(
        (pl.col("outcome") == outcome).mean().alias(stage)
        for stage, outcome in zip(STAGES, OUTCOMES, strict=False)
    )
    figure = Figure((WIDTH_IN, 1.1 + 0.28 * len(shares)))
    panel = figure.subplots()
    left = np.zeros(len(shares))
    for stage, colour in zip(STAGES, STAGE_COLOURS, strict=True):
        bars = panel.barh(shares["method"], shares[stage], left=left, color=colour, label=stage)
        left = left + shares[stage].to_numpy()
    panel.bar_label(bars, [f"{share:.1%}" for share in left], padding=3)
    panel.set(xlabel="Late tasks, of all tasks", xlim=(0, max(left.max(), 0.01) * 1.1))
    panel.xaxis.set_major_formatter(PercentFormatter(1))
    panel.invert_yaxis()
    figure.legend(loc="outside upper center", ncols=len(STAGES))
    caption = (
        "The stage that a task was in at its deadline. A method that gives up on a task leaves it "
        "where it stood, so this need not be the resource that was short."
    )
    return Exhibit("late-stages", "Where late tasks died", caption, figure)


def _load(limits: dict[str, float]) -> Exhibit:
    capacities = {
        "Uplink": limits["uplink_per_s"],
        "Backhaul": limits["backhaul_per_s"],
        "RSU CPU": limits["rsu_per_s"],
        "Both CPUs, within the budget": limits["processors_per_s"],
    }
    offered = limits["offered_per_s"]
    figure = Figure((WIDTH_IN, 2.2))
    panel = figure.subplots()
    colours = ["#CC6677" if capacity < offered else "#88CCEE" for capacity in capacities.values()]
    names = [f"{name}: {capacity:.3g}" for name, capacity in capacities.items()]
    panel.barh(names, list(capacities.values()), color=colours)
    panel.axvline(offered, label=f"load: {offered:.3g}", **curves.LIMIT_LINE)
    panel.set(xlabel="Capacity (mean tasks a second)")
    panel.invert_yaxis()
    figure.legend(loc="outside upper center")
    caption = (
        f"The load is {offered / limits['processors_per_s']:.0%} of what both CPUs can supply. "
        f"Alone in an idle system, sent whole to the RSU with the UAV above it, a task would take "
        f"{limits['idle_delay_s']:.3g} s on average and be on time "
        f"{limits['idle_on_time_rate']:.0%} of the time."
    )
    return Exhibit("load", "Load against capacity", caption, figure)
