"""Where cells run, and what is left when one fails, a process is killed or the user stops."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import polars as pl
import pytest
import tomli_w
from helpers import SMALL
from safetensors.numpy import load_file

import kerbline
from kerbline import FailedCellsError, InputError

MINE = """
import os, signal
from pathlib import Path

import numpy as np

from kerbline.uav.env import Action


def to_rsu(seen):
    seats = np.ones(len(seen.stage))
    return Action(seats, 0 * seats, seen.site, 1.0)


def fatal_once(seen):
    if not (mark := Path(os.environ["KILLED"])).exists():
        mark.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return to_rsu(seen)
"""
BROKEN = "def a_rule(seen):\n    return 1 / 0\n"
NO_SHARED_DISK = """
import sys

def refuse(event, arguments):
    if event == "open" and str(arguments[0]).startswith({folders}):
        raise PermissionError(arguments[0])

sys.addaudithook(refuse)
"""


@pytest.fixture
def mine(tmp_path, trace):
    """An experiment's file, with modules beside it and not in the working directory."""
    folder = tmp_path / "mine"
    folder.mkdir()
    (folder / "rules.py").write_text(MINE)
    (folder / "broken.py").write_text(BROKEN)
    settings = {"seeds": 2, "traffic.trace": str(trace)} | SMALL
    (folder / "mine.toml").write_text(tomli_w.dumps(settings))
    return folder / "mine.toml"


def command(*arguments):
    return [sys.executable, "-m", "kerbline", *map(str, arguments)]


def rows(run, *methods):
    return set(run.metrics.filter(pl.col("method").is_in(methods)).rows())


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None
        time.sleep(0.01)


def test_a_failed_cell_is_shown_and_mending_its_code_redoes_only_that(mine, finished, tmp_path):
    out, methods = tmp_path / "run", ["broken:a_rule", "equal"]
    with pytest.raises(FailedCellsError, match=r"2 of 4 cells failed.*division"):
        kerbline.run(mine, methods=methods, out=out)
    run = kerbline.open_run(out)
    assert rows(run, "broken:a_rule") == {("broken:a_rule", seed, "failed", 1) for seed in (0, 1)}
    assert rows(run, "equal") == rows(finished, "equal")
    assert "return 1 / 0" in next(out.glob("cells/*/*/seed-0.failed.json")).read_text()
    assert r"broken:a\_rule (failed on 2 of 2" in (out / "tables" / "summary.tex").read_text()

    (mine.parent / "broken.py").write_text("raise SystemExit('a report ran the code')")
    assert "broken:a_rule failed on 2 of 2 seeds" in kerbline.report(out).read_text("utf-8")

    (mine.parent / "broken.py").write_text("from rules import to_rsu as a_rule")
    kept = next(out.glob("cells/*/equal/seed-0/result.json")).stat()
    assert kerbline.run(mine, methods=methods, out=out).manifest["finished"]
    assert next(out.glob("cells/*/equal/seed-0/result.json")).stat().st_mtime == kept.st_mtime
    assert run.metrics.filter(method="broken:a_rule", metric="on_time_rate").height == 2
    assert not run.failures


def test_results_of_old_and_edited_code_are_never_mixed(mine, tmp_path):
    options = {"methods": ["rules:to_rsu", "broken:a_rule"], "seeds": 1, "out": tmp_path / "run"}
    with pytest.raises(FailedCellsError, match="1 of 2 cells failed"):
        kerbline.run(mine, **options)
    (mine.parent / "rules.py").write_text(MINE.replace("0 * seats", "seats / 2"))
    with pytest.raises(InputError, match="before rules:to_rsu was edited"):
        kerbline.run(mine, **options)


def test_a_run_in_which_every_cell_fails_still_has_a_report(mine, tmp_path):
    sweep = {"sweep.uav.budget_w": [20, 50]}
    with pytest.raises(FailedCellsError, match="4 of 4 cells failed"):
        kerbline.run(mine, methods=["broken:a_rule"], settings=sweep, out=tmp_path / "run")
    assert "ZeroDivisionError" in (tmp_path / "run" / "report.html").read_text("utf-8")


def test_a_killed_worker_costs_one_cell(mine, finished, tmp_path):
    out, environment = tmp_path / "run", os.environ | {"KILLED": str(tmp_path / "killed")}
    run = command("run", mine, "--methods", "rules:fatal_once,equal", "--jobs", 2, "--out", out)
    stopped = subprocess.run(run, env=environment, capture_output=True, text=True, check=False)
    assert stopped.returncode == 1
    assert "1 of 4 cells failed" in stopped.stderr
    assert "Traceback" not in stopped.stderr
    assert rows(kerbline.open_run(out), "equal") == rows(finished, "equal")


@pytest.mark.parametrize("stop", ["ctrl-c", "kill"])
def test_a_stopped_command_resumes(mine, finished, tmp_path, stop):
    out, methods = tmp_path / "run", ["equal", "hgra", "deadline"]
    run = command("run", mine, "--methods", ",".join(methods), "--jobs", 2, "--out", out)
    with subprocess.Popen(run, stderr=subprocess.PIPE, text=True, process_group=0) as process:
        wait_for(lambda: list(out.glob("cells/*/*/seed-?")), process)
        os.killpg(process.pid, signal.SIGINT) if stop == "ctrl-c" else process.kill()
        said = process.stderr.read()  # which ends only when the workers have gone too
    assert "Traceback" not in said
    assert ("The same command resumes" in said) == (stop == "ctrl-c")
    assert not kerbline.open_run(out).manifest["finished"]
    assert rows(kerbline.run(mine, methods=methods, out=out), *methods) == rows(finished, *methods)


@pytest.fixture
def scheduler(tmp_path, mine, trace):
    """Two workers that can read neither the experiment's files nor the run's folder."""
    home = tmp_path / "cluster"
    home.mkdir()
    folders = (str(mine.parent), str(trace.parent))
    (home / "apart.py").write_text(NO_SHARED_DISK.format(folders=folders))
    shared = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
    shared += ["--scheduler-file", "address.json"]
    worker = ["worker", "--no-nanny", "--nthreads", "1", "--preload", "apart.py"]
    environment = os.environ | {"KILLED": str(home / "killed"), "TMPDIR": str(home)}
    with ExitStack() as stack:
        for role in (["scheduler", "--port", "0"], worker, worker):
            dask = [sys.executable, "-m", "dask", *role, *shared]
            process = stack.enter_context(subprocess.Popen(dask, cwd=home, env=environment))
            stack.callback(process.kill)
            wait_for(lambda: any(file.stat().st_size for file in home.glob("*.json")), process)
        yield json.loads((home / "address.json").read_text())["address"]


def test_a_cluster_gives_the_same_results_though_a_worker_dies(mine, finished, scheduler):
    methods = ["gat-ctd3", "equal", "rules:fatal_once"]
    run = kerbline.run(mine, methods=methods, scheduler=scheduler, out=mine.parent / "run")
    assert (mine.parents[1] / "cluster" / "killed").exists()
    assert rows(run, "gat-ctd3", "equal") == rows(finished, "gat-ctd3", "equal")
    assert run.metrics.filter(method="rules:fatal_once", metric="on_time_rate").height == 2
    model = "cells/point-0/gat-ctd3/seed-1/model.safetensors"
    here, there = (load_file(each.path / model) for each in (finished, run))
    assert all((here[name] == there[name]).all() for name in here)
