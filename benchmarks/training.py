"""Wall time and peak memory of one seed of the preset `uav`, from the command to its report.

python benchmarks/training.py [options of `kerbline run`, such as --trace PATH]
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory


def measure(out: Path, cache: Path) -> tuple[float, float]:
    """Seconds and gigabytes. Linux counts peak memory in units of 1,024 bytes."""
    command = [sys.executable, "-m", "kerbline", "run", "uav", "--methods", "gat-ctd3"]
    command += ["--seeds", "1", "--out", str(out), *sys.argv[1:]]
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(cache)}
    started = time.perf_counter()
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The run failed.")
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9


def main() -> None:
    with TemporaryDirectory() as folder:
        for state in ("cold", "warm"):
            seconds, gigabytes = measure(Path(folder, state), Path(folder, "cache"))
            print(f"{state} compilation cache: {seconds:.0f} s, {gigabytes:.2f} GB")


if __name__ == "__main__":
    main()
