"""An aggregator of your own, compared with Kerbline's: kerbline run examples/aggregator.toml"""

from collections.abc import Callable

import numpy as np


def aggregate(changes: np.ndarray, sizes: np.ndarray, model: np.ndarray, loss: Callable) -> tuple:
    """`changes` has a row for each vehicle heard in this round. The rest come because they are
    named: docs/federated.md lists all that can be."""
    lengths = np.linalg.norm(changes, axis=1)
    refused = lengths > 2 * lengths.min()
    change = np.average(changes[~refused], axis=0, weights=sizes[~refused])

    # `loss` is measured on the roadside unit's own labelled windows.
    if loss(model + change) > 1.05 * loss(model):
        change /= 4

    # Returning the change alone works too, but gives no detection metrics.
    return change, refused
