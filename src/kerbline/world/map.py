"""A picture of a trace, with the area that a run would use."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from kerbline.errors import InputError
from kerbline.world.trace import Trace

MOST_DOTS = 200_000


def draw_map(trace: Trace, corner_m: np.ndarray, side_m: float, path: Path) -> None:
    xy_m = trace.xy_m[:: 1 + len(trace.xy_m) // MOST_DOTS]
    x, y = trace.as_written(corner_m + side_m / 2)
    figure = Figure(figsize=(11, 5.5), layout="constrained")
    whole, area = figure.subplots(1, 2)
    dot = float(np.clip(20_000 / len(xy_m), 0.5, 12))
    for axes in (whole, area):
        axes.scatter(*xy_m.T, s=dot, color="#0072b2", alpha=0.5, linewidths=0, rasterized=True)
        axes.add_patch(
            Rectangle(tuple(corner_m), side_m, side_m, fill=False, color="#d55e00", lw=2)
        )
        axes.set(xlabel="east (m)", ylabel="north (m)")
        axes.ticklabel_format(style="plain", useOffset=False)
        axes.locator_params(nbins=5)
    whole.set_aspect("equal", adjustable="datalim")
    whole.set_title(f"{len(trace.names):,} vehicles over {trace.duration_s:,.0f} s")
    xlim, ylim = corner_m[:, None] + side_m * np.array([[-0.05, 1.05]])
    area.set(xlim=xlim, ylim=ylim, aspect="equal")
    area.set_title(f"The area: {side_m:g} m around ({x:.7g}, {y:.7g})")
    try:
        figure.savefig(path, dpi=150)
    except OSError as error:
        raise InputError(f"Cannot write the map {path}: {error.strerror}.") from None
