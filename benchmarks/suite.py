"""Time every feature through each interface, on a small input, the usual one and ten times that.

python benchmarks/suite.py [WORD...]    all cases, or those whose name has one of the words

Each case is a new process, run twice: cold, with empty caches, and then warm. Compiling is what
JAX logs as XLA's time. It prints a Markdown table, and needs Linux and the `all` extra.
"""

import re
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import measuring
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
    command = [word.replace("STATE", state) for word in case.command]
    wall_s, _, peak_gb, log = measuring.python(
        *command, cache=cache, status=case.status, variables={"JAX_LOG_COMPILES": "1"}, cwd=folder
    )
    # JAX logs a load from its cache as a compilation too, and some lines twice.
    compiling_s = set(re.findall(r"Finished XLA compilation of .* in ([\d.]+) sec", log))
    compiled = log.count("Finished XLA compilation") - log.count("compilation cache hit")
    remark = "; ".join(re.findall(r"^Inside: (.*)", log, re.MULTILINE))
    return Timing(wall_s, sum(map(float, compiling_s)), compiled, peak_gb, remark)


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
