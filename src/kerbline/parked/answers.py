"""Checking what a policy returns. `env.step` then holds it to the constraints."""

from typing import Any

import numpy as np

from kerbline.errors import InputError
from kerbline.parked.env import Action, Observation
from kerbline.world.fleet import EMPTY

LARGEST = 1e9  # far outside every range, and within both float32 and int32


def checked(answer: object, seen: Observation) -> Action:
    """The action as arrays of the shapes and types that were compiled for."""
    if not isinstance(answer, Action):
        raise InputError(
            "A policy must return kerbline.parked.env.Action(split, epsilon, committee, block), "
            f"not {type(answer).__name__}."
        )
    # Arithmetic on an idle seat often gives 0 / 0, and nothing reads it.
    read = seen.scene.tasks.present, seen.scene.vehicle != EMPTY, np.True_, np.True_
    parts: list[Any] = [
        _numbers(f"In slot {seen.slot}, the policy's {name}", value, where).astype(kind)
        for name, value, where, kind in zip(
            Action._fields, answer, read, ("f4", "f4", "i4", "i4"), strict=True
        )
    ]
    return Action(*parts)


def _numbers(subject: str, value: object, read: Any) -> np.ndarray:
    wanted = "one number" + (f", or one for each of the {len(read)} seats" if read.ndim else "")
    try:
        numbers = np.asarray(value).astype(float, casting="same_kind")
    except (TypeError, ValueError):
        raise InputError(f"{subject} must be {wanted}, not this {type(value).__name__}.") from None
    if numbers.shape not in ((), read.shape):
        raise InputError(f"{subject} has shape {numbers.shape}. It must be {wanted}.")
    if (undefined := np.isnan(numbers) & read).any():
        raise InputError(
            f"{subject} is NaN{f' in seat {undefined.argmax()}' if read.ndim else ''}."
        )
    return np.where(read, numbers.clip(-LARGEST, LARGEST), 0.0)
