import json

import numpy as np
import pytest
from scipy import special, stats
from typer.testing import CliRunner

from kerbline.cli.privacy import app
from kerbline.errors import InputError
from kerbline.privacy import accounting
from kerbline.privacy.audit import audit, log_odds_bound


def laplace(scale_m):
    """One report a car. Its true epsilon, on the diagonal, is 141.4 m / scale_m."""

    def mechanism(fixes_m, epsilon, seed):
        return np.random.default_rng([seed, 1]).laplace(fixes_m[:, :1], scale_m)

    return mechanism


def command(*arguments):
    result = CliRunner().invoke(app, ["audit", "--json", *arguments])
    return result.exit_code, json.loads(result.stdout)


@pytest.mark.parametrize(("right", "wrong"), [(800, 300), (40, 0), (5, 5), (0, 9)])
def test_the_bound_is_clopper_pearson(right, wrong):
    low = stats.binomtest(right, right + wrong, alternative="greater").proportion_ci(0.99).low
    assert log_odds_bound(right, wrong, 0.99) == pytest.approx(max(special.logit(low), 0))


def test_a_true_claim_fails_no_more_often_than_the_confidence_allows():
    audits = [audit(laplace(141.43), cars=600, confidence=0.8, seed=seed) for seed in range(150)]
    assert 0 < sum(not found.passed for found in audits) <= 0.2 * len(audits)


@pytest.mark.parametrize("epsilon", [0.05, 1, 50])
def test_the_bound_is_tight_enough_to_catch_a_forgotten_diagonal(epsilon):
    found = audit(laplace(100 / epsilon), epsilon, cars=50_000)
    assert 1.25 < found.epsilon_lower_bound / epsilon < 2**0.5


def test_the_default_passes():
    status, found = command("--cars", "2000", "--confidence", "0.999999")
    assert (status, found["epsilon_claimed"], found["reports_per_car"]) == (0, 1, 5)
    assert found["epsilon_lower_bound"] <= 1
    assert found["median_error_m"] == pytest.approx(191, rel=0.12)


def test_an_accountant_that_forgets_is_caught(monkeypatch):
    assert audit("simulated", cars=1000).passed
    monkeypatch.setattr(accounting, "_NEAREST", "SELECT 1 WHERE 0")
    assert not audit("simulated", cars=1000).passed


@pytest.mark.parametrize("mechanism", ["algorithm-1", "fresh-noise"])
def test_the_papers_leaks_are_caught(mechanism):
    status, found = command("--mechanism", mechanism)
    assert status == 1
    assert found["epsilon_lower_bound"] > 1.3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epsilon": 0}, "epsilon"),
        ({"cars": 10**9}, "cars"),
        ({"confidence": 99}, "confidence"),
        ({"mechanism": "algorithm1"}, "Did you mean 'algorithm-1'"),
        ({"mechanism": lambda fixes_m, *_: fixes_m * np.nan}, "finite"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        audit(**options)
