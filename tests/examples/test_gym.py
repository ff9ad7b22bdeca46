import re
import runpy
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_loop_plays_an_episode_and_is_judged(capsys):
    runpy.run_path(str(EXAMPLES / "gym_loop.py"))
    on_time, energy_j, budget_j, percent = map(int, re.findall(r"\d+", capsys.readouterr().out))
    assert on_time > 0
    assert energy_j > 0
    assert budget_j == 500
    assert 0 < percent < 100
