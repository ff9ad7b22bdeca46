"""One remembered report for each place that a vehicle visits, charged to a durable budget."""

import math
import sqlite3
from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path
from typing import Self

from kerbline.errors import InputError
from kerbline.privacy import release
from kerbline.privacy.release import Point, Sampler
from kerbline.privacy.store import Store

PLACE_RADIUS_M = 100.0
FARTHEST_M = 1e8
SMALLEST, LARGEST = 1e-9, 1e9

_NEAREST = """
    SELECT report_x_m, report_y_m, (x_m - :x) * (x_m - :x) + (y_m - :y) * (y_m - :y) AS square_m2
    FROM places WHERE square_m2 <= :radius * :radius ORDER BY square_m2, rowid LIMIT 1
"""


class BudgetSpentError(Exception):
    """A new place would cost more than is left. Remembered places are still served."""


class Accountant:
    """The only way out for one vehicle's true position. Threads and processes may share a file.

    A place is a disc around the position at which a report was drawn. Unlike a grid's cells, such
    discs have no fixed borders, so moving to a new one says nothing of where on the map it lies.

    `budget` is the total epsilon: it makes a new account, and may be left out for an old one.
    `local_frame` allows positions so near the origin that they could be degrees. A `path` of None
    keeps the account in memory; that, and another `sampler`, are for simulation only.
    """

    def __init__(
        self,
        path: str | Path | None,
        budget: float | None = None,
        *,
        place_radius_m: float = PLACE_RADIUS_M,
        local_frame: bool = False,
        sampler: Sampler = release.draw,
    ) -> None:
        self._radius_m = _positive("place_radius_m", place_radius_m)
        self._local_frame, self._sampler = local_frame, sampler
        file = None if path is None else Path(path).expanduser()
        if budget is not None:
            budget = _positive("budget", budget)
        elif not (file and file.exists()):
            raise InputError(f"There is no privacy account at {path}. Give a budget to start one.")
        self._store = Store(file, budget)
        if budget and budget != (stored := self.budget):
            self.close()
            raise InputError(
                f"budget is {budget}, but {path} has {stored}. "
                "Leave it out, and call change_budget if you mean to change it."
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._store.close()

    def report(self, position_m: Iterable[float], epsilon: float = 1.0) -> Point:
        """What may be sent in place of this position.

        A remembered place gives its old report, free, whatever epsilon is now. A new place costs
        epsilon, and both the charge and the report are on the disk before this returns.
        """
        x_m, y_m = self._checked(position_m)
        epsilon = _positive("epsilon", epsilon)
        with self._store.transaction() as sql:
            near = {"x": x_m, "y": y_m, "radius": self._radius_m}
            if remembered := sql.execute(_NEAREST, near).fetchone():
                return remembered[:2]
            left = _total(sql, "budget") - _total(sql, "places")
            if Decimal(str(epsilon)) > left:
                raise BudgetSpentError(
                    f"A new place costs epsilon {epsilon:g}, and the budget has {left} left."
                )
            report_m = self._sampler((x_m, y_m), epsilon)
            sql.execute("INSERT INTO places VALUES (?, ?, ?, ?, ?)", (x_m, y_m, *report_m, epsilon))
        return report_m

    @property
    def budget(self) -> float:
        with self._store.transaction() as sql:
            return float(_total(sql, "budget"))

    @property
    def spent(self) -> float:
        with self._store.transaction() as sql:
            return float(_total(sql, "places"))

    def change_budget(self, budget: float) -> None:
        """Set a new total. What was spent stays spent, and every place stays remembered."""
        with self._store.transaction() as sql:
            if (budget := _positive("budget", budget)) < (spent := float(_total(sql, "places"))):
                raise InputError(f"budget must be at least the {spent} already spent.")
            sql.execute("UPDATE budget SET epsilon = ?", (budget,))

    def _checked(self, position_m: Iterable[float]) -> Point:
        """No message repeats the position, since messages end up in logs."""
        try:
            x_m, y_m = map(_number, position_m)
        except (TypeError, ValueError):
            raise InputError("position_m must be two numbers, x and y in metres.") from None
        if not math.hypot(x_m, y_m) < FARTHEST_M:
            raise InputError("position_m must be two finite numbers of metres, on Earth.")
        if max(abs(x_m), abs(y_m)) <= 180 and not self._local_frame:
            raise InputError(
                "position_m looks like degrees. Project it to metres, such as UTM; "
                "if it is metres from a nearby origin, pass local_frame=True to the Accountant."
            )
        return x_m, y_m


def _positive(name: str, value: float) -> float:
    if not SMALLEST <= (number := _number(value)) <= LARGEST:
        raise InputError(f"{name} must be above 0 ({SMALLEST:g} to {LARGEST:g}), not {value!r}.")
    return number


def _number(value: float) -> float:
    """NaN for what is no number, so that every range refuses it."""
    return float(value) if hasattr(value, "__float__") else math.nan


def _total(sql: sqlite3.Connection, table: str) -> Decimal:
    """In decimal, so that three charges of 0.1 fit a budget of 0.3."""
    rows = sql.execute(f"SELECT epsilon, count(*) FROM {table} GROUP BY epsilon")
    return sum((Decimal(str(epsilon)) * count for epsilon, count in rows), Decimal())
