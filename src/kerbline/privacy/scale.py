"""What epsilon means, for simulated and real positions alike.

Epsilon is per 100 m: no report is more than exp(epsilon * d / 100 m) times as likely from one
position as from another d metres away, in any direction.
"""

import math
from typing import Any

UNIT_M = 100.0


def scale_m(epsilon: Any) -> Any:
    """The Laplace scale of each axis.

    A step along the diagonal moves the two axes by sqrt(2) times its length in all, so the scale
    is that much wider than 100 m / epsilon.
    """
    return math.sqrt(2) * UNIT_M / epsilon
