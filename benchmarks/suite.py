"""Time every feature through each interface, on a small input, the usual one and ten times that.

python benchmarks/suite.py [WORD...]    all cases, or those whose name has one of the words

Each case is a new process, run twice: cold, with empty caches, and then warm. Compiling is what
JAX logs as XLA's time. It prints a Markdown table, and needs Linux and the `all` extra.
"""

import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import NamedTuple

from cases import SIZES, Case, cases

from kerbline.consensus.network.local import LocalCluster

COLUMNS = (
    "Case | Size | Cold (s) | Of which compiling | Warm (s) | Compiled again | Peak GB, cold "
    "| Warm | Inside the warm process"
)


class Timing(NamedTuple):
    wall_s: float
    compiling_s: float
    compiled: int
    peak_gb: float
    remark: str


def timed(case: Case, folder: Path, cache: Path, state: str) -> Timing:
    environment = os.environ | {
        "JAX_COMPILATION_CACHE_DIR": str(cache / "jax"),
        "JAX_LOG_COMPILES": "1",
        "KERBLINE_CACHE_DIR": str(cache),
    }
    command = [word.replace("STATE", state) for word in case.command]
    with TemporaryFile("w+") as said:
        started = time.perf_counter()
        child = subprocess.Popen(command, cwd=folder, env=environment, stdout=said, stderr=said)
        _, status, usage = os.wait4(child.pid, 0)
        wall_s = time.perf_counter() - started
        said.seek(0)
        log = said.read()
    if os.waitstatus_to_exitcode(status) != case.status:
        sys.exit(f"{case.name} failed:\n{log[-3000:]}")
    # JAX logs a load from its cache as a compilation too, and some lines twice.
    compiling_s = set(re.findall(r"Finished XLA compilation of .* in ([\d.]+) sec", log))
    loaded = set(re.findall(r"cache hit for .* with key (.*)", log))
    return Timing(
        wall_s,
        sum(map(float, compiling_s)),
        len(compiling_s) - len(loaded),
        usage.ru_maxrss * 1024 / 1e9,
        "; ".join(re.findall(r"^Inside: (.*)", log, re.MULTILINE)),
    )


def row(case: Case, folder: Path) -> str:
    cache = folder / "cache"
    shutil.rmtree(cache, ignore_errors=True)
    cold, warm = (timed(case, folder, cache, state) for state in ("cold", "warm"))
    compiling = f"{cold.compiling_s:.1f}" if cold.compiled else ""
    again = warm.compiled if cold.compiled else ""
    return (
        f"| {case.name} | {case.size} | {cold.wall_s:.2f} | {compiling} | {warm.wall_s:.2f} "
        f"| {again} | {cold.peak_gb:.2f} | {warm.peak_gb:.2f} | {warm.remark} |"
    )


def main(words: list[str]) -> None:
    print(f"| {COLUMNS} |\n{'|---' * (COLUMNS.count('|') + 1)}|")
    for size in SIZES:
        with TemporaryDirectory() as scratch, LocalCluster(Path(scratch, "cluster")) as ledger:
            ledger.start()
            folder = Path(scratch)
            every = cases(size, folder)
            chosen = [case for case in every if any(word in case.name for word in words or [""])]
            needed = {case.after for case in chosen}
            for case in every:
                if case in chosen or case.name in needed:
                    print(row(case, folder), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
