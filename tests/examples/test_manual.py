"""The README's commands, run as it gives them, and the links between the manual's pages."""

import gzip
import re
import subprocess
from pathlib import Path

import polars as pl
import pytest
from helpers import circling, fcd

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
CHECKOUT = ("Makefile", "pyproject.toml", "requirements.lock", ".venv", "examples")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def test_the_readmes_commands_run(tmp_path):
    """All but `make test`, which CI has just run."""
    for name in CHECKOUT:
        (tmp_path / name).symlink_to(ROOT / name)
    (tmp_path / "city.fcd.xml.gz").write_bytes(gzip.compress(fcd(circling(12, 200)).encode()))
    script = re.sub(r"(?m)^make test.*", "", "".join(blocks(ROOT / "README.md", "sh")))
    subprocess.run(["bash", "-exc", script], cwd=tmp_path, check=True)

    reports = list(tmp_path.glob("runs/*/report.html"))
    assert len(reports) == script.count("kerbline run") + script.count("make demo")
    tour = pl.read_csv(tmp_path / "runs" / "tour" / "metrics.csv")
    means = tour.group_by("method", "metric").agg(pl.col("value").mean())
    mean = {(method, metric): value for method, metric, value in means.rows()}
    assert mean["gat-ctd3", "on_time_rate"] > mean["hgra", "on_time_rate"]
    assert mean["dqn-ddpg", "cost"] < 1.1 * mean["optimiser", "cost"]
    assert mean["reputation", "wsade_m"] < mean["fedavg", "wsade_m"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
