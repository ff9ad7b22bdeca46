import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import key
from scipy import stats
from world.compiling import unoptimised  # noqa: F401

from kerbline.world import radio
from kerbline.world.config import Radio, Tasks
from kerbline.world.tasks import NEVER, draw_schedule


def excess_gain(slot=0, **settings):
    """20,000 links at an elevation of 14.04 degrees, over their free-space gain."""
    ground_m2 = jnp.full(20_000, 200.0**2)
    gain = radio.channel_gain(Radio(**settings), ground_m2, 50, slot=slot, slot_s=0.02, key=key())
    return np.asarray(gain / radio.free_space_gain(Radio(), ground_m2 + 50**2))


def test_free_space_loss_matches_the_textbook_formula():
    loss_db = -10 * np.log10(radio.free_space_gain(Radio(), jnp.array(1000.0**2)))
    assert loss_db == pytest.approx(32.45 + 20 * np.log10(5900), abs=0.01)


def test_shannon_rate_holds_for_strong_and_very_weak_links():
    assert radio.shannon_rate(jnp.array(1023.0), 1e7) == pytest.approx(1e8)
    assert radio.shannon_rate(jnp.array(1e-8), 1e7) == pytest.approx(0.1 / np.log(2))


def test_line_of_sight_follows_the_elevation_curve():
    loss_db = -10 * np.log10(excess_gain(line_of_sight="probabilistic"))
    assert set(loss_db.round(2)) == {1, 20}
    assert (loss_db < 2).mean() == pytest.approx(1 / (1 + 9.61 * np.exp(-0.16 * 4.426)), abs=0.01)


def test_shadowing_is_log_normal_and_lasts_its_coherence_time():
    gain = excess_gain(shadowing_db=6)
    assert stats.kstest(10 * np.log10(gain), stats.norm(0, 6).cdf).pvalue > 0.01
    assert np.array_equal(gain, excess_gain(49, shadowing_db=6))
    assert not np.array_equal(gain, excess_gain(50, shadowing_db=6))


@pytest.mark.parametrize(
    ("fading", "law"), [("rayleigh", stats.expon()), ("rician", stats.ncx2(2, 20, scale=1 / 22))]
)
def test_fading_power_has_its_known_law(fading, law):
    assert stats.kstest(excess_gain(fading=fading), law.cdf).pvalue > 0.01
    assert not np.array_equal(excess_gain(fading=fading), excess_gain(1, fading=fading))


def test_arrivals_are_a_renewal_process_from_the_first_second():
    schedule = jax.jit(lambda key: draw_schedule(Tasks(), 2000, 2000, 0.02, key=key))(key())
    arrival, deadline = np.asarray(schedule.arrival_slot), np.asarray(schedule.deadline_slot)
    arrives = arrival != NEVER
    per_second = np.bincount(arrival[arrives] // 50)[:39] / 2000
    assert per_second == pytest.approx(1 / 1.5, rel=0.06)
    gaps_s = 0.02 * (arrival[:, 1:10] - deadline[:, :9])
    assert gaps_s.min() >= 0
    assert (gaps_s.mean(), gaps_s.std()) == pytest.approx((0.76, 0.75), rel=0.03)
    assert deadline[arrives].max() <= 2000
    assert not arrives[:, -1].any()
