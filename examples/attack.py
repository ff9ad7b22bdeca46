"""An attack of your own, against Kerbline's defences: kerbline run examples/attack.toml"""

import numpy as np


def push_back(
    change: np.ndarray, honest: np.ndarray, refused: bool, vehicle: int, memory: dict
) -> np.ndarray:
    """`change` is what this attacker would have sent if honest. The rest come because they are
    named: docs/federated.md lists all that can be."""
    # Each attacker pushes harder for as long as it gets away with it.
    strength = memory.get(vehicle, 0.5)
    if refused:
        strength /= 2
    elif strength < 3:
        strength *= 1.5
    memory[vehicle] = strength

    forwards = honest.mean(axis=0)
    return change - strength * np.linalg.norm(change) * forwards / np.linalg.norm(forwards)
