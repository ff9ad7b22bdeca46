"""ApolloScape's official errors, and the prediction that they are read against."""

import numpy as np
from jaxtyping import Float, Int

from kerbline.federated.data.windows import AHEAD, Windows

# By agent type: two kinds of vehicle, pedestrians, cyclists, and others, who are not scored.
CLASS_OF_KIND = np.array([-1, 0, 0, 1, 2, 3])
CLASS_WEIGHTS = np.array([0.20, 0.58, 0.22, 0.0])


def constant_velocity(windows: Windows) -> Float[np.ndarray, "windows 6 2"]:
    return windows.steps_m[:, -1:] * np.arange(1, AHEAD + 1, dtype=np.float32)[:, None]


def shares(
    kind: Int[np.ndarray, "windows"], known: Float[np.ndarray, "windows frames"]
) -> Float[np.ndarray, "windows frames"]:
    """Each position's share in a weighted error. The classes that occur share all the weight."""
    group = CLASS_OF_KIND[kind]
    counts = np.bincount(group, known.sum(axis=1), len(CLASS_WEIGHTS))
    weights = CLASS_WEIGHTS * (counts > 0)
    return (weights / (weights.sum() or 1) / np.maximum(counts, 1))[group, None] * known


def errors(
    paths_m: Float[np.ndarray, "windows 6 2"], windows: Windows, kind: Int[np.ndarray, "windows"]
) -> dict[str, float]:
    """The weighted sums of the classes' average and final displacement errors."""
    off_m, known = np.linalg.norm(paths_m - windows.future_m, axis=-1), windows.weight > 0
    return {
        "wsade_m": float((shares(kind, known) * off_m).sum()),
        "wsfde_m": float((shares(kind, known[:, -1:]) * off_m[:, -1:]).sum()),
    }
