"""The uplinks and the backhaul (eqs. 4-7)."""

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from kerbline.uav.config import Scenario
from kerbline.world import radio


def link_snrs(
    scenario: Scenario, uav_xy_m: Array, slot: ArrayLike, vehicle_xy_m: Array, key: PRNGKeyArray
) -> tuple[Float[Array, "seats"], Float[Array, ""]]:
    """The signal-to-noise ratio of each uplink, and of the backhaul."""
    air, links = scenario.radio, scenario.links
    x_m, y_m = jnp.concatenate([vehicle_xy_m, jnp.array([scenario.rsu_xy_m])]).T
    ground_m2 = (x_m - uav_xy_m[0]) ** 2 + (y_m - uav_xy_m[1]) ** 2
    gain = radio.channel_gain(
        air, ground_m2, scenario.uav.altitude_m, slot=slot, slot_s=scenario.slot_s, key=key
    )
    return (
        radio.signal_to_noise(air, gain[:-1], links.vehicle_power_dbm, links.uplink_hz),
        radio.signal_to_noise(air, gain[-1], links.uav_power_dbm, links.backhaul_hz),
    )


def link_rates(scenario: Scenario, uplink_snr: Array, backhaul_snr: Array) -> tuple[Array, Array]:
    """Bits a second over a whole band, with a floor that keeps transfer times finite."""
    return (
        jnp.maximum(radio.shannon_rate(uplink_snr, scenario.links.uplink_hz), 1e-6),
        jnp.maximum(radio.shannon_rate(backhaul_snr, scenario.links.backhaul_hz), 1e-6),
    )
