"""Users' own aggregators and attacks. The functions that play them are in this file."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from recordings import QUICK

import kerbline
from kerbline import InputError
from kerbline.experiment import spec
from kerbline.federated import methods
from kerbline.federated.own_code import OwnAttack, OwnRule
from kerbline.federated.updates import Update

MODEL = np.zeros(4, np.float32)
UPDATES = [Update(number, number, MODEL + number, MODEL) for number in range(3)]


def named(function):
    return f"{__name__}:{function.__name__}"


def run(setup, method):
    return methods.run(setup, method, 0, lambda _: None)


def spoil(*arrays):
    for array in arrays:
        array[:] = 7


def untidy_fedavg(changes, sizes, model, vehicles, staleness, memory, progress):
    assert ("last" in memory) == (progress > 0.2)
    change = sizes / sizes.sum() @ changes
    spoil(changes, sizes, model, vehicles, staleness, memory.get("last", np.zeros(1)))
    memory["last"] = change
    return change


def untidy_flip(change, honest, model):
    flipped = -change
    spoil(change, honest, model)
    return flipped


def shortest(changes):
    lengths = np.linalg.norm(changes, axis=1)
    refused = lengths > 2 * lengths.min()
    return changes[~refused].mean(axis=0), refused


def loud_until_refused(change, refused, rng):
    return change if refused else rng.normal(0, 10 * change.std(), change.shape)


def median(changes):
    return np.median(changes, axis=0)


def test_own_code_that_spoils_its_arrays_still_matches_the_built_in(setup_with):
    ours = run(setup_with(attack__kind="sign-flip", federation__rounds=6), "fedavg")
    for _ in range(2):  # the second cell starts with an empty memory
        setup = setup_with(attack__kind=named(untidy_flip), federation__rounds=6)
        own = run(setup, named(untidy_fedavg))
        assert own.metrics["wsade_m"] == pytest.approx(ours.metrics["wsade_m"], rel=1e-3)
    assert own.metrics["detection_auc"] is own.metrics["honest_rejected_rate"] is None


def test_own_code_appears_in_a_sweep_and_in_predict_and_explain(recordings, tmp_path):
    attack, aggregator = named(loud_until_refused), named(shortest)
    sweep = {"sweep.attack.kind": ["ipm", attack], "sweep.attack.fraction": [0, 0.3]}
    done = kerbline.run(
        "federated-malicious",
        trace=recordings,
        methods=[aggregator, named(median)],
        seeds=1,
        settings=QUICK | sweep | {"federation.rounds": 8},
        out=tmp_path,
    )
    assert {file.stem for file in (tmp_path / "figures").iterdir()} == {"attacks", "malicious"}
    aucs = pl.read_csv(tmp_path / "metrics.csv").filter(metric="detection_auc")
    measured = (aucs["attack.fraction"] > 0) & (aucs["method"] == aggregator)
    assert (aucs["value"].is_not_nan() == measured).all()
    attacks = done.table("updates", 3).filter("malicious", method=aggregator).drop_nulls("credit")
    credits = attacks.filter(vehicle=attacks["vehicle"][0])["credit"]
    assert (credits[:3] == 0).to_list() == [True, False, True]
    assert f"{aggregator} refused it" in kerbline.explain(done, attacks["vehicle"][0], point=3)
    assert len(kerbline.predict(done, Path(__file__).parent / "stored" / "sequence.txt")) == 18


def returning(monkeypatch, function):
    monkeypatch.setitem(globals(), "stand_in", function)
    return f"{__name__}:stand_in"


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda changes: None, "array of 4 numbers, but it returned NoneType"),
        (lambda changes: changes, r"float32 of shape \(3, 4\)"),
        (lambda changes: changes.mean(), "returned float32"),
        (lambda changes: [changes[0], [True]], "returned list"),
        (lambda changes: changes[0] > 0, "returned bool"),
        (lambda changes: (changes[0], [0, 1, 2]), "as 3 Booleans"),
        (lambda changes: (changes[0], [True]), "as 3 Booleans"),
        (lambda model, changes: model, "the vehicles' changes first"),
        (lambda changes, malicious: changes[0], "only parameters named model, vehicles"),
        (lambda changes, loss: loss(changes), r"one model of shape \(4,\)"),
    ],
)
def test_an_aggregators_mistakes_are_named(monkeypatch, function, cause):
    with pytest.raises(InputError, match=f"stand_in must .*{cause}"):
        OwnRule(returning(monkeypatch, function), np.square, 0)(MODEL, UPDATES, 0.0)


def test_an_aggregator_can_ask_for_the_rsus_loss_and_refuse_everyone(monkeypatch):
    def choosy(changes, model, loss):
        return [0] * 4, [loss(model + change) >= loss(model) for change in changes]

    model, verdicts = OwnRule(returning(monkeypatch, choosy), np.square, 0)(MODEL, UPDATES, 0.0)
    assert (model == MODEL).all()
    assert [(verdict.weight, verdict.trust) for verdict in verdicts] == [(0, 0)] * 3


def test_an_attacks_mistakes_are_named(monkeypatch):
    attack = OwnAttack(returning(monkeypatch, lambda change: change[1:]), np.random.default_rng(0))
    with pytest.raises(InputError, match=r"array of 4 numbers, .* shape \(3,\)"):
        attack(UPDATES[0], MODEL[None], 0.0, False)
    with pytest.raises(InputError, match="Did you mean 'sign-flip'"):
        spec.load("federated", {"attack.kind": "signflip"})
