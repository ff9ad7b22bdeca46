"""What `suite.py` times, and its made-up inputs. No default was tuned on these sizes or seeds."""

import shlex
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np
from reading import generate


class Size(NamedTuple):
    vehicles: int  # the parked system has twice as many, as its preset does
    samples: int
    rows: int  # stays, transactions, or rows to predict from
    weights: int


class Case(NamedTuple):
    name: str
    size: str
    command: list[str]  # Python's arguments
    after: str = ""  # the case whose output it reads
    status: int = 0


SIZES = (Size(7, 35_000, 500, 10_000), Size(30, 355_000, 5000, 1_000_000))
SIZES += (Size(*(10 * value for value in SIZES[1])),)
USUAL = SIZES[1]

ENVIRONMENTS = {"dict": (0, "dict"), "flat": (0, "flat"), "vector of 64": (64, "flat")}

# Training is cut short, because its time is in proportion to the updates or rounds.
RUNS = {
    "uav": "--methods gat-ctd3 --set training.updates=500 --set agent.checkpoints=1 "
    "--set evaluation.episodes=4 --set evaluation.tuning_episodes=4",
    "parked": "--methods dqn-ddpg --set training.updates=100 --set dqn.updates=50 "
    "--set agent.checkpoints=1 --set agent.episodes=8",
    "federated": "--methods reputation --set federation.rounds=50",
}


def cases(size: Size, folder: Path) -> list[Case]:
    _write_inputs(size, folder)
    samples, rows = f"{size.samples:,} samples", f"{size.rows:,} rows"
    found = [
        _command("trace", samples, "trace.xml"),
        _python("read_trace", samples, "reading"),
        _command("parking", rows, "stays.csv"),
    ]
    for system, options in RUNS.items():
        count = size.vehicles * (2 if system == "parked" else 1)
        fleet, run, out = f"{count} vehicles", f"`kerbline run {system}`", f"{system}-warm"
        options += f" --seeds 1 --set first_seed=777 --set traffic.vehicles={count}"
        found += [
            _command(f"run {system}", fleet, f"{options} --out {system}-STATE"),
            _command("report", fleet, out, run)._replace(name=f"`kerbline report`, {system}"),
        ]
        if system != "federated":
            found.append(_python(f"evaluate, {system}", fleet, "policy", out, after=run))
            for kind, how in ENVIRONMENTS.items():
                name, seats = f"Gymnasium, {system}, {kind}", f"{size.vehicles} vehicles"
                found.append(_python(name, seats, "stepping", system, size.vehicles, *how))
    found += [
        _command("predict", rows, f"{out} sequences.txt --out STATE.txt", run),
        _command("explain", fleet, f"{out} 1", run),
        _python("predict, explain, report", rows, "using", out, after=run),
        _python("run, with a NumPy policy", fleet, "own_policy", size.vehicles, "own-STATE"),
        _python("Flower strategy", f"{size.weights:,} weights", "flower_rounds", size.weights),
        _command("ledger submit", rows, "cluster lines.txt --label STATE"),
        _command("ledger verify", f"{2 * size.rows:,} rows", "cluster", "`kerbline ledger submit`"),
        _python("ledger client", rows, "submitting", size.rows),
        _python("privacy accounts", f"{size.rows // 10:,} reports", "reporting", size.rows // 10),
    ]
    if size == USUAL:
        wrong = _command("run", "", "uav --set uav.budjet_w=5")
        found += [
            _command("--help", "", ""),
            wrong._replace(name="A wrong setting", status=2),
            _command("presets", "", ""),
            _command("new", "", "uav"),
            _command("ledger status", "", "cluster"),
            _command("privacy audit", "", ""),
        ]
    return found


def _command(name: str, size: str, arguments: str, after: str = "") -> Case:
    words = shlex.split(f"{name} {arguments}")
    return Case(f"`kerbline {name}`", size, ["-m", "kerbline", *words], after)


def _python(name: str, size: str, *arguments: object, after: str = "") -> Case:
    script = Path(__file__).with_name("calls.py")
    return Case(f"Python: {name}", size, list(map(str, (script, *arguments))), after)


def _write_inputs(size: Size, folder: Path) -> None:
    rng = np.random.default_rng(777)
    generate(folder / "trace.xml", samples=size.samples)
    (folder / "lines.txt").write_text("".join(f"{n} {'x' * 200}\n" for n in range(size.rows)))
    arrivals = [datetime(2020, 1, 1) + timedelta(minutes=n) for n in range(size.rows)]
    stays = (f"{at},{at + timedelta(seconds=int(rng.integers(60, 7200)))}\n" for at in arrivals)
    (folder / "stays.csv").write_text("arrival,departure\n" + "".join(stays))
    sequences = (
        f"{frame} {agent} 1 {3.0 * frame + rng.normal():.2f} {4.0 * agent} 0 4 2 1.5 0\n"
        for frame in range(size.rows // 60 * 6)
        for agent in range(10)
    )
    (folder / "sequences.txt").write_text("".join(sequences))
