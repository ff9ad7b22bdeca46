"""How fast traces are read, and in how much memory.

python benchmarks/reading.py [TRACE]       FCD as plain XML against sumolib, and the cache
python benchmarks/reading.py --gigabyte    peak memory to prepare 1 GB of FCD and of CSV for a run

With no TRACE, 355,000 samples are generated in the form that SUMO writes.
"""

import argparse
import gzip
import os
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import measuring

from kerbline import read_trace

REPEATS = 5
VEHICLES = 600
FCD_LINE = (
    '        <vehicle id="flow_{car}" x="{x:.2f}" y="{y:.2f}" angle="76.46" type="passenger" '
    'speed="9.27" pos="101.27" lane="edge_34_0" slope="0.00"/>\n'
)
CSV_LINE = "flow_{car},TIME,{x:.2f},{y:.2f},9.27\n"
READ_AND_SEAT = """
import sys
from kerbline import read_trace
from kerbline.world.city import traced_city
from kerbline.world.config import Traffic
traced_city(Traffic(), trace := read_trace(sys.argv[1]))
print(trace.summary())
"""


def generate(path: Path, samples: float = float("inf"), size: float = float("inf")) -> None:
    """Cars shuttle along parallel streets, so twenty steps can be written over and over."""
    is_xml = path.suffix == ".xml"
    line = FCD_LINE if is_xml else CSV_LINE
    step = '    <timestep time="TIME">\n{}    </timestep>\n' if is_xml else "{}"
    steps = [
        step.format(
            "".join(
                line.format(car=car, x=900 + 9.27 * abs(at), y=2.5 * car) for car in range(VEHICLES)
            )
        )
        for at in range(-10, 10)
    ]
    with path.open("w") as file:
        file.write("<fcd-export>\n" if is_xml else "vehicle,time,x,y,speed\n")
        second = 0
        while second * VEHICLES < samples and file.tell() < size:
            file.write(steps[second % len(steps)].replace("TIME", f"{second}.00"))
            second += 1
        file.write("</fcd-export>\n" if is_xml else "")


def timed(name: str, work: Callable[[], object]) -> None:
    walls_s, cpus_s = [], []
    for _ in range(REPEATS):
        wall_s, cpu_s = time.perf_counter(), time.process_time()
        work()
        walls_s.append(time.perf_counter() - wall_s)
        cpus_s.append(time.process_time() - cpu_s)
    print(f"{name:28}{median(walls_s):6.2f} s {median(cpus_s):6.2f} CPU s")


def speed(trace: Path | None, folder: Path) -> None:
    import sumo

    sys.path.append(str(Path(sumo.SUMO_HOME) / "tools"))
    from sumolib.xml import parse_fast_nested

    plain = folder / "trace.xml"
    if trace is None:
        generate(plain, samples=355_000)
    else:
        with (gzip.open if trace.suffix == ".gz" else open)(trace, "rb") as file:
            plain.write_bytes(file.read())

    def peer() -> int:
        rows = parse_fast_nested(str(plain), "timestep", ["time"], "vehicle", ["id", "x", "y"])
        return sum(1 for _ in rows)

    def afresh() -> None:
        shutil.rmtree(folder / "traces", ignore_errors=True)
        read_trace(plain)

    print(f"{len(read_trace(plain).time_s):,} samples, the median of {REPEATS} reads")
    timed("sumolib, as text only", peer)
    timed("Kerbline, first read", afresh)
    timed("Kerbline, from the cache", lambda: read_trace(plain))


def memory(folder: Path) -> None:
    for path in (folder / "large.xml", folder / "large.csv"):
        generate(path, size=1e9)
        used = measuring.python("-c", READ_AND_SEAT, path, cache=folder)
        print(f"{used.output}1 GB of {path.suffix}: {used}")
        path.unlink()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("trace", nargs="?", type=Path)
    parser.add_argument("--gigabyte", action="store_true")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        os.environ["KERBLINE_CACHE_DIR"] = scratch
        if arguments.gigabyte:
            memory(Path(scratch))
        else:
            speed(arguments.trace, Path(scratch))
