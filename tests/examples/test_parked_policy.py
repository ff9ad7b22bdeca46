from pathlib import Path

import kerbline

EXAMPLE = Path(__file__).parents[2] / "examples" / "parked_policy.toml"


def test_the_example_policy_is_compared_with_the_fixed_ratio(tmp_path):
    run = kerbline.run(EXAMPLE, out=tmp_path / "run", quiet=True)
    costs = run.metrics.filter(metric="cost").pivot("method", index="seed", values="value")
    assert len(costs) == 3
    assert (costs["parked_policy:balanced"] < costs["fixed-ratio"]).all()
    assert "parked_policy:balanced" in (run.path / "report.html").read_text()
