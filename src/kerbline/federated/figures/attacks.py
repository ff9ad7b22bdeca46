"""Errors across a sweep of attacks."""

import numpy as np
import polars as pl
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from kerbline.federated.figures import bands
from kerbline.findings import DIVERGED, Exhibit, Sweep
from kerbline.findings.drawing import WIDTH_IN, swept_keys

KIND, FRACTION = "attack.kind", "attack.fraction"
MOST_PANELS = 4
MOST_ERROR = 1.3


def against_defences(sweep: Sweep) -> list[Exhibit]:
    if (errors := _errors(sweep)).is_empty():
        return []
    keys = [KIND, *(key for key in swept_keys(sweep.metrics) if key != KIND)]
    means = bands.over_seeds(errors, *keys)
    cases = means.with_columns(case=pl.concat_str(keys, separator=", "))
    table = cases.pivot("method", index="case", values="mean")
    values = table.drop("case").to_numpy()
    figure = Figure((WIDTH_IN, 1.2 + 0.24 * len(table)))
    panel = figure.subplots()
    least = float(np.clip(np.nanmin(values), 1e-6, 1))
    shades = LogNorm(least, 1.6 * least, clip=True)
    panel.imshow(values.clip(least, shades.vmax), "Reds", shades, aspect="auto")
    for (row, column), value in np.ndenumerate(values):
        ink = "white" if value > 1.3 * least else "black"
        panel.text(column, row, _in_words(value), ha="center", va="center", color=ink)
    panel.set_xticks(range(values.shape[1]), table.columns[1:], rotation=30 * (table.width > 7))
    panel.set_yticks(range(len(table)), table["case"], parse_math=False)
    panel.tick_params(top=True, labeltop=True, bottom=False, labelbottom=False, length=0)
    caption = (
        f"{bands.ERROR}, as a mean over seeds: at 1, nothing was learned. One seed is enough to "
        f"make it diverged. Rows give {' and '.join(keys)}."
    )
    return [Exhibit("attacks", "Attacks against defences", caption, figure, means)]


def by_fraction(sweep: Sweep) -> list[Exhibit]:
    errors = _errors(sweep)
    if {*swept_keys(sweep.metrics)} != {KIND, FRACTION}:
        return []
    if not 0 < errors[KIND].n_unique() <= MOST_PANELS:
        return []
    means, figure = bands.over_seeds(errors, KIND, FRACTION), Figure((WIDTH_IN, 3.4))
    kinds = means.partition_by(KIND)
    panels = figure.subplots(1, len(kinds), sharey=True, squeeze=False)[0]
    for panel, own in zip(panels, kinds, strict=True):
        bands.draw(panel, own.sort(FRACTION, maintain_order=True), FRACTION, sweep.colours, "o")
        panel.set(xlabel="Share of the vehicles that attack")
        panel.set_title(own[KIND][0], fontsize="medium")
    bands.finish(figure, MOST_ERROR)
    caption = f"{bands.BANDS} A line has no point where a seed diverged."
    return [Exhibit("malicious", "Error against the share of attackers", caption, figure, means)]


def _errors(sweep: Sweep) -> pl.DataFrame:
    """Infinite for a seed that diverged, so that no mean flatters a method by leaving it out."""
    rows = sweep.metrics.filter(pl.col("metric").is_in(["relative_wsade", DIVERGED]))
    return rows.with_columns(
        relative_wsade=pl.when(metric=DIVERGED).then(np.inf).otherwise("value")
    )


def _in_words(error: float) -> str:
    if np.isfinite(error):
        return f"{error:.3f}" if error < 10 else f"{error:.0f}"
    return "failed" if np.isnan(error) else DIVERGED
