"""Models as safetensors files: named arrays and a JSON description, with no code."""

import json
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from kerbline import traced
from kerbline.errors import InputError

FORMAT_VERSION = 1

Model = TypeVar("Model")


def to_bytes(model: Any, description: dict[str, Any]) -> bytes:
    leaves = jax.tree.leaves_with_path(traced.weights(model))
    arrays = {_name(at): np.asarray(leaf) for at, leaf in leaves}
    header = json.dumps({"format_version": FORMAT_VERSION, **description})
    return save(arrays, metadata={"kerbline": header})


def read(path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """The arrays and the description."""
    try:
        with safe_open(path, "numpy") as file:
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            description = json.loads((file.metadata() or {})["kerbline"])
    except (OSError, SafetensorError, KeyError) as error:
        raise InputError(f"{path} is not a whole Kerbline model ({error}).") from None
    if description["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer Kerbline. Upgrade to open it.")
    return arrays, description


def fill(skeleton: Model, arrays: dict[str, np.ndarray]) -> Model:
    """Settings in the skeleton stay as they are."""
    stored = jax.tree.map_with_path(lambda at, _: arrays[_name(at)], traced.weights(skeleton))
    return traced.with_weights(skeleton, jax.device_put(stored))


def _name(at: tuple[Any, ...]) -> str:
    return jax.tree_util.keystr(at, simple=True, separator=".")
