"""Running time against the number of vehicles."""

import numpy as np
from matplotlib.figure import Figure

from kerbline.federated.reading import SIMULATED_TIME, TIME_TO_TARGET
from kerbline.findings import Exhibit, Sweep
from kerbline.findings.drawing import WIDTH_IN, swept_keys

VEHICLES = "traffic.vehicles"
GROUP_WIDTH = 0.8


def by_vehicles(sweep: Sweep) -> list[Exhibit]:
    """Bars, because methods that choose the same vehicles take exactly the same time."""
    methods = sweep.metrics.filter(metric=SIMULATED_TIME.name)["method"].unique(maintain_order=True)
    if swept_keys(sweep.metrics) != [VEHICLES] or methods.is_empty():
        return []
    figure, width = Figure((WIDTH_IN, 3.2)), GROUP_WIDTH / len(methods)
    groups = np.arange(len(sweep.points))
    for panel, metric in zip(figure.subplots(1, 2), (SIMULATED_TIME, TIME_TO_TARGET), strict=True):
        for place, method in enumerate(methods):
            seeds = [p.evidence.comparison.values(method, metric.name) for p in sweep.points]
            times_s = [list(each.values()) or [np.nan] for each in seeds]
            low, mean, high = np.array([[min(t), np.mean(t), max(t)] for t in times_s]).T
            at, colour = groups + (place + 0.5) * width - GROUP_WIDTH / 2, sweep.colours[method]
            panel.bar(at, mean, width, color=colour, label=method)
            panel.vlines(at, low, high, "black", linewidth=0.8)
        panel.set_xticks(groups, [str(point.at[VEHICLES]) for point in sweep.points])
        panel.set(xlabel="Vehicles", ylabel=metric.label)
    figure.legend(*panel.get_legend_handles_labels(), loc="outside right upper")
    caption = (
        "To the last update, and until the error first met its target. Bars are means over seeds, "
        "on the right over those that met it; lines run from the lowest seed to the highest."
    )
    data = sweep.metrics.filter(
        sweep.metrics["metric"].is_in([SIMULATED_TIME.name, TIME_TO_TARGET.name])
    )
    return [Exhibit("times", "Running time", caption, figure, data)]
