"""Signs that a table's times or lengths are not in the units that they were read in."""

import numpy as np

from kerbline.errors import InputError
from kerbline.world.trace import Trace

SHORTEST_INTERVAL_S = 5e-4
# Milliseconds that are read as seconds give these intervals, and slow a motorway to a crawl.
USUAL_INTERVALS_MS, CRAWL_M_S = (20, 40, 50, 100, 200, 250, 500, 1000, 2000, 5000, 10_000), 0.04
EARLIEST_DATE_S, DAY_S = 5e8, 86_400
FEWEST_TIMES = 20  # so many plain seconds would hardly look like a clock by chance


def check(trace: Trace, reported_m_s: float) -> None:
    """The trace is in metres. `reported_m_s` is the mean of the file's own speeds, or 0."""
    if 0 < trace.interval_s < SHORTEST_INTERVAL_S:
        raise InputError(
            f"its samples would be {trace.interval_s:.2g} s apart. Set time_unit (--time-unit)."
        )
    _check_clock(trace)
    if reported_m_s:
        check_against_speeds(trace, reported_m_s)
    elif (
        trace.interval_s in USUAL_INTERVALS_MS
        and trace.time_s.max() < EARLIEST_DATE_S
        and 0 < (speed_m_s := max(trace.usual_speed_m_s(), trace.mean_speed_m_s())) < CRAWL_M_S
    ):
        raise InputError(
            f"its vehicles would move at {speed_m_s:.2g} m/s, with samples {trace.interval_s:g} s "
            "apart. Set time_unit (--time-unit), perhaps to ms."
        )


def check_against_speeds(trace: Trace, reported_m_s: float) -> None:
    """Degrees would make vehicles seem slower still, so this may come before they are projected.

    The mean must agree with the median, which GPS jitter at a standstill can drag down.
    """
    if (
        reported_m_s
        and 1e-4 < (pace := trace.usual_speed_m_s() / reported_m_s) < 1e-2
        and trace.mean_speed_m_s() / reported_m_s < 1e-2
    ):
        raise InputError(
            f"its vehicles move {1 / pace:,.0f} times slower than its speeds say. "
            "Set time_unit (--time-unit), perhaps to ms, or length_unit (--length-unit)."
        )


def _check_clock(trace: Trace) -> None:
    """Times of day that were written without their colons, or without their dates."""
    first_s, last_s, near_s = trace.time_s.min(), trace.time_s.max(), max(2 * trace.interval_s, 60)
    if first_s < 0 or last_s >= 240_000:
        return
    times = np.unique(trace.time_s[:: len(trace.time_s) // 100_000 + 1])
    minutes, seconds = np.divmod(times, 100)
    if (
        len(times) >= FEWEST_TIMES
        and min(len(set(minutes)), len(set(seconds))) > 2
        and max((minutes % 100).max(), seconds.max()) < 60
    ):
        raise InputError(
            f"times such as {last_s:06.0f} may be hours, minutes and seconds. If so, write them "
            "with colons; if not, set time_unit (--time-unit) to s."
        )
    around_midnight = last_s < DAY_S and first_s + DAY_S - last_s <= near_s < DAY_S / 24
    if around_midnight and np.diff(times).max() > DAY_S / 4:
        raise InputError(
            "its times seem to pass midnight. Add their dates or, if they are all of one day, set "
            "time_unit (--time-unit) to s."
        )
