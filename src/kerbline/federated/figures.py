"""The federated system's figures."""

from statistics import fmean

import numpy as np
import polars as pl
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from kerbline.federated.config import CENTRALISED, CONSTANT_VELOCITY, Study
from kerbline.federated.data.windows import SEEN
from kerbline.federated.reading import WSADE
from kerbline.findings import Evidence, Exhibit, Sweep
from kerbline.findings.drawing import WIDTH_IN, swept_keys, trend

HONEST, MALICIOUS = "#0077BB", "#CC3311"
MOST_POINTS_IN_FULL = 4
DRAWN_TRANSACTIONS = 70
TIME_BINS = 60


def exhibits(study: Study, evidence: Evidence) -> list[Exhibit]:
    """Those that some method has the data for. A long sweep has only its overview."""
    if evidence.points > MOST_POINTS_IN_FULL:
        return []
    curves, dag, scenes = (evidence.table(name) for name in ("curve", "dag", "scenes"))
    found = [] if curves.is_empty() else [_errors(curves, evidence)]
    if not dag.is_empty():
        updates = evidence.table("updates").join(_first_cell(dag), ["method", "seed", "number"])
        found += [_reputations(updates), _dag(updates)]
    return found if scenes.is_empty() else [*found, _trajectories(_first_cell(scenes))]


def overview(sweep: Sweep) -> list[Exhibit]:
    metrics, colours, _ = sweep
    if "attack.kind" not in metrics:
        return trend(metrics, colours, WSADE)
    others = [key for key in swept_keys(metrics) if key != "attack.kind"]
    errors = metrics.filter(metric="relative_wsade").with_columns(
        case=pl.concat_str("attack.kind", *others, separator=", ")
    )
    return [] if errors.is_empty() else [_attacks(errors, others)]


def animation(study: Study, evidence: Evidence) -> None:
    """There is nothing to replay."""


def _first_cell(table: pl.DataFrame) -> pl.DataFrame:
    return table.filter(method=table["method"][0], seed=table["seed"][0])


def _attacks(errors: pl.DataFrame, others: list[str]) -> Exhibit:
    table = errors.pivot("method", index="case", values="value", aggregate_function="mean")
    values = table.drop("case").to_numpy()
    figure = Figure((WIDTH_IN, 1.2 + 0.24 * len(table)))
    panel = figure.subplots()
    least = max(np.nanmin(values), 1e-6)
    panel.imshow(values.clip(least), "Reds", LogNorm(least, 1.6 * least, clip=True), aspect="auto")
    for (row, column), value in np.ndenumerate(values):
        words = "diverged" if np.isnan(value) else f"{value:.3f}" if value < 10 else f"{value:.3g}"
        ink = "white" if value > 1.3 * least else "black"
        panel.text(column, row, words, ha="center", va="center", color=ink)
    panel.set_xticks(range(values.shape[1]), table.columns[1:], rotation=30 * (table.width > 7))
    panel.set_yticks(range(len(table)), table["case"], parse_math=False)
    panel.tick_params(top=True, labeltop=True, bottom=False, labelbottom=False, length=0)
    caption = (
        "WSADE over constant velocity's, as a mean over seeds: at 1, nothing was learned. Rows "
        f"give {' and '.join(['attack.kind', *others])}."
    )
    return Exhibit("attacks", "Attacks against defences", caption, figure)


def _errors(curves: pl.DataFrame, evidence: Evidence) -> Exhibit:
    figure = Figure((WIDTH_IN, 3.6))
    panel = figure.subplots()
    for (method,), own in curves.group_by("method", maintain_order=True):
        seeds = own.partition_by("seed")
        time_s = np.linspace(0, np.mean([seed["time_s"][-1] for seed in seeds]), 100)
        error = np.array([np.interp(time_s, s["time_s"], s["relative_wsade"]) for s in seeds])
        colour = evidence.colours[method]
        panel.plot(time_s, error.mean(axis=0), color=colour, label=method)
        panel.fill_between(time_s, error.min(0), error.max(0), color=colour, alpha=0.15, lw=0)
    panel.axhline(1, color="black", linestyle=":", linewidth=1, label=CONSTANT_VELOCITY)
    if central := list(evidence.comparison.values(CENTRALISED, "relative_wsade").values()):
        panel.axhline(fmean(central), color="black", ls="--", linewidth=1, label=CENTRALISED)
    panel.set(xlabel="Simulated time (s)", ylabel="WSADE over constant velocity's")
    best = np.nanmin([*curves["relative_wsade"], *central, 1])
    panel.set(xlim=0, ylim=(best - 0.02, min(panel.get_ylim()[1], 1.15)))
    figure.legend(loc="outside right upper")
    caption = (
        "On the held-out windows. Lines are means over seeds; bands run from the lowest seed to "
        "the highest. Every method has the same number of updates, so a line ends sooner if its "
        "vehicles wait less."
    )
    return Exhibit("errors", "Error against simulated time", caption, figure)


def _reputations(updates: pl.DataFrame) -> Exhibit:
    figure = Figure((WIDTH_IN, 3.0))
    panel = figure.subplots()
    stretch = (pl.col("judged_s") / pl.col("judged_s").max() * TIME_BINS).floor()
    for (_,), own in updates.with_columns(stretch=stretch).group_by("vehicle", maintain_order=True):
        means = own.group_by("stretch").agg(pl.mean("judged_s", "trust")).sort("stretch")
        colour = MALICIOUS if own["malicious"].any() else HONEST
        panel.plot(means["judged_s"], means["trust"], color=colour, alpha=0.4, linewidth=0.8)
    for label, colour in {"honest": HONEST, "attacker": MALICIOUS}.items():
        panel.plot([], color=colour, label=label)
    panel.set(xlabel="Simulated time (s)", ylabel="Reputation", xlim=0, ylim=(-0.02, 1.02))
    figure.legend(loc="outside right upper")
    caption = f"A line for each vehicle, under {_named(updates)}."
    return Exhibit("reputation", "Reputation over time", caption, figure)


def _dag(updates: pl.DataFrame) -> Exhibit:
    drawn = updates.sort("sent_s").slice(len(updates) * 3 // 5, DRAWN_TRANSACTIONS)
    edges = drawn.explode("parent_s", "parent_vehicle", empty_as_null=False).fill_null(-1)
    edges = edges.filter(pl.col("parent_s") >= pl.col("sent_s").min())
    ends = edges.select("sent_s", "vehicle", "parent_s", "parent_vehicle").to_numpy()
    figure = Figure((WIDTH_IN, 3.6))
    panel = figure.subplots()
    panel.add_collection(LineCollection(list(ends.reshape(-1, 2, 2)), color="#BBBBBB", lw=0.6))
    for (malicious, kept), own in drawn.group_by(
        "malicious", kept=pl.col("credit") > 0, maintain_order=True
    ):
        colour = MALICIOUS if malicious else HONEST
        panel.scatter(
            own["sent_s"],
            own["vehicle"],
            12 + 8 * own["cumulative_weight"],
            colour if kept else "white",
            edgecolors=colour,
            zorder=2,
            label=f"{'malicious' if malicious else 'honest'}, {'accepted' if kept else 'revoked'}",
        )
    panel.set(xlabel="Simulated time (s)", ylabel="Vehicle (the RSU is -1)")
    figure.legend(loc="outside upper center", ncols=4)
    caption = (
        f"Part of the ledger of {_named(updates)}. Each transaction approves two earlier ones, "
        f"and its area shows its cumulative weight. Of all {len(updates):,}, the RSU had to repair "
        f"{updates['repaired'].sum():,} that too few vehicles approved in time."
    )
    return Exhibit("dag", "The DAG", caption, figure)


def _trajectories(scenes: pl.DataFrame) -> Exhibit:
    figure, parts = Figure((WIDTH_IN, 3.5)), scenes.partition_by("scene")
    for panel, scene in zip(figure.subplots(1, len(parts), squeeze=False)[0], parts, strict=True):
        for agent in scene.partition_by("agent"):
            seen, ahead = agent.head(SEEN), agent.slice(SEEN - 1)
            lines = [
                *panel.plot(seen["x_m"], seen["y_m"], "-o", color="#888888", markevery=[-1], ms=3),
                *panel.plot(ahead["x_m"], ahead["y_m"], color=HONEST),
                *panel.plot(ahead["predicted_x_m"], ahead["predicted_y_m"], "--", color="#EE7733"),
            ]
        panel.set(xlabel="x (m)", ylabel="y (m)")
        panel.set_aspect("equal", adjustable="datalim")
    figure.legend(
        lines, ["seen", "what happened", "predicted"], loc="outside upper center", ncols=3
    )
    caption = f"Held-out scenes, from quiet to crowded, as predicted by {_named(scenes)}."
    return Exhibit("trajectories", "Predicted trajectories", caption, figure)


def _named(table: pl.DataFrame) -> str:
    return f"{table['method'][0]} on seed {table['seed'][0]}"
