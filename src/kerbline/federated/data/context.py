"""What a window knows beyond its own steps: its scene's tempo and flow, and its agent's box.

Points are complex numbers here, which makes a turn one multiplication.
"""

import numpy as np
import polars as pl
from jaxtyping import Float


def pairs(points: np.ndarray) -> np.ndarray:
    return np.stack([points.real, points.imag], axis=-1)


def tempo(
    scene: np.ndarray, swerve: np.ndarray, stepped: np.ndarray, pace_m: np.ndarray
) -> Float[np.ndarray, "rows 5"]:
    """How much longer than usual each step was for the whole scene, which betrays a late frame."""
    say = np.minimum(pace_m, 2.0)[:, None] * stepped
    stretch = (swerve.real / (pace_m[:, None] + 0.5)).clip(-0.5, 0.5)
    return 8 * _in_scene(scene, say * stretch) / (_in_scene(scene, say) + 1)


def flow(
    scene: np.ndarray,
    position: np.ndarray,
    step: np.ndarray,
    direction: np.ndarray,
    heading: np.ndarray,
    is_vehicle: np.ndarray,
) -> Float[np.ndarray, "rows 13"]:
    """Where the scene lies and which ways it runs, which stands in for a map of its streets.

    A direction squared is an axis; to the fourth power, it is a pair of crossing axes.
    """
    turn, everyone, moving = direction.conj(), np.ones(len(scene)), np.minimum(np.abs(step), 2.0)

    def mean(values: np.ndarray, say: np.ndarray, doubt: float = 1.0) -> np.ndarray:
        return _in_scene(scene, values * say) / (_in_scene(scene, say) + doubt)

    ways = [
        mean(direction**2, moving) * turn**2,
        mean(direction**4, moving) * turn**4,
        mean(heading**2, is_vehicle) * turn**2,
        mean(heading**2, everyone) * turn**2,
        mean(step, everyone) * turn,
    ]
    middle = pairs((mean(position, everyone, 0.0) - position) * turn)
    crowd = np.log(_in_scene(scene, everyone)) - 2.5
    return np.column_stack([*map(pairs, ways), np.arcsinh(middle / 10), crowd])


def _in_scene(scene: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each row, the sum over its scene."""
    totals = np.zeros((scene.max() + 1, *values.shape[1:]), values.dtype)
    np.add.at(totals, scene, values)
    return totals[scene]


def boxes(rows: pl.DataFrame, at: np.ndarray, seen: np.ndarray, heading: np.ndarray) -> np.ndarray:
    """A box that grows or turns has moved its centre, though the agent may not have."""
    size_m = rows.select("length_m", "width_m").fill_null(1.0).to_numpy()[at]
    growth = np.arcsinh(2 * (size_m[:, :-1] - size_m[:, -1:])) * seen[:, :-1, None]
    # Squared, because a tracker often takes the back of a box for its front.
    axes = pairs(heading**2 * seen)
    parts = np.log(size_m[:, -1].clip(0.1)), pairs(heading[:, -1]), growth, axes
    return np.column_stack([part.reshape(len(at), -1) for part in parts])
