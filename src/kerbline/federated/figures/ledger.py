"""What the ledger of one cell holds: the vehicles' reputations, and the DAG itself."""

import polars as pl
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from kerbline.findings import Exhibit
from kerbline.findings.drawing import WIDTH_IN

HONEST, MALICIOUS = "#0077BB", "#CC3311"
DRAWN_TRANSACTIONS = 70
TIME_BINS = 60


def reputations(updates: pl.DataFrame, cell: str) -> Exhibit:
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
    caption = f"A line for each vehicle, under {cell}."
    return Exhibit("reputation", "Reputation over time", caption, figure)


def dag(updates: pl.DataFrame, cell: str) -> Exhibit:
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
        f"Part of the ledger of {cell}. Each transaction approves two earlier ones, "
        f"and its area shows its cumulative weight. Of all {len(updates):,}, the RSU had to repair "
        f"{updates['repaired'].sum():,} that too few vehicles approved in time."
    )
    return Exhibit("dag", "The DAG", caption, figure)
