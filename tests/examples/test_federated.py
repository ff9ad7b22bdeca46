from pathlib import Path

import polars as pl

import kerbline

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_example_aggregator_withstands_what_breaks_averaging(tmp_path):
    run = kerbline.run(EXAMPLES / "aggregator.toml", out=tmp_path, quiet=True)
    own = run.metrics.filter(method="aggregator:aggregate")
    assert own.filter(metric="relative_wsade")["value"].max() < 1
    assert own.filter(metric="detection_auc")["value"].min() > 0.8
    assert not (run.metrics.filter(method="fedavg", metric="relative_wsade")["value"] < 1).any()
    assert "aggregator:aggregate" in (tmp_path / "report.html").read_text("utf-8")


def test_the_example_attack_breaks_averaging_and_not_the_defence(tmp_path):
    kerbline.run(EXAMPLES / "attack.toml", out=tmp_path, quiet=True)
    errors = pl.read_csv(tmp_path / "figures" / "attacks.csv")
    clean, attacked = (
        dict(part.select("method", "mean").rows()) for part in errors.partition_by("attack.kind")
    )
    assert max(clean.values()) < 1
    assert attacked["reputation"] < 1 < attacked["fedavg"]
