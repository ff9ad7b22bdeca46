"""What results depend on besides the settings: versions, input files and the user's code."""

import hashlib
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path

from kerbline import plugins

PACKAGES = ("kerbline", "jax", "jaxlib", "equinox", "optax", "numpy", "scipy", "polars")


@cache
def versions() -> dict[str, str]:
    return {name: version(name) for name in PACKAGES}


def code_sha256(names: Iterable[str]) -> dict[str, str | None]:
    """Of each name's module. This imports them, so a wrong name is found here."""
    sources = {name: plugins.source(name) for name in sorted(names)}
    return {name: sha256(file) if file else None for name, file in sources.items()}


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
