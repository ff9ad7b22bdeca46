import json
import subprocess
import sys

import pytest
from helpers import circling, fcd


def kerbline(*arguments, cwd=None):
    command = [sys.executable, "-m", "kerbline", *arguments]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, check=False)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run uaw", "Did you mean 'uav'"),
        ("run uav --set uav.budjet_w=5", "Did you mean 'uav.budget_w'"),
        ("run uav --set uav.budget_w=-5", "uav.budget_w = -5"),
        ("run uav --set budget", "KEY=VALUE"),
        ("run uav --seeds 0", "seeds = 0"),
        ("run uav --set episode_s=1e9", "would not fit in memory"),
        ("run uav --set tasks.mean_gap_s=1e9", "tasks would arrive"),
        ("run broken.toml", "line 1"),
        ("run uav --trace missing.xml", "does not exist"),
        ("run uav --trace empty.xml", "empty"),
        ("run uav --trace cut.xml", "cut off"),
        ("run uav --trace brief.xml", "too short"),
        ("run uav --trace brief.xml --set traffic.area_centre=[0,0]", "holds no vehicles"),
        ("report .", "not a run's folder"),
        ("new parkd", "Did you mean 'parked'"),
        ("run federated --set attack.kind=flip", "attack.kind = 'flip'"),
        ("run federated --methods fedavgg", "Did you mean 'fedavg'"),
        ("run predictor --trace missing", "does not exist"),
        ("run parked --set privacy.epsilon=0", "privacy.epsilon = 0"),
        ("run uav --methods nowhere:rule", "no module 'nowhere'"),
        ("run uav --jobs 2 --scheduler tcp://127.0.0.1:8786", "not both"),
        ("run uav --scheduler 127.0.0.1", "missing port"),
        ("run uav --scheduler tls://127.0.0.1:1", "needs certificates"),
        ("run uav --scheduler 127.0.0.1 --methods __main__:main", "a module of its own"),
        ("explain . 0", "not a run's folder"),
    ],
)
def test_wrong_input_gets_one_line_and_status_2_and_writes_nothing(tmp_path, arguments, cause):
    brief = fcd(circling(seconds=3))
    files = {"empty.xml": "", "cut.xml": brief[:300], "brief.xml": brief, "broken.toml": "a = b\n"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    done = kerbline(*arguments.split(), cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert cause in done.stderr
    assert {path.name for path in tmp_path.iterdir()} == set(files)


def test_trace_prints_what_was_read(trace):
    facts = json.loads(kerbline("trace", trace, "--json").stdout)
    assert (facts["vehicles"], facts["samples"], facts["duration_s"]) == (8, 8 * 61, 60)


def test_presets_are_listed_and_printed_in_full():
    listed = {line.split()[0] for line in kerbline("presets").stdout.splitlines()}
    assert listed >= {
        "uav",
        "uav-paper",
        "parked",
        "parked-paper",
        "federated",
        "predictor",
        "tour",
    }
    assert "budget_w = 50.0" in kerbline("new", "uav").stdout


@pytest.mark.parametrize(
    ("changes", "unwanted"),
    [("{'seeds': 0}", "polars"), ("{'traffic.trace': 'missing.xml'}", "jax")],
)
def test_wrong_input_does_not_wait_for_large_libraries(changes, unwanted):
    check = f"""
import sys, kerbline.cli
try:
    kerbline.run("tour", settings={changes})
except kerbline.InputError:
    sys.exit({unwanted!r} in sys.modules)
sys.exit("it was accepted")
"""
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
