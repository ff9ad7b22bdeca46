"""Two jobs on two cores against one job on one core, from the command to its report (Linux).

python benchmarks/jobs.py [arguments of `kerbline run`]
"""

import os
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import measuring

SWEEP = ["federated", "--methods", "reputation,fedavg", "--seeds", "4"]
SWEEP += ["--set", "sweep.local.rate=[0.0025, 0.005, 0.01, 0.02]"]


def main(arguments: list[str]) -> None:
    """Each has empty caches."""
    with TemporaryDirectory() as scratch:
        took_s = {}
        for jobs in (1, 2):
            pin = partial(os.sched_setaffinity, 0, sorted(os.sched_getaffinity(0))[:jobs])
            folder = Path(scratch, str(jobs))
            used = measuring.run(*arguments, "--jobs", jobs, folder=folder, preexec_fn=pin)
            took_s[jobs] = used.wall_s
        one, two = (Path(scratch, str(jobs), "run/metrics.csv").read_text() for jobs in took_s)
    print(f"One job {took_s[1]:.0f} s, two {took_s[2]:.0f} s: {took_s[1] / took_s[2]:.2f} times")
    print("The metrics are", "the same" if one == two else "DIFFERENT")


if __name__ == "__main__":
    main(sys.argv[1:] or SWEEP)
