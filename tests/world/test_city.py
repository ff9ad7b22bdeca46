import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kerbline import InputError
from kerbline.world import area
from kerbline.world.area import busiest_corner
from kerbline.world.city import traced_city
from kerbline.world.config import Traffic
from kerbline.world.fleet import EMPTY, seat_vehicles
from kerbline.world.trace import Trace


def trace_of(tracks):
    rows = np.array([(n, *sample) for n, track in enumerate(tracks) for sample in track], float)
    names = [str(n) for n in range(len(tracks))]
    return Trace.from_samples(names, rows[:, 0].astype(int), rows[:, 1], rows[:, 2:])


def standing(x, y, times):
    return [(t, x, y) for t in times]


def seats(tracks, count, corner=(0, 0)):
    return seat_vehicles(trace_of(tracks), np.array(corner, float), 500, count)[0]


def test_a_seat_passes_on_when_its_vehicle_leaves():
    tracks = [standing(1, 1, range(4)), standing(2, 2, range(1, 7)), standing(3, 3, range(2, 6))]
    fleet = seats(tracks, 2)
    assert fleet.occupant.T.tolist() == [[0, 0, 0, 2, 2, EMPTY], [EMPTY, 1, 1, 1, 1, 1]]
    assert fleet.in_area.tolist() == [1, 2, 3, 2, 2, 1]


def test_coarse_samples_are_interpolated_and_utm_keeps_its_centimetres():
    east, north = 686_000.0, 4_930_000.0
    fleet = seats([[(t, east + 10.01 * t, north + 0.03) for t in (0, 5, 10)]], 1, (east, north))
    assert fleet.xy_m[:, 0, 0] == pytest.approx(10.01 * np.arange(10), abs=1e-4)
    assert fleet.xy_m[:, 0, 1] == pytest.approx(0.03)
    assert fleet.velocity_m_s[:, 0, 0] == pytest.approx(10.01)


def test_gaps_and_jumps_are_not_bridged():
    track = standing(1, 1, [0, 1, 2, 9, 10]) + standing(400, 400, [11, 12])
    assert np.flatnonzero(seats([track], 1).occupant[:, 0] == 0).tolist() == [0, 1, 9, 11]


@given(st.integers(0, 10_000), st.integers(1, 6))
def test_no_vehicle_has_two_seats_and_none_waits_beside_a_free_one(seed, count):
    rng = np.random.default_rng(seed)
    tracks = [
        [(t, x + 30 * (t - start), 100) for t in range(start, start + rng.integers(2, 20))]
        for start, x in zip(rng.integers(0, 20, 10), rng.uniform(-200, 500, 10), strict=True)
    ]
    fleet = seats(tracks, count)
    for occupants, in_area in zip(fleet.occupant, fleet.in_area, strict=True):
        seated = occupants[occupants != EMPTY]
        assert len(set(seated)) == len(seated) == min(in_area, count)


@given(st.integers(0, 10_000))
def test_the_busiest_square_holds_as_much_as_a_brute_force_search_finds(seed):
    rng = np.random.default_rng(seed)
    xy_m = np.vstack([rng.integers(0, 150, (80, 2)) * 10.0, [[5e6, -5e6]]])

    def held(corners_m):
        """How many samples are in the square at each west side and each south side."""
        across, up = (
            (m >= low[:, None]) & (m < low[:, None] + 500)
            for m, low in zip(xy_m.T, corners_m.T, strict=True)
        )
        return across.astype(int) @ up.T

    found = busiest_corner(trace_of([[(0, x, y)] for x, y in xy_m]), 500)
    assert held(found[None]).item() == held(xy_m).max()


def test_a_trace_taken_in_parts_gives_the_same_city(monkeypatch):
    rng = np.random.default_rng(0)
    walks_m = rng.normal(0, 30, (12, 80, 2)).cumsum(axis=1)
    tracks = [[(1.5 * t, *xy_m) for t, xy_m in enumerate(walk_m)] for walk_m in walks_m]
    whole = traced_city(Traffic(vehicles=5), trace_of(tracks))
    monkeypatch.setattr(area, "STEPS_AT_ONCE", 100)
    monkeypatch.setattr("kerbline.world.trace.STEPS_AT_ONCE", 100)
    parts = traced_city(Traffic(vehicles=5), trace_of(tracks))
    assert whole.facts == parts.facts
    np.testing.assert_equal(whole.training, parts.training)


def test_training_and_evaluation_share_no_time():
    clock = [(900 + t, t, 0) for t in range(101)]
    city = traced_city(Traffic(vehicles=1), trace_of([clock, standing(0, 0, range(950, 960))]))
    assert (len(city.training.occupant), len(city.held_out.occupant)) == (70, 30)
    assert city.training.xy_m[:, 0, 0].max() < city.held_out.xy_m[:, 0, 0].min()
    assert (city.facts["held_out_from_s"], city.facts["vehicles_left_out"]) == (970, 1)


@pytest.mark.parametrize(
    ("traffic", "track", "cause"),
    [
        (Traffic(area_centre=(9000, 0)), standing(0, 0, range(9)), "holds no vehicles"),
        (Traffic(), standing(0, 0, [0]), "two consecutive samples"),
        (Traffic(), standing(0, 0, [0, 1, 2, 1e9]), "limit"),
    ],
)
def test_an_unusable_trace_is_refused(traffic, track, cause):
    with pytest.raises(InputError, match=cause):
        traced_city(traffic, trace_of([track]))
