import importlib
from functools import partial
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist

from kerbline.federated import baselines
from kerbline.federated.defence import robust, structure
from kerbline.federated.measures import detection
from kerbline.federated.updates import Update


def updates_of(changes, base, **fields):
    return [
        Update(i, i, np.array(change, float), base, **{k: v[i] for k, v in fields.items()})
        for i, change in enumerate(changes)
    ]


@pytest.fixture
def flower(monkeypatch):
    monkeypatch.setenv("FLWR_TELEMETRY_ENABLED", "0")
    monkeypatch.setenv("FLWR_DISABLE_UPDATE_CHECK", "1")
    app = pytest.importorskip("flwr.app")
    strategies = importlib.import_module("flwr.serverapp.strategy")

    def aggregate(strategy, number, model, updates):
        def reply(update):
            metadata = app.Metadata(1, "", update.vehicle + 1, 0, "", "", 0.0, 1e9, "train")
            content = {
                "arrays": app.ArrayRecord([model + update.change]),
                "metrics": app.MetricRecord({"num-examples": update.windows}),
            }
            return app.Message(app.RecordDict(content), metadata=metadata)

        strategy.current_arrays = {"0": model}
        return strategy.aggregate_train(number, map(reply, updates))[0].to_numpy_ndarrays()[0]

    return strategies, aggregate


@pytest.mark.parametrize("count", [9, 10])
@pytest.mark.parametrize(
    "name", ["FedAvg", "FedProx", "FedAdam", "FedMedian", "FedTrimmedAvg", "MultiKrum"]
)
def test_rules_agree_with_flowers_over_three_rounds(flower, name, count):
    strategies, aggregate = flower
    ours, options = {
        "FedAvg": (baselines.fedavg, {}),
        "FedProx": (baselines.fedavg, {"proximal_mu": 0.1}),
        "FedAdam": (baselines.FedAdam(0.02), {"eta": 0.02, "beta_1": 0.8, "beta_2": 0.99}),
        "FedMedian": (partial(robust.trimmed_mean, 0.5), {}),
        "FedTrimmedAvg": (partial(robust.trimmed_mean, 0.3), {"beta": 0.3}),
        "MultiKrum": (
            partial(robust.multi_krum, 0.3),
            {"num_malicious_nodes": 3, "num_nodes_to_select": count - 3},
        ),
    }[name]
    theirs, rng = getattr(strategies, name)(**options), np.random.default_rng(count)
    model = rng.normal(size=40)
    for number in (1, 2, 3):
        changes = rng.normal(size=(count, 40)) * rng.uniform(0.1, 2, (count, 1))
        updates = updates_of(changes, model, windows=rng.integers(1, 99, count).tolist())
        expected = aggregate(theirs, number, model, updates)
        model = ours(model, updates, 0.0).model
        np.testing.assert_allclose(model, expected, rtol=1e-6)


def test_asynchronous_rules_discount_stale_updates():
    model, base = np.array([1.0]), np.array([0.0])
    stale = updates_of([[3.0]], base, staleness=[3])
    assert baselines.fedasync(0.6, model, stale, 0).model == pytest.approx(0.7 * 1 + 0.3 * 3)
    both = updates_of([[4.0], [4.0]], base, staleness=[0, 3])
    assert baselines.fedbuff(1.0, model, both, 0).model == pytest.approx(1 + (4 + 2) / 2)
    both = updates_of([[3.0], [6.0]], base, staleness=[0, 3])
    assert baselines.kafl(model, both, 0).model == pytest.approx(4)


def test_dbafl_mixes_by_quality_and_refuses_the_poor():
    rsu = SimpleNamespace(losses=lambda models: np.abs(np.array(models)))
    model = np.array([2.0])
    better, worse = (updates_of([[change]], model) for change in (-1, 2))
    assert robust.dbafl(rsu, 0.85, model, better, 0).model == pytest.approx((2 + 2 * 1) / (1 + 2))
    assert robust.dbafl(rsu, 0.85, model, worse, 0).model == model


def test_fltrust_rescales_and_keeps_the_model_when_it_trusts_nobody():
    rsu, model = SimpleNamespace(own_change=lambda *_: np.array([2.0, 0.0])), np.zeros(2)
    mixed = robust.fltrust(rsu, model, updates_of([[50, 0], [3, 4], [-1, 0]], model), 0)
    assert mixed.model == pytest.approx((np.array([2, 0]) + 0.6 * np.array([1.2, 1.6])) / 1.6)
    against = robust.fltrust(rsu, model, updates_of([[-1, 0], [-3, 4]], model), 0)
    assert against.model.tolist() == [0, 0]
    assert [verdict.weight for verdict in against.verdicts] == [0, 0]


def test_foolsgold_silences_clones():
    rng, model = np.random.default_rng(0), np.zeros(500)
    changes = [*rng.normal(size=(3, 500)), *[np.ones(500)] * 4]
    verdicts = robust.FoolsGold()(model, updates_of(changes, model), 0).verdicts
    assert [verdict.weight for verdict in verdicts] == pytest.approx([1 / 3] * 3 + [0] * 4)


def test_i_mmd_weighs_unusual_data_least():
    rng = np.random.default_rng(0)
    samples = [rng.normal(shift, 1, (300, 4)) for shift in (0, 0, 3, 0, 0)]
    assert baselines.likeness_of(samples).argmin() == 2


@given(st.integers(0, 999))
def test_the_mmd_is_that_of_its_definition(seed):
    first, second = np.random.default_rng(seed).normal(size=(2, 6, 3))
    width = np.median(cdist(first, first, "sqeuclidean"))

    def mean_kernel(a, b):
        return np.exp(-cdist(a, b, "sqeuclidean") / (2 * width)).mean()

    expected = (
        mean_kernel(first, first) + mean_kernel(second, second) - 2 * mean_kernel(first, second)
    )
    found = structure.squared_mmd([first, second, first])
    assert found[0] == pytest.approx([0, expected, 0], abs=1e-12)
    assert structure.reputations(found) == pytest.approx(
        [(1 + 1 / np.e) / 2, 1 / np.e, (1 + 1 / np.e) / 2]
    )


@given(st.integers(0, 999))
def test_the_auc_is_mann_and_whitneys(seed):
    rng = np.random.default_rng(seed)
    trust, malicious = rng.integers(5, size=30) / 4, np.arange(30) < 11
    log = {"trust": trust, "malicious": malicious, "credit": trust, "reason": ""}
    found = detection(pl.DataFrame(log))
    wins = stats.mannwhitneyu(trust[~malicious], trust[malicious]).statistic
    assert found["detection_auc"] == pytest.approx(wins / (11 * 19))
    assert found["honest_rejected_rate"] == pytest.approx((trust[~malicious] == 0).mean())
