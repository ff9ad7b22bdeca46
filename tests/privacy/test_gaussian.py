import numpy as np
import pytest

from kerbline.privacy import gaussian


@pytest.mark.parametrize(("noise", "releases"), [(1.0, 1), (8.0, 130), (40.0, 10)])
def test_epsilon_is_that_of_googles_accountant(noise, releases):
    accounting = pytest.importorskip("dp_accounting")
    accountant = accounting.pld.PLDAccountant(value_discretization_interval=1e-3)
    # Replacing a sender's data can move its vector by two clipping norms.
    accountant.compose(accounting.GaussianDpEvent(noise / 2), releases)
    assert gaussian.epsilon(noise, releases, 1e-5) == pytest.approx(
        accountant.get_epsilon(1e-5), rel=0.01
    )


def test_extremes_give_finite_answers():
    assert gaussian.epsilon(1.0, 0, 1e-5) == gaussian.epsilon(1e9, 1, 1e-5) == 0
    assert gaussian.epsilon(1e-3, 100, 1e-5) == pytest.approx(2e8, rel=0.01)


def test_a_vector_is_clipped_and_then_noised():
    sent = gaussian.noised(np.full(40_000, 5.0), 2.0, 0.01, np.random.default_rng(0))
    assert (sent.mean(), sent.std()) == pytest.approx((2 / 200, 0.02), rel=0.03)
