"""Parked cars that arrive and leave."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from kerbline.parked import beliefs
from kerbline.parked.district import District
from kerbline.parked.scenario import Scenario
from kerbline.parked.scene import Cars, CarSecrets


def draw(
    scenario: Scenario, district: District, time_s: Float[Array, "slots"], *, key: PRNGKeyArray
) -> tuple[Cars, CarSecrets]:
    """Each column alternates between a stay and a vacancy, and starts in the steady state."""
    parking, stays_s = scenario.parking, jnp.asarray(district.stays_s)
    key, noise_key = jax.random.split(key)
    shape = (len(time_s) + 1, parking.bays)  # enough visits, since each lasts a slot or more
    stay, gap, bay, speed, phase, fault = jax.random.uniform(key, (6, *shape))

    stay_s = stays_s[(stay * len(stays_s)).astype(int)]
    gap_s = -jnp.log1p(-gap) * stays_s.mean() * (1 / parking.occupancy - 1)
    # A car that is there at the start is likelier to be on a long stay.
    ongoing_s = stays_s[jnp.searchsorted(stays_s.cumsum(), stay[0] * stays_s.sum())]
    occupied = phase[0] < parking.occupancy
    stay_s = stay_s.at[0].set(jnp.where(occupied, ongoing_s, stay_s[0]))
    gap_s = gap_s.at[0].set(jnp.where(occupied, -phase[1] * ongoing_s, gap_s[0]))
    leaves_s = (gap_s + stay_s).cumsum(axis=0)
    arrives_s = jnp.concatenate([gap_s[:1], leaves_s[:-1] + gap_s[1:]])

    visit = jax.vmap(lambda ends_s: jnp.searchsorted(ends_s, time_s, "right"), 1, 1)(leaves_s)

    def now(by_visit: Array) -> Array:
        return by_visit[visit, jnp.arange(parking.bays)[None]]

    # Cars start in different bays. Newcomers take any, or their reports would locate the last car.
    bay = (bay * parking.bays).astype(int).at[0].set(bay[0].argsort())
    xy_m = jnp.asarray(district.bays_m)[now(bay)]
    # One report for each visit. Fresh noise in every slot, as printed, would average away.
    noise_m = beliefs.noise_m(shape, key=noise_key)
    noise_m = noise_m[:-1] if scenario.printed.enabled else now(noise_m)
    epsilon = jnp.full(visit.shape, scenario.privacy.epsilon, float)
    unknown = beliefs.anywhere(scenario, visit.shape)
    reported = beliefs.reported(scenario, unknown, xy_m, noise_m, epsilon)
    places = beliefs.known(scenario, reported, xy_m)

    parked_s = time_s[:, None] - now(arrives_s)
    stayed = parked_s >= jnp.minimum(scenario.slot_s, time_s)[:, None]
    cpu_hz = parking.cpu_hz[0] + (parking.cpu_hz[1] - parking.cpu_hz[0]) * now(speed)
    cars = Cars(parked_s >= 0, stayed, cpu_hz, expected_stay_s(stays_s, parked_s), places)
    epoch = jnp.arange(len(time_s)) // scenario.consensus.epoch_slots
    faulty = fault[epoch] < scenario.consensus.failure_probability
    return cars, CarSecrets(xy_m, now(leaves_s) - time_s[:, None], faulty)


def expected_stay_s(stays_s: Float[Array, "quantiles"], parked_s: Array) -> Array:
    """The mean of what is left of the stays that have lasted this long."""
    longer_s = stays_s[::-1].cumsum()[::-1] / jnp.arange(len(stays_s), 0, -1)
    shorter = jnp.searchsorted(stays_s, parked_s, "right")
    return jnp.maximum(longer_s[shorter] - parked_s, 1e-3)
