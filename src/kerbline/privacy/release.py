"""Noise for real positions, from OpenDP's exact sampler and secure randomness."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from kerbline.errors import missing_extra
from kerbline.privacy.scale import scale_m

Point = tuple[float, float]
Sampler = Callable[[Point, float], Point]


def draw(position_m: Point, epsilon: float) -> Point:
    """The mechanism of `location.perturb`, with no seed. It keeps no account: `Accountant` does."""
    x_m, y_m = measurement(epsilon)(list(position_m))
    return x_m, y_m


@lru_cache
def measurement(epsilon: float) -> Any:
    """OpenDP's Laplace measurement, whose `map` certifies the loss for a given L1 distance."""
    try:
        from opendp import domains, measurements, metrics, mod
    except ImportError:
        raise missing_extra("privacy", "Reporting real positions") from None
    mod.enable_features("contrib")
    plane = domains.vector_domain(domains.atom_domain(T=float, nan=False), size=2)
    return measurements.make_laplace(plane, metrics.l1_distance(T=float), scale_m(epsilon))
