"""The fixed parts of an area: its roadside units, its parking bays and how long cars stay."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from kerbline.errors import InputError
from kerbline.parked.scenario import FEWEST_NODES, MOST_BAYS, MOST_RSUS, Parking, Scenario
from kerbline.world.city import City
from kerbline.world.fleet import EMPTY
from kerbline.world.formats.parking import read_stays
from kerbline.world.formats.sites import sites_in_area
from kerbline.world.trace import Trace

QUANTILES = 512


class District(NamedTuple):
    rsus_m: Float[np.ndarray, "rsus 2"]
    bays_m: Float[np.ndarray, "bays 2"]
    stays_s: Float[np.ndarray, "quantiles"]  # ascending and equally likely


def lay_out(scenario: Scenario, trace: Trace | None, city: City, seed: int) -> District:
    parts = _rsus_m(scenario, trace, city), _bays_m(scenario, trace, city, seed)
    stays_s = _stays_s(scenario.parking).clip(min=scenario.slot_s)
    return District(*(part.astype(np.float32) for part in (*parts, stays_s)))


def _rsus_m(scenario: Scenario, trace: Trace | None, city: City) -> np.ndarray:
    rsu = scenario.rsu
    if rsu.sites_file is None:
        rows = np.array_split(range(rsu.count), round(math.sqrt(rsu.count)))
        return city.side_m * np.array(
            [
                ((column + 0.5) / len(row), (number + 0.5) / len(rows))
                for number, row in enumerate(rows)
                for column in range(len(row))
            ]
        )
    sites_m = sites_in_area(rsu.sites_file, trace, city, rsu.table)
    if not FEWEST_NODES <= len(sites_m) <= MOST_RSUS:
        raise InputError(
            f"rsu.sites_file has {len(sites_m)} sites in the area, and the main chain needs "
            f"{FEWEST_NODES} to {MOST_RSUS}. Change traffic.area_side_m or traffic.area_centre."
        )
    return sites_m


def _bays_m(scenario: Scenario, trace: Trace | None, city: City, seed: int) -> np.ndarray:
    """With no file, bays line the streets: they lie where the training traffic drove."""
    parking, beside = scenario.parking, scenario.rsu.sites_file
    if parking.bays_file is None:
        driven_m = city.training.xy_m[city.training.occupant != EMPTY]
        return np.random.default_rng(seed).choice(driven_m, parking.bays)
    bays_m = sites_in_area(parking.bays_file, trace, city, parking.bays_table, beside)
    if len(bays_m) > MOST_BAYS:
        raise InputError(
            f"parking.bays_file has {len(bays_m):,} bays in the area, and the limit is "
            f"{MOST_BAYS:,}. Lower traffic.area_side_m."
        )
    return bays_m


def _stays_s(parking: Parking) -> np.ndarray:
    """With no file, stays are log-normal."""
    shares = (np.arange(QUANTILES) + 0.5) / QUANTILES
    if parking.stays_file is None:
        deviations = np.array([NormalDist().inv_cdf(share) for share in shares])
        return parking.median_stay_s * np.exp(parking.stay_spread * deviations)
    stays = read_stays(parking.stays_file, parking.stays_table)
    return np.quantile(stays.duration_s, shares, method="inverted_cdf")
