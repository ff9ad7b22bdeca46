import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

pytest.importorskip("flwr")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it finds processes in /proc")

EXAMPLE = Path(__file__).parents[2] / "examples" / "flower" / "run.py"


def working_in(folder):
    processes = 0
    for process in Path("/proc").iterdir():
        with suppress(OSError):
            processes += (process / "cwd").readlink().is_relative_to(folder)
    return processes


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


@pytest.fixture
def example(tmp_path):
    """However it ends, it must leave no process and no file."""
    environment = os.environ | {"TMPDIR": str(tmp_path), "HOME": str(tmp_path)}
    command = [sys.executable, EXAMPLE]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        yield process
        process.terminate()
    wait_until(lambda: not working_in(tmp_path))
    assert not list(tmp_path.iterdir())


def test_the_malicious_client_is_shut_out_and_the_honest_ones_are_not(example):
    printed, _ = example.communicate(timeout=600)
    assert example.returncode == 0
    assert "Client 3 is malicious" in printed
    for number in (1, 2):
        assert f"Round {number}: accepted clients [0, 1, 2], shut out [3]" in printed
    first, last = map(float, re.search(r"loss fell from (\S+) to (\S+)", printed).groups())
    assert last < first / 10


def test_ctrl_c_ends_it(example, tmp_path):
    wait_until(lambda: working_in(tmp_path) > 1)
    example.send_signal(signal.SIGINT)
    assert example.wait(timeout=60) == 128 + signal.SIGINT
