"""The mechanisms that the audit knows by name. Each turns cars' GPS fixes into their reports."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from kerbline.privacy import release
from kerbline.privacy.accounting import Accountant
from kerbline.privacy.release import Point, Sampler

Tracks = np.ndarray  # (cars, asks, 2)
Mechanism = Callable[[Tracks, float, int], Tracks]  # of fixes, epsilon and a seed

SIDE_M = 500.0
# The sum of the axes stands for the cost of reaching a roadside unit far to the south-west.
_SEARCH: dict[str, Any] = {"cost": np.sum, "draws": 10}


def real(fixes_m: Tracks, epsilon: float, seed: int) -> Tracks:
    """An accountant for each car, and OpenDP's sampler, which takes no seed."""
    return _accounted(fixes_m, epsilon, release.draw)


def simulated(fixes_m: Tracks, epsilon: float, seed: int) -> Tracks:
    """An accountant for each car, and the simulation's sampler."""
    noise_m = iter(_drawn("perturb", np.zeros_like(fixes_m), epsilon, seed).reshape(-1, 2))
    return _accounted(fixes_m, epsilon, lambda position_m, _: tuple(position_m + next(noise_m)))


def _accounted(fixes_m: Tracks, epsilon: float, sampler: Sampler) -> Tracks:
    """The budget would pay for every ask, so that only remembering can keep the claim."""

    def ask(car_m: list[Point]) -> list[Point]:
        budget = 2 * epsilon * len(car_m)
        with Accountant(None, budget, local_frame=True, sampler=sampler) as accountant:
            return [accountant.report(fix_m, epsilon) for fix_m in car_m]

    return np.array([ask(car_m) for car_m in fixes_m.tolist()])


def _once(name: str, fixes_m: Tracks, epsilon: float, seed: int, **options: Any) -> Tracks:
    """A single report a car, so that whatever leaks is the fault of the draw alone."""
    return _drawn(name, fixes_m[:, :1], epsilon, seed, **options)


def _drawn(name: str, fixes_m: Tracks, epsilon: float, seed: int, **options: Any) -> Tracks:
    """By the function of that name in `location`. Only here is JAX needed, and slow to import."""
    import jax

    from kerbline.privacy import location

    # It runs once, so optimising it would take longer than it saves.
    @partial(jax.jit, compiler_options={"xla_backend_optimization_level": 0})
    def draw(fixes_m: jax.Array) -> jax.Array:
        one_car = partial(getattr(location, name), epsilon=epsilon, **options)
        return jax.vmap(one_car)(fixes_m, key=jax.random.split(jax.random.key(seed), len(fixes_m)))

    return np.asarray(draw(fixes_m), float)


MECHANISMS: dict[str, Mechanism] = {
    "real": real,
    "simulated": simulated,
    "cheapest-of": partial(_once, "cheapest_of", **_SEARCH),
    "area-noise": partial(_once, "perturb_printed", side_m=SIDE_M),
    "algorithm-1": partial(_once, "cheapest_of_printed", **_SEARCH),
    "fresh-noise": partial(_drawn, "perturb"),
}
