"""How long a bit takes over a link."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from kerbline.parked.scenario import Links
from kerbline.world import radio
from kerbline.world.config import Radio

REFERENCE_M = 100.0
FREE_SPACE = Radio()
SLOWEST_BIT_S = 1e-3


def signal_to_noise(links: Links, squared_m2: Array, bandwidth_hz: Any) -> Array:
    """Eq. 4 with a margin in place of the interferers. Its eta is the free-space gain at 100 m."""
    ratio = REFERENCE_M**2 / jnp.maximum(squared_m2, links.nearest_m**2)
    loss = jnp.exp(links.path_loss_exponent / 2 * jnp.log(ratio))  # a power is not vectorised
    gain = radio.free_space_gain(FREE_SPACE, jnp.asarray(REFERENCE_M**2)) * loss
    return radio.signal_to_noise(FREE_SPACE, gain, links.power_dbm - links.margin_db, bandwidth_hz)


def with_interference(
    snr: Float[Array, "senders receivers"], sending: Bool[Array, "senders receivers"]
) -> Float[Array, "senders receivers"]:
    """Eq. 4 as printed: a receiver hears every sender at once."""
    others = (1 - jnp.eye(len(snr))) @ jnp.where(sending, snr, 0.0)
    return snr / (1 + others)


def seconds_per_bit(snr: Array, bandwidth_hz: Any) -> Array:
    """The inverse of eq. 12."""
    return 1 / jnp.maximum(radio.shannon_rate(snr, bandwidth_hz), SLOWEST_BIT_S)
