"""Path loss, shadowing, fading and Shannon rates."""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from kerbline.world.config import Radio

Links = Float[Array, "*links"]


def watts(power_dbm: float) -> float:
    return 10 ** (power_dbm / 10) / 1000


def free_space_gain(radio: Radio, distance_squared_m2: Links) -> Links:
    """Eqs. 4-5."""
    return radio.gain_at_1_m / distance_squared_m2


def sight_probability(radio: Radio, ground_m: Links, height_m: float) -> Links:
    elevation_deg = jnp.degrees(jnp.arctan2(height_m, ground_m))
    return 1 / (1 + radio.sight_a * jnp.exp(-radio.sight_b * (elevation_deg - radio.sight_a)))


def channel_gain(
    radio: Radio,
    ground_squared_m2: Links,
    height_m: float,
    *,
    slot: ArrayLike,
    slot_s: float,
    key: PRNGKeyArray,
) -> Links:
    """Air-to-ground power gains. The draws depend on the key and the slot alone.

    Blocking and shadowing last `coherence_s`; fading is drawn anew each slot.
    """
    gain = free_space_gain(radio, ground_squared_m2 + height_m**2)
    sight_key, shadow_key, fading_key = jax.random.split(key, 3)
    period = jnp.asarray(slot) // int(min(max(round(radio.coherence_s / slot_s), 1), 2**30))
    clear = jnp.ones(gain.shape, bool)
    if radio.line_of_sight == "probabilistic":
        chance = sight_probability(radio, jnp.sqrt(ground_squared_m2), height_m)
        clear = jax.random.bernoulli(jax.random.fold_in(sight_key, period), chance)
        gain *= 10 ** (-jnp.where(clear, radio.clear_loss_db, radio.blocked_loss_db) / 10)
    if radio.shadowed:
        normal = jax.random.normal(jax.random.fold_in(shadow_key, period), gain.shape)
        gain *= 10 ** (radio.shadowing_db * normal / 10)
    if radio.fading != "none":
        # A blocked link has no direct ray, so it fades as Rayleigh.
        k = clear * (10 ** (radio.rician_k_db / 10) if radio.fading == "rician" else 0.0)
        scatter = jax.random.normal(jax.random.fold_in(fading_key, slot), gain.shape, jnp.complex64)
        gain *= jnp.abs(jnp.sqrt(k) + scatter) ** 2 / (k + 1)
    return gain


def signal_to_noise(radio: Radio, gain: Links, power_dbm: float, bandwidth_hz: float) -> Links:
    # In decibels, since the noise in watts is near the least that float32 can hold.
    return gain * (10 ** ((power_dbm - radio.noise_dbm_per_hz) / 10) / bandwidth_hz)


def shannon_rate(snr: Links, bandwidth_hz: float) -> Links:
    """Eqs. 6-7 for the whole band, in bits a second. `log1p` keeps weak links above zero."""
    return jnp.log1p(snr) * (bandwidth_hz / math.log(2))
