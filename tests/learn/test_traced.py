"""Settings inside compiled code."""

import equinox as eqx
import jax
import jax.numpy as jnp
import optax
import pytest

from kerbline import traced
from kerbline.learn import checkpoint, descent
from kerbline.settings import Range, Settings, Static, derived


class Chip(Settings):
    cpu_hz: float = 1e15
    capacitance_f: float = 1e-44

    @derived
    def power_w(self) -> float:
        return self.capacitance_f * self.cpu_hz**3

    @derived
    def hot(self) -> bool:
        return self.power_w > 100


class Board(Settings):
    chips: int = 2
    slot_s: Static[float] = 0.5
    load: Range = (1.0, 3.0)
    limit_w: float | None = None
    chip: Chip = Chip()


class Network(eqx.Module):
    weight: jax.Array
    board: Board


traced.register(Board)


def test_only_what_decides_shapes_or_code_compiles_again():
    traces = []

    @jax.jit
    def power_w(board):
        traces.append(board)
        slots = jnp.ones((board.chips, round(1 / board.slot_s)))
        return slots.sum() * board.chip.power_w * board.load[board.chip.hot]

    # float32 holds neither 1e-44 nor 1e45, but their product is worked out before it is rounded.
    assert power_w(Board()) == pytest.approx(4 * 10)
    assert power_w(Board(load=(2, 3), chip={"capacitance_f": 3e-44})) == pytest.approx(4 * 30 * 2)
    assert len(traces) == 1
    assert power_w(Board(chip={"capacitance_f": 2e-43})) == pytest.approx(4 * 200 * 3)
    assert power_w(Board(chips=3)) == power_w(Board(slot_s=1 / 3)) == pytest.approx(6 * 10)
    assert len(traces) == 4


def test_settings_in_a_network_are_neither_trained_nor_stored(tmp_path):
    network, optimiser = Network(jnp.array(5.0), Board()), optax.sgd(1.0)
    trained = descent.start(optimiser, network)
    trained, _ = descent.descend(optimiser, trained, lambda net: net.weight * net.board.load[1])
    trained = descent.follow(trained, 0.5)
    assert (trained.online.weight, trained.target.weight) == (2, 3.5)
    assert trained.online.board is trained.target.board is network.board

    (tmp_path / "model").write_bytes(checkpoint.to_bytes(trained.online, {}))
    arrays, _ = checkpoint.read(tmp_path / "model")
    assert arrays == {"weight": 2}
    assert checkpoint.fill(network, arrays) == trained.online
