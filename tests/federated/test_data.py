import numpy as np
import polars as pl
import pytest
from helpers import circling, fcd
from hypothesis import given
from hypothesis import strategies as st
from recordings import table, wandering, write

import kerbline
from kerbline import InputError
from kerbline.experiment import spec
from kerbline.federated.data import metrics, shards, tracks
from kerbline.federated.data.windows import cut, with_a_future
from kerbline.federated.evaluation import HeldOut
from kerbline.federated.preparation import set_up
from kerbline.world.trace import Trace

INPUTS = ("steps_m", "stepped", "pace_m", "context", "neighbours", "present")


def windows_at(rows, frame, k=3):
    return cut(rows, np.flatnonzero(rows["frame"] == frame), k)


def test_a_window_is_turned_to_its_agents_way_and_bridges_a_missing_frame():
    northward = [(t, 7, 1, 100, 2 * t) for t in (1, 2, 4, 5, 6, 8)]
    placed = windows_at(table(northward), 5)
    (window,) = (placed.windows.take(i) for i in range(len(placed.rows)))
    assert window.stepped.tolist() == [False, True, True, True, True]
    assert window.steps_m == pytest.approx(np.array([[0, 0], *[[2, 0]] * 4]), abs=1e-6)
    assert window.weight.tolist() == [1, 0, 1, 0, 0, 0]
    assert window.future_m[2] == pytest.approx([6, 0], abs=1e-6)
    assert not window.present.any()
    ahead = placed.in_the_world(metrics.constant_velocity(placed.windows))
    assert ahead[0, -1] == pytest.approx([100, 22])


def test_no_input_depends_on_the_future():
    rows = wandering(0)
    whole, so_far = (
        windows_at(rows, 20),
        windows_at(rows.filter(pl.col("frame").is_between(15, 20)), 20),
    )
    for name in INPUTS:
        assert np.array_equal(getattr(whole.windows, name), getattr(so_far.windows, name)), name


@given(st.floats(-3, 3), st.floats(-5e6, 5e6))
def test_windows_do_not_depend_on_the_maps_frame(angle, offset_m):
    rows, (x, y) = wandering(1, frames=14), (pl.col("x_m"), pl.col("y_m"))
    moved = rows.with_columns(
        x_m=x * np.cos(angle) - y * np.sin(angle) + offset_m,
        y_m=x * np.sin(angle) + y * np.cos(angle) - offset_m,
        heading_rad=pl.col("heading_rad") + angle,
    )
    for ours, theirs in zip(windows_at(rows, 6).windows, windows_at(moved, 6).windows, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_neighbours_are_the_nearest_of_the_same_frame_and_recording():
    here = table([(0, 1, 1, 0, 0), (0, 2, 3, 9, 0), (0, 3, 4, 0, 4), (1, 4, 1, 0, 1)])
    rows = pl.concat([here, table([(0, 5, 1, 1, 0)]).with_columns(recording=pl.lit("other"))])
    window = cut(rows, np.array([0]), 3).windows.take(0)
    assert window.present.tolist() == [True, True, False]
    assert np.expm1(window.neighbours[:2, 4] + 2) == pytest.approx([4, 9], abs=1e-4)


def test_the_errors_are_the_official_ones():
    """Agents stand still and then jump: a car 1 m, a bus 3 m for one frame, and so on."""
    jumps = {1: (1, 6), 2: (3, 1), 3: (2, 6), 4: (5, 6), 5: (99, 6)}
    rows = [
        (t, kind, kind, 10 * kind, jump * (t > 5))
        for kind, (jump, frames) in jumps.items()
        for t in range(6 + frames)
    ]
    placed = windows_at(table(sorted(rows)), 5)
    windows, kind = placed.windows, placed.rows["kind"].to_numpy()
    assert metrics.errors(metrics.constant_velocity(windows), windows, kind) == pytest.approx(
        {"wsade_m": 0.2 * 9 / 7 + 0.58 * 2 + 0.22 * 5, "wsfde_m": 0.2 * 1 + 0.58 * 2 + 0.22 * 5}
    )
    only_cars = windows.take(np.flatnonzero(kind == 1))
    alone = metrics.errors(0 * only_cars.future_m, only_cars, np.array([1]))
    assert alone["wsade_m"] == pytest.approx(1)


def test_tuning_never_reads_what_is_held_out():
    many = pl.concat(wandering(0).with_columns(recording=pl.lit(f"r{i}")) for i in range(10))
    for rows, unit in ((many, "recording"), (wandering(0), "frame")):
        training, held_out = (set(part[unit]) for part in tracks.divide(rows, 0.3, tuning=False))
        fitted, judged = (set(part[unit]) for part in tracks.divide(rows, 0.3, tuning=True))
        assert training | held_out == set(rows[unit])
        assert not training & held_out
        assert fitted | judged == training
        assert not fitted & judged


@pytest.mark.parametrize(("interval_s", "frame_s"), [(0.1, 0.5), (0.04, 0.52), (0.5, 0.5), (1, 1)])
def test_frames_of_a_trace_are_its_own_samples(interval_s, frame_s):
    time_s = 1e3 + interval_s * np.arange(200)
    xy_m = np.stack([3 * time_s, np.sin(time_s)], axis=1)
    found = tracks.from_trace(Trace.from_samples(["a"], np.zeros(200, int), time_s, xy_m))
    assert found.frame_s == frame_s
    assert np.diff(found.rows["x_m"]) == pytest.approx(3 * frame_s)
    assert set(found.rows["y_m"]) <= set(xy_m[:, 1])


@given(st.sampled_from(["recording", "area", "type"]), st.integers(1, 40))
def test_every_window_goes_to_exactly_one_vehicle(by, count):
    rows = pl.concat(
        wandering(i, frames=9).with_columns(recording=pl.lit(f"r{i}")) for i in range(5)
    )
    rows = rows[with_a_future(rows)]
    dealt = shards.split(rows, by, count, np.random.default_rng(0))
    assert len(dealt) == count
    assert all(map(len, dealt))
    assert sorted(np.concatenate(dealt)) == list(range(len(rows)))
    if by == "recording" and count <= 5:
        assert sum(rows[own]["recording"].n_unique() for own in dealt) == 5
    if by == "type":
        assert sum(rows[own]["kind"].n_unique() for own in dealt) < count + 5


def test_a_trace_with_enough_vehicles_also_moves_the_clients(tmp_path):
    (tmp_path / "city.xml").write_text(fcd(circling(cars=8, seconds=100)))
    for vehicles, traced in ((8, True), (20, False)):
        changes = {"traffic.trace": tmp_path / "city.xml", "traffic.vehicles": vehicles}
        (point,) = spec.load("federated", changes).points
        setup = set_up(point.study, ("fedavg",), [0])[0]
        assert (setup.fleet_is_traced, setup.frame_s) == (traced, 1)
        assert not set(setup.rsu_windows) & set(np.concatenate(setup.shards))


@pytest.mark.parametrize(
    ("seconds", "every", "settings", "cause"),
    [
        (20, 1, {}, "too short"),
        (600, 10, {}, "one every 10 s"),
        (60, 1, {}, "too few for rsu.windows"),
        (200, 1, {"data.split": "type"}, "several types"),
        (200, 1, {"federation.rounds": 100_000, "federation.per_round": 30}, "at most"),
    ],
)
def test_data_that_cannot_serve_is_refused_first(tmp_path, seconds, every, settings, cause):
    cars = {name: samples[::every] for name, samples in circling(seconds=seconds).items()}
    (tmp_path / "city.xml").write_text(fcd(cars))
    with pytest.raises(InputError, match=cause):
        kerbline.run(
            "federated", trace=tmp_path / "city.xml", settings=settings, out=tmp_path / "r"
        )
    assert not (tmp_path / "r").exists()


def test_each_third_of_the_crowds_has_its_own_error(tmp_path):
    for number in range(15):  # the held-out three have 2, 3 and 4 agents, in as many windows
        agents = 2 + number // 5
        write(tmp_path / f"{number:02}.txt", wandering(number, agents, frames=1 + 48 // agents))
    (point,) = spec.load("federated", {"traffic.trace": tmp_path}).points
    held_out = HeldOut(set_up(point.study, ("centralised",), [0])[0])
    exact = (held_out.placed.rows["recording"] == "07").to_numpy()[:, None, None]
    paths_m = np.where(exact, held_out.windows.future_m, held_out.constant_velocity)
    found = held_out.by_crowd(paths_m).to_numpy()
    np.testing.assert_allclose(found, [[0, 2, 2, 1], [1, 3, 3, 0], [2, 4, 4, 1]], atol=1e-5)
