import numpy as np
import pytest
from scipy.spatial.distance import pdist

from kerbline.world.city import built_in_city
from kerbline.world.config import Grid, Traffic
from kerbline.world.fleet import EMPTY
from kerbline.world.traffic import CAR_LENGTH_M, STEP_S, Streets, advance, follow, simulate_grid


def test_motion_follows_the_kinematic_equations():
    moved_m, speed = advance(np.array([10.0, 1.0]), np.array([2.0, -9.0]), 0.5)
    assert moved_m.tolist() == [5.25, 0.25]
    assert speed.tolist() == [11.0, 0.0]


def test_car_following_has_the_published_equilibrium_gap():
    gap_m = (2 + 10 * 1.2) / np.sqrt(1 - (10 / 15) ** 4)
    assert follow(np.array([10.0]), np.array([15.0]), gap_m, 10.0) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_cars_keep_their_distance_stop_at_signals_and_turn(seed):
    streets = Streets(Grid(), 150, 500, np.random.default_rng(seed))
    first_heading = streets.heading.copy()
    for step in range(300):
        streets.step(step * STEP_S)
        streets.xy_m %= 500
        lateral_m = streets.xy_m[np.arange(150), 1 - streets.heading % 2]
        lane = 1000 * streets.heading + lateral_m
        same_lane = pdist(lane[:, None], "cityblock") < 1e-6
        assert pdist(streets.xy_m)[same_lane].min() > CAR_LENGTH_M
        assert 0 <= streets.speed.min() <= streets.speed.max() <= 15
    assert (streets.heading != first_heading).mean() > 0.5
    assert 0.1 < (streets.speed < 0.5).mean() < 0.7


def test_a_lone_car_waits_at_red_lights_and_stays_in_its_lane():
    trace = simulate_grid(Grid(duration_s=300), 1, 500, np.random.default_rng(0))
    steps_m = np.linalg.norm(np.diff(trace.xy_m, axis=0), axis=1)[trace.continues[:-1]]
    assert steps_m.min() < 0.01 < 7.9 * STEP_S < steps_m.max() <= 15 * STEP_S
    from_centre_line_m = np.abs(trace.xy_m % 100 - 50)
    on_lane = np.isclose(from_centre_line_m, 1.75) | np.isclose(from_centre_line_m, 5.25)
    assert on_lane.any(axis=1).all()


def test_vehicles_come_and_go_while_every_seat_stays_taken():
    traffic = Traffic(grid=Grid(duration_s=200))
    city = built_in_city(traffic, 0)
    assert (city.training.occupant != EMPTY).all()
    assert len(np.unique(city.training.occupant)) > 45
    assert np.array_equal(city.training.xy_m, built_in_city(traffic, 0).training.xy_m)
    assert not np.array_equal(city.training.xy_m, built_in_city(traffic, 1).training.xy_m)
