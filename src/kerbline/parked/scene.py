"""A slot as chance sets it out: what is public, and what only physics knows."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from kerbline.parked.beliefs import Places


class Tasks(NamedTuple):
    """A seat with no task has a size of 0."""

    size_bits: Float[Array, "*slots seats"]
    cycles: Float[Array, "*slots seats"]
    deadline_s: Float[Array, "*slots seats"]

    @property
    def present(self) -> Bool[Array, "*slots seats"]:
        return self.size_bits > 0

    @property
    def number(self) -> Int[Array, "*slots"]:
        """At least 1, so that it can divide."""
        return jnp.maximum(self.present.sum(axis=-1), 1)


class Cars(NamedTuple):
    """What parked cars tell the planner. A column is no bay, so its number gives no place away."""

    present: Bool[Array, "*slots cars"]
    stayed: Bool[Array, "*slots cars"]  # the column held the same car in the slot before
    cpu_hz: Float[Array, "*slots cars"]
    expected_stay_s: Float[Array, "*slots cars"]  # from now on, given the time parked so far
    places: Places


class Scene(NamedTuple):
    vehicle: Int[Array, "*slots seats"]  # an index into the city's names, or EMPTY
    tasks: Tasks
    cars: Cars
    rsus_m: Float[Array, "*slots rsus 2"]
    rsus_hz: Float[Array, "*slots rsus"]


class CarSecrets(NamedTuple):
    xy_m: Float[Array, "*slots cars 2"]
    leaves_in_s: Float[Array, "*slots cars"]
    faulty: Bool[Array, "*slots cars"]  # fails if it serves on this epoch's committee


class Secrets(NamedTuple):
    users_m: Float[Array, "*slots seats 2"]
    noise_m: Float[Array, "*slots seats 2"]  # of a report, were its epsilon 1
    cars: CarSecrets
