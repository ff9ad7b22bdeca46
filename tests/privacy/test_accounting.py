import json
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kerbline.errors import InputError
from kerbline.privacy import release
from kerbline.privacy.accounting import Accountant, BudgetSpentError

HOME, WORK, SHOP = (686_000.0, 4_930_000.0), (689_000.0, 4_931_000.0), (684_500.0, 4_928_000.0)
STORED = Path(__file__).parent / "stored" / "format-1.sqlite"
# Asks at twenty places, then dies with the file still open.
CRASHING = """
import contextlib, json, os, random, sys
from kerbline.privacy.accounting import Accountant, BudgetSpentError
car = Accountant(sys.argv[1], 12, sampler=lambda *_: (random.random(), random.random()))
reports = []
with contextlib.suppress(BudgetSpentError):
    for place in range(1, 21):
        reports.append(car.report((1000 * place, 0)))
print(json.dumps(reports), flush=True)
os._exit(9)
"""


def account(path, budget=None, **options):
    random = np.random.default_rng()
    return Accountant(path, budget, sampler=lambda *_: tuple(random.random(2)), **options)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "my car #1?.sqlite"


def test_a_spent_budget_refuses_new_places_also_after_a_restart(path):
    with account(path, 2) as car:
        home, work = car.report(HOME), car.report(WORK)
        with pytest.raises(BudgetSpentError):
            car.report(SHOP)
    for budget in (None, 2):
        with account(path, budget) as car:
            with pytest.raises(BudgetSpentError):
                car.report(SHOP, 0.001)
            assert (car.report(HOME, 50), car.report(WORK), car.spent) == (home, work, 2)


def test_charges_add_up_in_decimal():
    with account(None, 0.3) as car:
        assert len({car.report(place, 0.1) for place in (HOME, WORK, SHOP)}) == 3
        assert car.spent == 0.3


def test_the_budget_changes_only_on_purpose(path):
    with account(path, 1) as car:
        car.report(HOME)
    with pytest.raises(InputError, match="change_budget"):
        account(path, 5)
    with account(path) as car:
        with pytest.raises(InputError, match="already spent"):
            car.change_budget(0.5)
        car.change_budget(2)
        car.report(WORK)
        assert (car.budget, car.spent) == (2, 2)


@pytest.mark.parametrize(("from_home_m", "places"), [(0, 1), (100, 2)])
def test_jitter_buys_no_more_noise_even_on_the_rim_of_a_place(from_home_m, places):
    fixes_m = np.random.default_rng(0).normal(np.add(HOME, (from_home_m, 0)), 10, (500, 2))
    with account(None, 100) as car:
        assert len({car.report(fix_m) for fix_m in (HOME, *fixes_m)}) == car.spent == places


@given(
    st.lists(st.tuples(st.integers(0, 400), st.integers(0, 400)), min_size=1),
    st.tuples(st.integers(-9999, 9999), st.integers(-9999, 9999)),
)
def test_when_reports_change_says_nothing_of_where_the_journey_was(journey_m, shift_m):
    def pattern(fixes_m):
        with account(None, 100, local_frame=True) as car:
            reports = [car.report(fix_m) for fix_m in fixes_m]
        return [reports.index(report) for report in reports]

    assert pattern(journey_m) == pattern(np.add(journey_m, shift_m))


def test_threads_share_one_budget_and_one_memory():
    def ask(place):
        with suppress(BudgetSpentError):
            return car.report((1000 + 1000 * (place % 20), 0))

    with account(None, 12) as car, ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(ask, range(400))) - {None}) == car.spent == 12


def test_processes_that_race_and_crash_share_them_too(path):
    command = [sys.executable, "-c", CRASHING, path]
    racers = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
    seen = [json.loads(racer.communicate()[0]) for racer in racers]
    with account(path) as car:
        assert car.spent == 12
        assert seen == 3 * [[list(car.report((1000 * place, 0))) for place in range(1, 13)]]


def test_the_default_sampler_has_no_seed():
    pytest.importorskip("opendp")
    with Accountant(None, 1) as one, Accountant(None, 1) as other:
        assert HOME != one.report(HOME) != other.report(HOME)


def test_without_opendp_nothing_is_released_or_charged(monkeypatch):
    monkeypatch.setitem(sys.modules, "opendp", None)
    release.measurement.cache_clear()
    with Accountant(None, 1) as car:
        with pytest.raises(InputError, match=r'pip install "kerbline\[privacy\]"'):
            car.report(HOME)
        assert car.spent == 0


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such permissions")
def test_only_the_owner_can_read_the_file(path):
    for _ in ("new", "opened up since"):
        account(path, 1).close()
        assert path.stat().st_mode & 0o777 == 0o600
        path.chmod(0o644)


def test_format_1_opens_and_a_newer_one_is_refused(path):
    shutil.copy(STORED, path)
    with account(path) as car:
        assert (car.budget, car.spent) == (2, 1.5)
        assert car.report(HOME) == (686_120.5, 4_929_940.25)
        with pytest.raises(BudgetSpentError):
            car.report(SHOP)
    with closing(sqlite3.connect(path)) as sql:
        sql.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="newer"):
        account(path)


@pytest.mark.parametrize(
    "content",
    [b"x,y\n1,2\n", STORED.read_bytes()[:5000], STORED.read_bytes().replace(b"KerP", b"Else")],
    ids=["text", "cut short", "another database"],
)
def test_other_files_are_refused_and_left_alone(path, content):
    path.write_bytes(content)
    with pytest.raises(InputError, match="my car"):
        account(path, 2)
    assert path.read_bytes() == content


@pytest.mark.parametrize("budget", [None, 0, -1, np.inf, np.nan, "2"])
def test_no_account_starts_without_a_sound_budget(path, budget):
    with pytest.raises(InputError, match="budget"):
        account(path, budget)
    assert not path.exists()


@pytest.mark.parametrize(
    ("position_m", "epsilon", "message"),
    [
        (HOME, 0, "epsilon must be above 0"),
        (HOME, np.inf, "epsilon"),
        ((np.nan, 4_930_000), 1, "position_m .* finite"),
        ((*HOME, 54), 1, "position_m must be two"),
        ((11.34, 44.49), 1, "position_m looks like degrees"),
        ((37.77, -122.42), 1, "position_m looks like degrees"),
    ],
)
def test_bad_input_is_named_and_costs_nothing(position_m, epsilon, message):
    with account(None, 1) as car:
        with pytest.raises(InputError, match=message):
            car.report(position_m, epsilon)
        assert car.spent == 0
