import polars as pl
import pytest

from kerbline.experiment import spec
from kerbline.findings import Sweep
from kerbline.parked import figures

COLOURS = {"fixed-ratio": "red", "mine:policy": "blue"}


def sweep(*rows):
    names = ["method", "seed", "metric", "value", "traffic.vehicles"]
    return Sweep(pl.DataFrame(list(rows), names, orient="row"), COLOURS, [])


def test_gaps_are_paired_on_the_seeds_that_both_lines_have():
    (exhibit,) = figures.overview(
        sweep(
            *(
                ("fixed-ratio", seed, "cost", cost, 20)
                for seed, cost in enumerate([1.0, 3.0, 50.0])
            ),
            ("mine:policy", 0, "cost", 1.5, 20),
            ("mine:policy", 1, "cost", 3.5, 20),
            ("mine:policy", 2, "failed", 1.0, 20),
        )
    )
    found = exhibit.data.filter(line="mine:policy").select("mean", "low", "high").rows()
    # Student's t for two seeds is 12.706.
    assert found[0] == pytest.approx((2.5, 2.5 - 12.706, 2.5 + 12.706), abs=1e-3)
    assert found[1] == pytest.approx((0.25, 0.25, 0.25))


def test_a_sweep_with_no_results_has_no_figure():
    assert figures.overview(sweep(("mine:policy", 0, "failed", 1.0, 20))) == []


def test_each_of_the_papers_figures_has_a_preset():
    purposes = [text for name, text in spec.presets().items() if name.startswith("parked-")]
    for figure in range(3, 10):
        assert sum(f"Fig. {figure}:" in text for text in purposes) == 1
