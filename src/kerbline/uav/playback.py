"""The first held-out episode, thinned out for the report's animated map."""

import jax
import numpy as np
import polars as pl

from kerbline.uav import env
from kerbline.uav.config import Scenario
from kerbline.uav.episode import locate
from kerbline.uav.evaluation import ON_TIME, RUNNING, Played, pick
from kerbline.world.fleet import EMPTY, Fleet

MOST_FRAMES = 400
STREET_CELLS = 150
ABSENT = env.IDLE + 1


def frames(scenario: Scenario, fleet: Fleet, played: Played) -> pl.DataFrame:
    stage, ended, uav_xy_m, energy_j, _ = (episodes[0] for episodes in played.slots)
    shown = np.arange(0, scenario.slots, -(-scenario.slots // MOST_FRAMES))
    occupant, xy_m = jax.device_get(_locate(scenario, fleet, pick(played.episodes, 0), shown))
    on_time = (ended == ON_TIME).sum(axis=1).cumsum()
    return pl.DataFrame(
        {
            "time_s": shown * scenario.slot_s,
            "vehicle_x_m": xy_m[..., 0],
            "vehicle_y_m": xy_m[..., 1],
            "stage": np.where(occupant == EMPTY, ABSENT, stage[shown]),
            "uav_xy_m": uav_xy_m[shown],
            "on_time": on_time[shown],
            "late": ((ended != RUNNING).sum(axis=1).cumsum() - on_time)[shown],
            "energy_j": energy_j.sum(axis=1).cumsum()[shown],
        }
    )


def streets(scenario: Scenario, fleet: Fleet) -> pl.DataFrame:
    """The places where users drove. A trace has no map, but these outline one."""
    cell_m = scenario.traffic.area_side_m / STREET_CELLS
    cells = (fleet.xy_m[fleet.occupant != EMPTY] // cell_m + 0.5) * cell_m
    return pl.DataFrame(cells, schema=["x_m", "y_m"], orient="row").unique().sort("x_m", "y_m")


_locate = jax.jit(jax.vmap(locate, (None, None, None, 0)))
