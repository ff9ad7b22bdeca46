"""What a trained model predicts, and how its error depends on the crowd."""

import polars as pl
from matplotlib.figure import Figure

from kerbline.federated.data.windows import SEEN
from kerbline.federated.figures import bands
from kerbline.findings import Evidence, Exhibit
from kerbline.findings.drawing import WIDTH_IN

PAST, TRUTH, PREDICTED = "#888888", "#0077BB", "#EE7733"
THIRDS = ("light", "moderate", "congested")


def trajectories(scenes: pl.DataFrame, cell: str) -> Exhibit:
    figure, parts = Figure((WIDTH_IN, 3.5)), scenes.partition_by("scene")
    for panel, scene in zip(figure.subplots(1, len(parts), squeeze=False)[0], parts, strict=True):
        for agent in scene.partition_by("agent"):
            seen, ahead = agent.head(SEEN), agent.slice(SEEN - 1)
            lines = [
                *panel.plot(seen["x_m"], seen["y_m"], "-o", color=PAST, markevery=[-1], ms=3),
                *panel.plot(ahead["x_m"], ahead["y_m"], color=TRUTH),
                *panel.plot(ahead["predicted_x_m"], ahead["predicted_y_m"], "--", color=PREDICTED),
            ]
        panel.set(xlabel="x (m)", ylabel="y (m)")
        panel.set_aspect("equal", adjustable="datalim")
    figure.legend(
        lines, ["seen", "what happened", "predicted"], loc="outside upper center", ncols=3
    )
    caption = f"Held-out scenes, from quiet to crowded, as predicted by {cell}."
    return Exhibit("trajectories", "Predicted trajectories", caption, figure, scenes)


def crowds(evidence: Evidence) -> list[Exhibit]:
    """Only where the scenes fill three thirds, and the fullest holds twice the emptiest."""
    errors = evidence.table("crowds")
    if errors.is_empty() or errors["third"].n_unique() < len(THIRDS):
        return []
    sizes = errors.group_by("third").agg(pl.min("fewest"), pl.max("most")).sort("third")
    if sizes["most"][-1] < 2 * sizes["fewest"][0]:
        return []
    labels = [f"{THIRDS[third]}\n{fewest} to {most} agents" for third, fewest, most in sizes.rows()]
    figure = Figure((WIDTH_IN, 2.8))
    panel = figure.subplots()
    bands.draw(panel, bands.over_seeds(errors, "third"), "third", evidence.colours, "o")
    panel.set_xticks(range(len(labels)), labels)
    bands.finish(figure, 1.15)
    caption = f"The held-out windows in thirds, by the agents in their scene. {bands.BANDS}"
    return [Exhibit("crowds", "Error from light traffic to congested", caption, figure, errors)]
