"""Which parked cars keep the sub-chain, and the chance that too many of them fail."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from kerbline.parked import beliefs, links
from kerbline.parked.beliefs import Places
from kerbline.parked.protocols import faults
from kerbline.parked.scenario import Scenario
from kerbline.parked.scene import Cars

LONG_STAY_EPOCHS = 100  # half marks


def rank(scenario: Scenario, cars: Cars) -> Int[Array, "candidates"]:
    """Algorithm 1, on the one report that each car has already made.

    Link quality, expected stay and CPU each score up to 1.
    """
    consensus, share = scenario.consensus, cars.present / jnp.maximum(cars.present.sum(), 1)
    middle = beliefs.exactly((share @ cars.places.xy_m)[None])
    spread_m2 = share @ beliefs.squared_m2(cars.places, middle)
    to_others_m2 = beliefs.squared_m2(cars.places, Places(middle.xy_m, spread_m2[None] / 2))
    link = jnp.log1p(links.signal_to_noise(scenario.links, to_others_m2, consensus.bandwidth_hz))
    long_s = LONG_STAY_EPOCHS * consensus.epoch_slots * scenario.slot_s
    score = (
        link / jnp.where(cars.present, link, 1e-30).max()
        + cars.expected_stay_s / (cars.expected_stay_s + long_s)
        + cars.cpu_hz / scenario.parking.cpu_hz[1]
    )
    candidates = min(consensus.committee_sizes[-1], len(score))
    return jax.lax.top_k(jnp.where(cars.present, score, -jnp.inf), candidates)[1]


def stall_risk(down: Float[Array, "candidates"]) -> Float[Array, "candidates"]:
    """For the first 1, 2, ... members, each down with its own chance: that over f of them are."""

    def add(counts: Array, chance: Array) -> tuple[Array, Array]:
        counts = (1 - chance) * counts + chance * jnp.append(0.0, counts[:-1])
        return counts, counts

    lost = jnp.arange(len(down) + 1)
    counts = jax.lax.scan(add, (lost == 0).astype(float), down)[1]
    return (counts * (lost[None] > faults(lost[1:, None]))).sum(axis=1)
