import subprocess
import sys

import numpy as np
import pytest
from flower_strategy.grid import LocalGrid, arrays_of, record, reply
from flwr.app import Array, ArrayRecord, Error, MetricRecord, RecordDict
from flwr.serverapp.strategy import FedAvg
from hypothesis import given
from hypothesis import strategies as st

from kerbline import InputError
from kerbline.adapters.flower import ReputationStrategy

SIZE = 40
FIRST = {"w": np.zeros(SIZE)}


def loss(arrays):
    return 0.01 + np.mean((arrays["w"].numpy().astype(float) - 1) ** 2)


def client(seed, times=1.0, examples=100, **metrics):
    """Goes half-way to an optimum of its own, which is near the verifier's."""

    def train(model):
        optimum = np.random.default_rng(seed).normal(1, 0.1, model["w"].shape)
        return reply(
            model | {"w": model["w"] + times * (optimum - model["w"]) / 2}, examples, **metrics
        )

    return train


def honest(count=4, **options):
    return [client(seed, **options) for seed in range(count)]


def run(clients, first=FIRST, rounds=3, loss=loss, **options):
    strategy = ReputationStrategy(loss, **options)
    return strategy, strategy.start(LocalGrid(clients), record(first), rounds)


def weights(result):
    return result.arrays["w"].numpy()


def test_among_honest_clients_it_gives_fedavgs_model_and_metrics():
    clients = [client(seed, examples=100 + 20 * seed, loss=0.1 * seed) for seed in range(5)]
    _, ours = run(clients)
    theirs = FedAvg().start(LocalGrid(clients), record(FIRST), 3)
    assert weights(ours) == pytest.approx(weights(theirs), abs=0.01)
    mean = pytest.approx(theirs.train_metrics_clientapp[3]["loss"])
    assert dict(ours.train_metrics_clientapp[3]) == {
        "loss": mean,
        "num-accepted": 5,
        "num-refused": 0,
    }
    assert dict(ours.evaluate_metrics_clientapp[3]) == {"loss": mean}


def test_it_samples_and_evaluates_as_fedavg_does():
    strategy = ReputationStrategy(loss, fraction_train=0.5, fraction_evaluate=0.0)
    result = strategy.start(
        LocalGrid(honest(8)),
        record(FIRST),
        num_rounds=4,
        evaluate_fn=lambda _, arrays: MetricRecord({"loss": loss(arrays)}),
    )
    assert [len(verdicts) for verdicts in strategy.verdicts.values()] == [4] * 4
    assert not result.evaluate_metrics_clientapp
    assert result.evaluate_metrics_serverapp[4]["loss"] < 0.03


@given(times=st.floats(-1e6, -0.5) | st.floats(6, 1e6), examples=st.integers(-1, 10**20))
def test_a_flipped_or_scaled_update_has_no_effect_whatever_it_claims(times, examples):
    attacker = client(9, times, examples, loss=1e6)
    strategy, result = run([*honest(loss=1.0), attacker], rounds=1)
    assert strategy.shut_out == {4}
    assert weights(result) == pytest.approx(weights(run(honest(), rounds=1)[1]), abs=0.005)
    assert result.train_metrics_clientapp[1]["loss"] == 1
    assert result.evaluate_metrics_clientapp[1]["loss"] == 1


def test_a_claim_buys_at_most_twice_the_usual_weight():
    strategy, result = run([*honest(loss=0.0), client(9, examples=10**9, loss=6.0)], rounds=1)
    assert strategy.verdicts[1][4].weight == pytest.approx(2 / 6)
    assert result.train_metrics_clientapp[1]["loss"] == pytest.approx(2)


def test_more_data_excuses_a_longer_update():
    slow = honest(times=0.2)
    assert run([*slow, client(9, 0.8, examples=500)])[0].shut_out == set()
    assert run([*slow, client(9, 0.8)])[0].shut_out == {4}
    assert run([*slow, client(9, 0.8)], longest=5)[0].shut_out == set()


def test_identical_clients_are_colluders_only_if_the_rest_differ():
    assert run([client(0)] * 5)[0].shut_out == set()
    assert run([*honest(5), client(9), client(9)])[0].shut_out == {5, 6}


def test_a_late_attacker_is_shut_out_and_a_new_start_forgets_it():
    times = iter([1, 1, 1, -3, 1])
    grid = LocalGrid([*honest(), lambda model: client(9, next(times))(model)])
    strategy = ReputationStrategy(loss, fraction_evaluate=0.0)
    strategy.start(grid, record(FIRST), 4)
    assert [bool(each[4].weight) for each in strategy.verdicts.values()] == [1, 1, 1, 0]
    strategy.start(grid, record(FIRST), 1)
    assert (list(strategy.verdicts), strategy.shut_out) == ([1], set())


def test_a_newcomer_alone_in_a_round_cannot_wreck_the_model():
    grid, strategy = LocalGrid(honest()), ReputationStrategy(loss, min_train_nodes=1)

    def swap(number, arrays):
        if number == 1:
            grid.clients = dict.fromkeys(range(4), lambda _: Error(0)) | {4: client(9, -1000)}

    result = strategy.start(grid, record(FIRST), 2, evaluate_fn=swap)
    assert strategy.shut_out == {4}
    assert loss(result.arrays) < 0.3


@pytest.mark.parametrize("size", [1, 4096, 10_001])
def test_models_of_any_size_are_judged_alike(size):
    strategy, result = run([*honest(), client(9, -1)], {"w": np.zeros(size)})
    assert strategy.shut_out == {4}
    assert loss(result.arrays) < 0.05


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_keys_types_shapes_and_buffers_are_kept(dtype):
    first = {
        "count": np.array(2**60),
        "w": np.zeros((5, 8), dtype),
        "frozen": np.array(np.pi),
        "mask": np.array([0, -np.inf], np.float32),
        "flags": np.array([True, False]),
        "empty": np.zeros((0, 3), np.float32),
    }

    def counting(seed, steps):
        def train(model):
            backwards = dict(reversed(model.items()))
            return client(seed)(backwards | {"count": np.array(model["count"] + steps)})

        return train

    _, result = run([counting(*each) for each in enumerate([7, 7, 7, 10**9])], first)
    last = arrays_of(result.arrays)
    assert [(key, a.dtype, a.shape) for key, a in last.items()] == [
        (key, a.dtype, a.shape) for key, a in first.items()
    ]
    assert last["count"] == 2**60 + 21
    assert all((last[key] == first[key]).all() for key in ("frozen", "mask", "flags"))
    assert loss(result.arrays) < 0.05


def unreadable(stype, data):
    return RecordDict({"arrays": ArrayRecord({"w": Array("float64", (SIZE,), stype, data)})})


BROKEN = {
    "no arrays": (RecordDict(), "0 ArrayRecords"),
    "two records": (RecordDict({"a": record(FIRST), "b": record(FIRST)}), "2 ArrayRecords"),
    "missing key": (reply({}), "keys differ"),
    "extra key": (reply(FIRST | {"v": np.zeros(1)}), "as at 'v'"),
    "wrong shape": (reply({"w": np.zeros((SIZE, 1))}), "shape (40,)"),
    "text": (reply({"w": np.full(SIZE, "1")}), "real numbers"),
    "NaN": (reply({"w": np.full(SIZE, np.nan)}), "NaN"),
    "enormous": (reply({"w": np.full(SIZE, 1e300)}), "too large"),
    "cut short": (unreadable("numpy.ndarray", Array(FIRST["w"]).data[:-8]), "cannot be read"),
    "not NumPy": (unreadable("other", b""), "cannot be read"),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(("content", "reason"), BROKEN.values(), ids=BROKEN)
def test_a_broken_reply_is_refused_and_changes_nothing(content, reason):
    strategy, result = run([*honest(), lambda _: content, lambda _: Error(0, "it failed")])
    assert reason in strategy.verdicts[3][4].reason
    assert strategy.shut_out == {4}
    assert (weights(result) == weights(run(honest())[1])).all()


@pytest.mark.parametrize(
    "metrics",
    [
        None,
        {"num-examples": 100, "loss": np.nan},
        {"num-examples": [1, 2], "loss": [1.0, 2.0]},
        {"num-examples": np.nan, "other": 5.0},
    ],
)
def test_odd_metrics_are_left_out_and_the_update_still_counts(metrics):
    def odd(model):
        rest = {"metrics": MetricRecord(metrics)} if metrics else {}
        return RecordDict({"arrays": client(9)(model)["arrays"], **rest})

    strategy, result = run([odd, *honest(loss=2.0)])
    assert not strategy.shut_out
    assert result.train_metrics_clientapp[3]["loss"] == pytest.approx(2)
    assert result.evaluate_metrics_clientapp[3]["loss"] == pytest.approx(2)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("content", [Error(0), RecordDict(), reply(FIRST)])
def test_with_nothing_to_learn_from_the_model_stays_as_it_is(content):
    _, result = run([lambda _: content] * 3)
    assert (weights(result) == FIRST["w"]).all()


def test_updates_whose_loss_is_nan_are_refused_even_if_all_are():
    def fragile(arrays):
        return np.nan if arrays["w"].numpy().any() else 1.0

    strategy, result = run(honest(), loss=fragile)
    assert strategy.shut_out == {0, 1, 2, 3}
    assert (weights(result) == FIRST["w"]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": lambda _: np.nan}, "NaN"),
        ({"loss": lambda _: None}, "NaN"),
        ({"loss": lambda _: (0.3, 0.9)}, "not a tuple"),
        ({"loss": lambda _: MetricRecord({"loss": 0.3})}, "not a MetricRecord"),
        ({"first": {"w": np.zeros(3, int)}}, "floating-point"),
        ({"longest": 0.5}, "above 1"),
    ],
)
def test_the_servers_own_mistakes_are_named(options, message):
    with pytest.raises(InputError, match=message):
        run(honest(), **options)


def test_it_names_the_extra_without_flower_and_never_imports_jax():
    program = """if True:
        import sys
        sys.modules["flwr"] = sys.modules["jax"] = None
        try:
            import kerbline.adapters.flower
        except ValueError as error:
            print(error)
        del sys.modules["flwr"]
        import kerbline.adapters.flower
    """
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert 'pip install "kerbline[flower]"' in printed
