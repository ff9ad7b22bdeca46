"""What a new process takes, from its command to its end (Linux)."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple


class Usage(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_gb: float  # of its largest process, and at least the caller's
    output: str

    def __str__(self) -> str:
        return f"{self.wall_s:.1f} s, {self.cpu_s:.0f} s of CPU, {self.peak_gb:.2f} GB"


def python(
    *arguments: object,
    cache: Path,
    status: int = 0,
    variables: Mapping[str, str] = {},
    **options: Any,
) -> Usage:
    """`cache` holds compiled code and traces, so a new folder makes a cold run."""
    command = [sys.executable, *map(str, arguments)]
    caches = {"JAX_COMPILATION_CACHE_DIR": str(cache / "jax"), "KERBLINE_CACHE_DIR": str(cache)}
    with TemporaryFile("w+") as said:
        options |= {"env": os.environ | caches | variables, "stdout": said, "stderr": said}
        started = time.perf_counter()
        _, ending, used = os.wait4(subprocess.Popen(command, **options).pid, 0)
        wall_s = time.perf_counter() - started
        said.seek(0)
        output = said.read()
    if os.waitstatus_to_exitcode(ending) != status:
        sys.exit(f"{' '.join(command)} failed:\n{output[-3000:]}")
    return Usage(wall_s, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e9, output)


def run(*arguments: object, folder: Path, **options: Any) -> Usage:
    """`kerbline run`, with its output in `folder / "run"`. The first in a folder is cold."""
    out = "--overwrite", "--out", folder / "run"
    return python("-m", "kerbline", "run", *arguments, *out, cache=folder / "cache", **options)


def as_options(settings: Mapping[str, object]) -> list[str]:
    return [f"--set={key}={value}" for key, value in settings.items()]
