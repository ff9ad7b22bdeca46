import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import key
from hypothesis import given
from hypothesis import strategies as st
from parked.worlds import pick, played, setup, study

from kerbline.parked import beliefs, links, offloading, parking
from kerbline.parked.offloading import Backlog, Routes
from kerbline.parked.scenario import Links, Scenario

SCENARIO = Scenario.model_validate({"parking": {"bays": 2}})
IDLE = Backlog(jnp.zeros(6), jnp.zeros(6))
# Two tasks share RSU 0. The first has car 4, and the second car 5.
ROUTES = Routes(
    server=jnp.array([[0, 0], [4, 5]]),
    air_s=jnp.array([[0.1, 0.3], [0.4, 0.8]]),
    cpu_s=jnp.array([[0.2, 0.2], [0.6, 1.0]]),
    energy_j=jnp.array([[1.0, 2.0], [3.0, 4.0]]),
    to_cars=jnp.array(True),
)
SPLIT = jnp.array([0.5, 0.25])
serve = jax.jit(offloading.serve)


def test_a_link_follows_equations_4_and_12():
    # Table 3's eta, a noise of -174 dBm/Hz over 20 MHz, and the margin of 15 dB.
    snr = 0.28183815 * 1.63726e-9 * (100 / 200) ** 3 / (10**-20.4 * 20e6 * 10**1.5)
    found = links.signal_to_noise(Links(), jnp.array([200.0, 0.0, 10.0]) ** 2, 20e6)
    assert found[0] == pytest.approx(snr, rel=2e-3)
    assert found[1] == found[2]
    assert 1 / links.seconds_per_bit(found[0], 20e6) == pytest.approx(20e6 * np.log2(1 + snr), 1e-3)


def test_a_server_shares_its_airtime_and_then_its_cpu():
    served = serve(SCENARIO, ROUTES, IDLE, SPLIT)
    rsu_s = (0.05 + 0.075) + (0.1 + 0.05)
    np.testing.assert_allclose(served.finish_s, [[rsu_s, rsu_s], [0.5, 1.35]], rtol=1e-6)
    np.testing.assert_allclose(served.energy_j, [[0.5, 0.5], [1.5, 3.0]])


def test_backlog_carries_over_until_its_deadline_or_its_car_leaves():
    scene = pick(played()[1].seen.scene, 0, 0)
    busy = serve(SCENARIO, ROUTES, IDLE, jnp.array([0.3, 0.0])).busy

    def left(stayed):
        cars = scene.cars._replace(stayed=jnp.array(stayed))
        return offloading.carried(SCENARIO, busy, scene._replace(cars=cars))

    np.testing.assert_allclose(left([True, True]).cpu_s, [0, 0, 0, 0, 0.2, 0.5], atol=1e-6)
    assert left([True, False]).cpu_s[5] == 0
    # Car 5's upload waits 0.3 s for the old one; car 4 computes once its old work is done.
    later = serve(SCENARIO, ROUTES, left([True, True]), jnp.array([0.9, 0.5]))
    np.testing.assert_allclose(later.finish_s[1], [0.2 + 0.06, 0.3 + 0.4 + 0.5], rtol=1e-5)


def test_the_work_of_a_car_that_leaves_is_redone():
    served = serve(SCENARIO, ROUTES, IDLE, SPLIT)
    after, redone = offloading.redo(SCENARIO, ROUTES, SPLIT, served, jnp.array([9.0, 1.0]))
    assert redone.tolist() == [False, True]
    np.testing.assert_allclose(after.finish_s[1], [0.5, 1.0 + 0.75 * 0.5], rtol=1e-6)
    assert after.energy_j[:, 1].sum() == pytest.approx(2.0 + 3.0)


@given(st.lists(st.floats(0, 1), min_size=2, max_size=2))
def test_with_cars_closed_all_work_goes_to_the_roadside_unit(split):
    served = serve(SCENARIO, ROUTES._replace(to_cars=jnp.array(False)), IDLE, jnp.array(split))
    np.testing.assert_allclose(served.finish_s, [[0.8, 0.8], [0, 0]], rtol=1e-6)


def test_tasks_go_only_to_cars_that_are_there():
    scenario, (_, seen, outcome, _) = played()
    car = seen.routes.server[:, :, offloading.CAR] - scenario.rsu.count
    assert np.take_along_axis(seen.scene.cars.present, car, axis=2)[seen.plan.to_cars].all()
    too_few = seen.scene.cars.present.sum(axis=2) < 4
    assert too_few.any() and not too_few.all()  # noqa: PT018
    np.testing.assert_array_equal(outcome.action.split.min(axis=2) == 1, too_few)
    assert outcome.redone.any()


def test_bays_are_as_full_and_stays_as_long_as_set():
    scenario = study({"parking.bays": 400, "parking.median_stay_s": 10}).scenario
    district = setup({"parking.bays": 400, "parking.median_stay_s": 10}).training.district
    draw = jax.jit(parking.draw)
    cars, secrets = jax.device_get(draw(scenario, district, np.arange(200.0) / 2, key=key()))
    assert cars.present[0].mean() == pytest.approx(0.7, abs=0.06)
    assert cars.present.mean() == pytest.approx(0.7, abs=0.03)
    arrived = cars.present & ~cars.stayed
    assert np.median(secrets.leaves_in_s[arrived]) == pytest.approx(10, rel=0.1)
    expected_s, true_s = cars.expected_stay_s[cars.present], secrets.leaves_in_s[cars.present]
    assert expected_s.mean() == pytest.approx(true_s.mean(), rel=0.15)


def test_beliefs_are_as_wrong_as_they_say():
    true_m = np.random.default_rng(0).uniform(0, 500, (20_000, 2))
    unknown, noise_m = beliefs.anywhere(SCENARIO, (20_000,)), beliefs.noise_m((20_000,), key=key())
    report = jax.jit(beliefs.reported)
    places = jax.device_get(report(SCENARIO, unknown, true_m, noise_m, np.ones(20_000)))
    assert np.square(places.xy_m - true_m).mean() == pytest.approx(places.variance_m2[0], rel=0.07)
    assert places.variance_m2[0] < 0.7 * unknown.variance_m2[0]
