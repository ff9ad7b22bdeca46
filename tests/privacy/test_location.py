import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats
from world.compiling import unoptimised  # noqa: F401

from kerbline.errors import InputError
from kerbline.privacy import location, release
from kerbline.privacy.observer import locating_error_m
from kerbline.privacy.scale import scale_m

KEY = jax.random.key(0)
ORIGINS = np.zeros((20_000, 2), np.float32)
ROOT_2 = 2**0.5  # the epsilon whose scale is 100 m
points = st.tuples(st.floats(-500, 500), st.floats(-500, 500))


@pytest.fixture(scope="module")
def noise_m():
    return np.asarray(location.perturb(ORIGINS, 1.0, key=KEY))


def test_each_axis_is_laplace_and_independent(noise_m):
    assert stats.kstest(noise_m.ravel(), stats.laplace(0, 141.42).cdf).pvalue > 0.01
    assert abs(np.corrcoef(np.abs(noise_m).T)[0, 1]) < 0.02


@given(points, points, points, st.floats(0.1, 10))
def test_the_claim_holds_in_every_direction(a, b, report, epsilon):
    from_a, from_b = (stats.laplace.logpdf(report, p, scale_m(epsilon)).sum() for p in (a, b))
    assert from_a - from_b <= epsilon * np.hypot(*np.subtract(a, b)) / 100 + 1e-9


def test_opendp_draws_the_same_mechanism_and_certifies_the_diagonal():
    pytest.importorskip("opendp")
    noise_m = np.array([release.draw((686_000.0, 0.0), 2.0) for _ in range(1500)]) - [686_000, 0]
    assert stats.kstest(noise_m.ravel(), stats.laplace(0, 70.71).cdf).pvalue > 1e-6
    assert release.measurement(2.0).map(100 * ROOT_2) == pytest.approx(2.0)


def test_epsilon_may_be_traced_and_differ_by_car(noise_m):
    epsilon = np.resize(np.float32([1, 4, np.inf]), len(ORIGINS))
    reports_m = jax.jit(location.perturb)(ORIGINS + 7, epsilon, key=KEY)
    np.testing.assert_allclose(reports_m, 7 + noise_m / epsilon[:, None], atol=1e-3)


def test_error_quantiles(noise_m):
    assert location.error_quantile_m(0.5, ROOT_2) == pytest.approx(135, abs=0.5)
    for share in (0.1, 0.5, 0.95):
        within = np.hypot(*noise_m.T) < location.error_quantile_m(share, 1.0)
        assert within.mean() == pytest.approx(share, abs=0.01)


@pytest.mark.parametrize("b_m", [(0.0, 0.0), (30.0, 0.0), (-250.0, 400.0)])
def test_kl_matches_numerical_integration(b_m):
    x_m = np.linspace(-2000, 2000, 8001)
    densities = [stats.laplace.pdf(x_m, centre_m, 70.71) for centre_m in (0, *b_m)]
    expected = sum(
        integrate.trapezoid(densities[0] * np.log(densities[0] / q), x_m) for q in densities[1:]
    )
    found = location.kl_divergence(np.zeros(2), np.array(b_m), 2.0)
    assert found == pytest.approx(expected, rel=1e-3)


def test_printed_noise_lands_on_the_border():
    reports_m = np.asarray(location.perturb_printed(ORIGINS + 250, 1.0, 500.0, key=KEY))
    inside = 1 - 2 * stats.laplace.sf(250, 0, 1000)
    assert np.isin(reports_m, (0, 500)).any(1).mean() == pytest.approx(1 - inside**2, abs=0.005)


@pytest.mark.parametrize(
    ("search", "axis_scale_m"), [(location.cheapest_of, 300), (location.cheapest_of_printed, 100)]
)
def test_the_cheapest_of_three_draws(search, axis_scale_m):
    def draw(key):
        return search(jnp.zeros(2), ROOT_2, lambda report_m: report_m[0], 3, key=key)[0]

    def least_of_three(x_m):
        return 1 - stats.laplace.sf(x_m, 0, axis_scale_m) ** 3

    x_m = jax.jit(lambda: jax.vmap(draw)(jax.random.split(KEY, 2000)))()
    assert stats.kstest(np.asarray(x_m), least_of_three).pvalue > 0.01


def test_fresh_noise_averages_away_and_remembered_noise_does_not():
    counts = [1, 2, 5, 100, 3600]
    remembered_m, fresh_m = locating_error_m(counts, ROOT_2)
    np.testing.assert_allclose(remembered_m, 135, atol=0.5)
    for count, error_m in zip(counts[:-1], fresh_m, strict=False):
        reports_m = stats.laplace.rvs(0, 100, (count, 2, 10_000), random_state=1)
        assert error_m == pytest.approx(np.median(np.hypot(*np.median(reports_m, 0))), rel=0.03)
    assert fresh_m[-1] == pytest.approx(stats.rayleigh.median(0, 100 / 3600**0.5), rel=0.03)


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda: location.perturb(ORIGINS, 0, key=KEY), "epsilon"),
        (lambda: location.perturb(ORIGINS, np.nan, key=KEY), "epsilon"),
        (lambda: location.perturb(np.array([np.nan, 0]), 1.0, key=KEY), "position_m"),
        (lambda: location.kl_divergence(np.ones(3), np.ones(3), 1.0), "position_m"),
        (lambda: location.cheapest_of(ORIGINS, 1.0, jnp.sum, 0, key=KEY), "draws"),
        (lambda: location.error_quantile_m(0.5, -1), "epsilon"),
        (lambda: location.error_quantile_m(95, 1), "probability"),
        (lambda: locating_error_m([0], 1), "reports"),
    ],
)
def test_bad_input_is_named(call, named):
    with pytest.raises(InputError, match=named):
        call()
