"""Learning curves: against simulated time at one point, and against rounds across a sweep."""

from statistics import fmean

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kerbline.federated.config import CENTRALISED
from kerbline.federated.figures import bands
from kerbline.federated.measures import rounds_of
from kerbline.findings import Evidence, Exhibit, Sweep, Swept
from kerbline.findings.drawing import WIDTH_IN

MOST_PANELS = 4
MOST_ERROR = 1.15


def against_time(evidence: Evidence) -> list[Exhibit]:
    if (curves := evidence.table("curve")).is_empty():
        return []
    aligned = pl.concat(map(_on_one_clock, curves.partition_by("method")))
    means, figure = bands.over_seeds(aligned, "time_s"), Figure((WIDTH_IN, 3.6))
    panel = figure.subplots()
    _draw(panel, means, "time_s", evidence)
    panel.set(xlabel="Simulated time (s)", xlim=0)
    bands.finish(figure, MOST_ERROR)
    caption = (
        f"On the held-out windows. {bands.BANDS} Every method has the same number of updates, so "
        "a line ends sooner if its vehicles wait less."
    )
    return [Exhibit("errors", "Error against simulated time", caption, figure, means)]


def against_rounds(sweep: Sweep) -> list[Exhibit]:
    if len(sweep.points) > MOST_PANELS:
        return []
    if not (points := [p for p in sweep.points if not p.evidence.table("curve").is_empty()]):
        return []
    figure, drawn = Figure((WIDTH_IN, 3.4)), []
    panels = figure.subplots(1, len(points), sharey=True, squeeze=False)[0]
    for panel, point in zip(panels, points, strict=True):
        label = "\n".join(f"{key} = {value}" for key, value in point.at.items())
        drawn.append(_by_round(point).with_columns(point=pl.lit(label)))
        _draw(panel, drawn[-1], "round", point.evidence)
        panel.set(xlabel="Round", xlim=0)
        panel.set_title(label, fontsize="medium", parse_math=False)
    bands.finish(figure, MOST_ERROR)
    caption = f"On the held-out windows. {bands.BANDS}"
    return [Exhibit("rounds", "Error against rounds", caption, figure, pl.concat(drawn))]


def _on_one_clock(curves: pl.DataFrame) -> pl.DataFrame:
    """One method's seeds, at the same moments."""
    seeds = curves.partition_by("seed")
    time_s = np.linspace(0, fmean(seed["time_s"][-1] for seed in seeds), 100)
    errors = [np.interp(time_s, seed["time_s"], seed["relative_wsade"]) for seed in seeds]
    both = {"time_s": np.tile(time_s, len(seeds)), "relative_wsade": np.concatenate(errors)}
    return pl.DataFrame(both).with_columns(method=pl.lit(curves["method"][0]))


def _by_round(point: Swept) -> pl.DataFrame:
    curves = point.evidence.table("curve").partition_by("method", "seed")
    timed = (own.with_columns(round=rounds_of(point.study.federation, own)) for own in curves)
    return bands.over_seeds(pl.concat(timed), "round").sort("round", maintain_order=True)


def _draw(panel: Axes, means: pl.DataFrame, x: str, evidence: Evidence) -> None:
    bands.draw(panel, means, x, evidence.colours)
    if central := evidence.comparison.estimate(CENTRALISED, "relative_wsade"):
        panel.axhline(central.mean, color="black", ls="--", linewidth=1, label=CENTRALISED)
