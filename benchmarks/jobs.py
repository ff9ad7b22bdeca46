"""Two jobs on two cores against one job on one core, from the command to its report (Linux).

python benchmarks/jobs.py [arguments of `kerbline run`]
"""

import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

SWEEP = ["federated", "--methods", "reputation,fedavg", "--seeds", "4"]
SWEEP += ["--set", "sweep.local.rate=[0.005, 0.01]"]


def seconds(arguments: list[str], jobs: int, out: Path) -> float:
    cores = sorted(os.sched_getaffinity(0))[:jobs]
    command = [sys.executable, "-m", "kerbline", "run", *arguments]
    started = time.perf_counter()
    subprocess.run(
        [*command, "--jobs", str(jobs), "--out", str(out)],
        check=True,
        stdout=subprocess.DEVNULL,
        preexec_fn=partial(os.sched_setaffinity, 0, cores),
    )
    return time.perf_counter() - started


def main(arguments: list[str]) -> None:
    """Each has an empty compilation cache."""
    with TemporaryDirectory() as scratch:
        took_s = {}
        for jobs in (1, 2):
            os.environ["JAX_COMPILATION_CACHE_DIR"] = str(Path(scratch, f"cache-{jobs}"))
            took_s[jobs] = seconds(arguments, jobs, Path(scratch, str(jobs)))
        one, two = (Path(scratch, str(jobs), "metrics.csv").read_text() for jobs in took_s)
    print(f"One job {took_s[1]:.0f} s, two {took_s[2]:.0f} s: {took_s[1] / took_s[2]:.2f} times")
    print("The metrics are", "the same" if one == two else "DIFFERENT")


if __name__ == "__main__":
    main(sys.argv[1:] or SWEEP)
