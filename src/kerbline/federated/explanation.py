"""Why one vehicle's updates were accepted or refused, in words and numbers."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from kerbline.federated.config import Study

LABELS = {"staleness": "staleness", "credit": "share", "trust": "reputation"}


def explained(study: Study, updates: pl.DataFrame, vehicle: int) -> Iterator[str]:
    """`updates` is one cell's table. The summary comes last, where a terminal leaves it in view."""
    own, measures = updates.filter(vehicle=vehicle), _meanings(study)
    measures = {name: meaning for name, meaning in measures.items() if name in updates}
    for update in own.iter_rows(named=True):
        yield _line(update, [*LABELS, *measures])
    yield from ["", *(f"{name}: {meaning}" for name, meaning in measures.items())] * bool(measures)
    accepted, refused = (own.filter(kept) for kept in (pl.col("credit") > 0, pl.col("credit") == 0))
    credit, everyone = own["credit"].sum(), updates["credit"].sum() or 1
    yield (
        f"\nVehicle {vehicle} was chosen {len(own)} times: {len(accepted)} updates were accepted, "
        f"{len(refused)} refused and {own['credit'].null_count()} lost. It is credited with "
        f"{float(credit) / float(everyone):.1%} of all that was aggregated."
    )
    for reason, count in refused["reason"].value_counts(sort=True).iter_rows():
        yield f"  {count} refused because {reason}."
    if attacks := own["malicious"].sum():
        yield f"It attacked in {attacks} of them. The simulation knows this; the RSU did not."


def _line(update: dict[str, Any], names: list[str]) -> str:
    outcome = "lost" if update["credit"] is None else "accepted" if update["credit"] else "refused"
    numbers = ", ".join(
        f"{LABELS.get(name, name)} {update[name]:.3g}"
        for name in names
        if update.get(name) is not None
    )
    opening = f"{update['began_s']:7.1f} s  update {update['number']} {outcome}: {update['reason']}"
    return f"{opening} ({numbers})" if numbers else opening


def _meanings(study: Study) -> dict[str, str]:
    defence = study.defence
    return {
        "length": "over that of the RSU's own update; clipped at, and held against it above, "
        f"{defence.longest:g}",
        "skew": "the most that a layer's share of that length exceeds its share in the RSU's; "
        f"held against it above {defence.most_skew:g}",
        "harm": "the rise in the RSU's loss, in standard errors beyond the usual; held against it "
        f"above {defence.most_harm:g}",
        "response": "how hard it pulls a straying model back; held against it below 0",
        "likeness": "the cosine between this vehicle's recent updates and the nearest other's; "
        f"held against it above {defence.most_likeness:g}",
        "twins": "how many vehicles share its vote",
        "structure": "how like the others' its attention is; below 1 it lowers the share",
        "suspicion": "the worst of the vehicle's four records; refused above 0",
        "mmd": "the distance between its reported structure and the global model's",
        "mmd_limit": "refused above this",
    }
