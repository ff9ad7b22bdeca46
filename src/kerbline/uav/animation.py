"""The data behind the report's animated map."""

from typing import Any

import polars as pl

from kerbline.findings import Evidence
from kerbline.uav.config import STAGES, Study
from kerbline.uav.reading import MOST_POINTS_DRAWN, STAGE_COLOURS, episode_length_s


def animation(study: Study, evidence: Evidence) -> dict[str, Any] | None:
    """The first seed's frames. Vehicles move alike under all methods, so they are stored once."""
    if evidence.points > MOST_POINTS_DRAWN or (frames := evidence.table("playback")).is_empty():
        return None
    first_seed = pl.col("seed") == frames["seed"].min()
    by_method = frames.filter(first_seed).partition_by("method")
    return {
        "side_m": study.traffic.area_side_m,
        "budget_j": round(study.uav.budget_w * episode_length_s(evidence)),
        "sites": study.sites_m,
        "rsu": study.rsu_xy_m,
        **next(iter(evidence.notes.values()))[0].get("places", {}),  # as read from a user's files
        "streets": _whole(
            evidence.table("streets")
            .filter(first_seed)
            .select("x_m", "y_m")
            .unique(maintain_order=True)
        ),
        "stages": [
            *(
                {"label": f"Task in {stage}", "colour": colour}
                for stage, colour in zip(STAGES, STAGE_COLOURS, strict=True)
            ),
            {"label": "Vehicle with no task", "colour": "#9a9aa8"},
        ],
        "time_s": by_method[0]["time_s"].round(3).to_list(),
        "x_m": _whole(by_method[0]["vehicle_x_m"]),
        "y_m": _whole(by_method[0]["vehicle_y_m"]),
        "methods": [
            {
                "name": run["method"][0],
                "stage": ["".join(map(str, stages)) for stages in run["stage"].to_list()],
                **{name: _whole(run[name]) for name in ("uav_xy_m", "on_time", "late", "energy_j")},
            }
            for run in by_method
        ],
    }


def _whole(values: pl.Series | pl.DataFrame) -> list[Any]:
    return list(values.to_numpy().round().astype(int).tolist())
