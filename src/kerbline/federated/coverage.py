"""Where the vehicles are, how long they stay in range, and what an update costs them."""

from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from kerbline import traced
from kerbline.errors import InputError
from kerbline.federated.config import Study, Vehicles
from kerbline.world import radio
from kerbline.world.config import Radio
from kerbline.world.fleet import EMPTY, Fleet
from kerbline.world.streams import Purpose, stream

Each = Float[np.ndarray, "*frames vehicles"]

traced.register(Radio)
traced.register(Vehicles)


class Coverage(NamedTuple):
    """A row a frame. A run that outlasts the traffic meets it again from the start."""

    xy_m: Float[np.ndarray, "*frames vehicles 2"]  # from the RSU
    training_s: Each  # eq. 21
    link_s: Each  # eq. 22, down and up
    stay_s: Each  # in range, in truth
    expected_stay_s: Each  # if it kept its velocity

    def at(self, frame: int) -> "Coverage":
        return Coverage(*(column[frame % len(column)] for column in self))

    @property
    def able(self) -> Bool[np.ndarray, "*frames vehicles"]:
        """Eq. 5, as far as the RSU can tell."""
        return self.training_s + self.link_s <= self.expected_stay_s


def coverage(study: Study, fleet: Fleet, model_bits: int, seed: int) -> Coverage:
    vehicles, rsu = study.vehicles, study.rsu
    xy_m = fleet.xy_m - study.traffic.area_side_m / 2
    squared_m2 = np.square(xy_m).sum(axis=-1)
    in_range = (fleet.occupant != EMPTY) & (squared_m2 <= rsu.range_m**2)

    rng = np.random.default_rng([seed, 2])
    slowest_hz, fastest_hz = vehicles.cpu_hz
    cpu_hz = slowest_hz * (fastest_hz / slowest_hz) ** rng.random(study.traffic.vehicles)
    free_hz = cpu_hz * rng.uniform(vehicles.least_free_cpu, 1, in_range.shape)
    key = stream(seed, Purpose.TRAINING)
    rates = np.asarray(_rates(study.radio, vehicles, rsu.height_m, squared_m2, key), float)
    found = Coverage(
        xy_m,
        study.cycles_per_update / free_hz,
        2 * model_bits / np.maximum(rates, 1e-9),
        _frames_left(in_range, fleet.occupant) * fleet.frame_s,
        in_range * _time_to_edge_s(xy_m, fleet.velocity_m_s, rsu.range_m),
    )
    if not (found.able & (found.training_s + found.link_s <= found.stay_s)).any():
        raise InputError(
            "No vehicle ever stays in the RSU's range long enough to send an update. Raise "
            "rsu.range_m, vehicles.cpu_hz or vehicles.bandwidth_hz."
        )
    return found


@jax.jit
def _rates(
    channel: Radio, vehicles: Vehicles, height_m: float, squared_m2: Array, key: PRNGKeyArray
) -> Array:
    gain = radio.channel_gain(channel, squared_m2, height_m, slot=0, slot_s=1.0, key=key)
    power_dbm = vehicles.power_dbm - vehicles.margin_db
    snr = radio.signal_to_noise(channel, gain, power_dbm, vehicles.bandwidth_hz)
    return radio.shannon_rate(snr, vehicles.bandwidth_hz)


def _frames_left(in_range: np.ndarray, occupant: np.ndarray) -> np.ndarray:
    """A connection ends when its vehicle leaves the range, or gives its seat to another."""
    frames = np.arange(len(in_range))[:, None]
    goes_on = np.roll(in_range, -1, axis=0) & (np.roll(occupant, -1, axis=0) == occupant)
    last = np.minimum.accumulate(np.where(goes_on, frames[-1], frames)[::-1], axis=0)[::-1]
    return in_range * (last + 1 - frames)


def _time_to_edge_s(xy_m: np.ndarray, velocity_m_s: np.ndarray, range_m: float) -> np.ndarray:
    speed_m_s = np.maximum(np.linalg.norm(velocity_m_s, axis=-1), 1e-6)
    along_m = (xy_m * velocity_m_s).sum(axis=-1) / speed_m_s
    half_chord_m = np.sqrt(np.maximum(range_m**2 - np.square(xy_m).sum(axis=-1) + along_m**2, 0))
    return (half_chord_m - along_m) / speed_m_s
