from pathlib import Path

import kerbline

EXAMPLE = Path(__file__).parents[2] / "examples" / "policy.toml"


def test_the_example_policy_is_compared_with_the_rules(tmp_path):
    run = kerbline.run(EXAMPLE, out=tmp_path / "run", quiet=True)
    rates = run.metrics.filter(metric="on_time_rate").pivot("method", index="seed", values="value")
    assert len(rates) == 3
    assert (rates["policy:shortest_first"] > 2 * rates["equal"]).all()
    kept = run.metrics.filter(metric="budget_kept_rate", method="policy:shortest_first")
    assert kept["value"].to_list() == [1, 1, 1]
    assert "policy:shortest_first" in (run.path / "report.html").read_text()
