"""The splits that the planner expects to cost least in this slot, as an exact linear program."""

from dataclasses import dataclass

import jax
import numpy as np
from jaxtyping import Float, PyTree
from scipy import optimize, sparse

from kerbline.parked.baselines import Rule
from kerbline.parked.env import Action, Observation
from kerbline.parked.offloading import CAR, RSU
from kerbline.parked.scenario import Scenario

WHEN_ALL_TO_CARS = np.array([0.0, 1.0])  # each side's share is this, plus SLOPE times the split
SLOPE = np.array([1.0, -1.0])

_around = jax.jit(Rule.around)


@dataclass(frozen=True)
class Optimiser:
    rule: Rule

    def __call__(self, seen: Observation) -> Action:
        return _around(self.rule, seen, best_splits(self.rule.scenario, seen))


class _Constraints:
    """Rows that each say: these variables, times these factors, add up to at most a bound."""

    def __init__(self) -> None:
        self.entries: list[np.ndarray] = []
        self.bounds = np.zeros(0)

    def add(
        self, bounds: np.ndarray, *terms: tuple[np.ndarray, np.ndarray, np.ndarray | float]
    ) -> None:
        """A term gives rows, variables and factors."""
        for rows, variables, factors in terms:
            entries = np.broadcast_arrays(len(self.bounds) + rows, variables, factors)
            self.entries.append(np.reshape(entries, (3, -1)))
        self.bounds = np.append(self.bounds, bounds)

    def matrix(self, variables: int) -> optimize.LinearConstraint:
        rows, columns, factors = np.hstack(self.entries)
        at, shape = (rows.astype(int), columns.astype(int)), (len(self.bounds), variables)
        return optimize.LinearConstraint(sparse.csc_array((factors, at), shape), ub=self.bounds)


def best_splits(scenario: Scenario, seen: PyTree) -> Float[np.ndarray, "seats"]:
    """For an Observation of NumPy arrays.

    Every maximum in `offloading.serve` and in `cost.of_tasks` becomes a variable.
    """
    routes, tasks, weights = seen.routes, seen.scene.tasks, scenario.cost
    if not routes.to_cars:
        return np.ones_like(seen.unspent)
    present, seats, queues = tasks.present, len(seen.unspent), scenario.queues
    queue, part = np.arange(queues), np.arange(2 * seats).reshape(2, -1)
    counts = [seats] * 3 + [2 * seats] + [queues] * 2
    split, finish, late, over, starts, ends = np.split(
        np.arange(sum(counts)), np.cumsum(counts)[:-1]
    )
    delay = np.full(seats, finish[0]) if scenario.printed.enabled else finish  # one makespan

    def load(whole: np.ndarray) -> tuple[np.ndarray, tuple]:
        fixed = np.bincount(routes.server[CAR], whole[CAR], queues)
        return fixed, (routes.server, split[None], SLOPE[:, None] * whole)

    (air_s, airing), (cpu_s, computing) = load(routes.air_s), load(routes.cpu_s)
    rows = _Constraints()
    rows.add(-air_s - seen.backlog.air_s, airing, (queue, starts, -1))
    rows.add(-seen.backlog.cpu_s, (queue, starts, -1))
    rows.add(-cpu_s, computing, (queue, starts, 1), (queue, ends, -1))
    waits = part, ends[routes.server], present[None]
    rows.add(np.zeros(2 * seats), waits, (part, delay[None], -1))
    rows.add(np.tile(tasks.deadline_s, 2), waits, (part, late[None], -1))
    rows.add(
        scenario.tasks.energy_limit_j - WHEN_ALL_TO_CARS[:, None] * routes.energy_j,
        (part, split[None], SLOPE[:, None] * routes.energy_j),
        (part, over[part], -1),
    )

    prices, highest = np.zeros(sum(counts)), np.full(sum(counts), np.inf)
    prices[split] = weights.per_j * (routes.energy_j[RSU] - routes.energy_j[CAR])
    prices[delay] = weights.per_s
    prices[late] = weights.violation_weight / weights.delay_scale_s
    prices[over] = weights.violation_weight / weights.energy_scale_j
    highest[split] = 1
    solved = optimize.milp(prices, constraints=rows.matrix(len(prices)), bounds=(0, highest))
    if solved.x is None:
        raise ArithmeticError(f"The linear program was not solved: {solved.message}")
    return solved.x[split].astype(np.float32)
