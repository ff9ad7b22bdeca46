"""Lines through the mean of the seeds, in a band from the lowest seed to the highest."""

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kerbline.federated.config import CONSTANT_VELOCITY

BANDS = "Lines are means over seeds; bands run from the lowest seed to the highest."
ERROR = "WSADE over constant velocity's"


def over_seeds(errors: pl.DataFrame, *keys: str) -> pl.DataFrame:
    error = pl.col("relative_wsade")
    spread = {"mean": error.mean(), "lowest": error.min(), "highest": error.max()}
    return errors.group_by("method", *keys, maintain_order=True).agg(**spread, seeds=pl.len())


def draw(
    panel: Axes, means: pl.DataFrame, x: str, colours: dict[str, str], marker: str = ""
) -> None:
    for (method,), own in means.group_by("method", maintain_order=True):
        at, colour = own[x], colours[method]
        panel.plot(at, own["mean"], color=colour, label=method, marker=marker)
        panel.fill_between(at, own["lowest"], own["highest"], color=colour, alpha=0.15, lw=0)
    panel.axhline(1, color="black", linestyle=":", linewidth=1, label=CONSTANT_VELOCITY)


def finish(figure: Figure, most: float) -> None:
    """One scale that stops at `most`, so that a method which runs away hides no other."""
    first = figure.axes[0]
    least = min(panel.dataLim.y0 for panel in figure.axes)
    first.set(ylabel=ERROR, ylim=(least - 0.02, min(first.get_ylim()[1], most)))
    lines = {line.get_label(): line for panel in figure.axes for line in panel.lines}
    figure.legend(lines.values(), list(map(str, lines)), loc="outside right upper")
