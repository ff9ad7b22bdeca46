"""Checking what a user's policy returns. The environment then holds it to the constraints."""

from typing import Any, TypeVar

import numpy as np

from kerbline.errors import InputError

LARGEST = 1e9  # far outside every range, and within both float32 and int32

Action = TypeVar("Action", bound=tuple)


def checked(answer: object, read: Action, slot: int) -> Action:
    """The answer, as arrays of floats shaped like those of `read`, the entries that will be read.

    Arithmetic on an idle seat often gives 0 / 0, so the other entries may be NaN. They become 0.
    """
    kind: Any = type(read)
    if not isinstance(answer, kind):
        raise InputError(
            f"A policy must return {kind.__module__}.{kind.__name__}({', '.join(kind._fields)}), "
            f"not {type(answer).__name__}."
        )
    parts = zip(kind._fields, answer, read, strict=True)
    return kind(*(_numbers(slot, *part) for part in parts))


def _numbers(slot: int, name: str, value: object, read: np.ndarray) -> np.ndarray:
    def refusal(fault: str) -> InputError:
        each = f", or one for each of the {len(read)} seats" if read.ndim else ""
        return InputError(f"In slot {slot}, the policy's {name} {fault}. Give one number{each}.")

    try:
        numbers = np.asarray(value).astype(float, casting="same_kind")
    except (TypeError, ValueError, RuntimeError):  # PyTorch's, for a tensor with a gradient
        raise refusal(f"is a {type(value).__name__} that NumPy cannot read as numbers") from None
    if numbers.shape not in ((), read.shape):
        raise refusal(f"has shape {numbers.shape}")
    numbers = np.where(read, numbers, 0.0)
    if not np.abs(numbers).max() <= LARGEST:
        if (undefined := np.isnan(numbers)).any():
            raise refusal(f"is NaN in seat {undefined.argmax()}" if read.ndim else "is NaN")
        return numbers.clip(-LARGEST, LARGEST)
    return numbers
