import pytest
from flower_strategy.study import Study

FORMS = ["one number", "each sample"]
SEED, ROUNDS = 100, 12


@pytest.mark.parametrize("form", FORMS)
def test_with_no_attackers_it_learns_as_fedavg_does(form):
    plain, _, _ = Study(SEED, "none").run("FedAvg", ROUNDS)
    loss, _, honest_refused = Study(SEED, "none").run(form, ROUNDS)
    assert loss < 1.05 * plain
    assert honest_refused == 0


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("attack", ["sign flip", "scaled", "noise", "label flip", "colluders"])
def test_attackers_are_shut_out(form, attack):
    study = Study(SEED, attack, alpha=5)
    _, attackers_refused, honest_refused = study.run(form, ROUNDS)
    assert attackers_refused > 0.5
    assert honest_refused < 0.05
