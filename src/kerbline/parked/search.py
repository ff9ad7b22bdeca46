"""Particle swarm, genetic and annealing searches for the point of the unit cube that costs least.

They are compiled together with the objective, which buys them many more evaluations a second than
a library's Python loop would. Each starts from a given point, and never returns a worse one.
"""

from collections.abc import Callable

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from kerbline.parked import cost, env
from kerbline.parked.baselines import Rule
from kerbline.parked.env import Action, Observation

POPULATION = 32
INERTIA, PULL = 0.7298, 1.49618  # Clerc and Kennedy's constriction
FIRST_SPREAD = 0.3

Point = Float[Array, "dimensions"]
Points = Float[Array, "dimensions population"]
Objective = Callable[[Point], Float[Array, ""]]


def pso(objective: Objective, start: Point, evaluations: int, key: PRNGKeyArray) -> Point:
    """Each particle follows the best of itself and its two neighbours on a ring."""
    evaluate, points, keys = _population(objective, start, evaluations, key)
    ring = (jnp.arange(POPULATION)[None] + jnp.arange(-1, 2)[:, None]) % POPULATION

    def fly(swarm: tuple, key: PRNGKeyArray) -> tuple[tuple, None]:
        points, velocity, best, lowest = swarm
        guide = best[:, ring[lowest[ring].argmin(axis=0), ring[1]]]
        own, social = jax.random.uniform(key, (2, *points.shape))
        velocity = INERTIA * velocity + PULL * (own * (best - points) + social * (guide - points))
        points = (points + velocity).clip(0, 1)
        return (points, velocity, *_better(best, lowest, points, evaluate(points))), None

    swarm = points, jnp.zeros_like(points), points, evaluate(points)
    (*_, best, lowest), _ = jax.lax.scan(fly, swarm, keys)
    return best[:, lowest.argmin()]


def ga(objective: Objective, start: Point, evaluations: int, key: PRNGKeyArray) -> Point:
    """Uniform crossover and a few mutations. The fitter half of parents and children survives."""
    evaluate, points, keys = _population(objective, start, evaluations, key)
    mutation_rate = min(2 / len(start), 0.5)

    def breed(parents: tuple, key: PRNGKeyArray) -> tuple[tuple, None]:
        points, costs = parents
        draws = jax.random.uniform(key, (2 * len(start) + 2, POPULATION))
        # Parents are in order of cost, so squaring favours the fit.
        mother, father = (points[:, (draw**2 * POPULATION).astype(int)] for draw in draws[:2])
        gene, step = draws[2:].reshape(2, *points.shape)
        mutates = jnp.abs(2 * gene - 1) < mutation_rate
        children = (jnp.where(gene < 0.5, mother, father) + mutates * (2 * step - 1) ** 3).clip(
            0, 1
        )
        lowest, fit = jax.lax.top_k(-jnp.append(costs, evaluate(children)), POPULATION)
        return (jnp.hstack([points, children])[:, fit], -lowest), None

    (points, costs), _ = jax.lax.scan(breed, (points, evaluate(points)), keys)
    return points[:, costs.argmin()]


def sa(objective: Objective, start: Point, evaluations: int, key: PRNGKeyArray) -> Point:
    """One chain. A move shifts one coordinate, and half the time another the opposite way."""
    first = objective(start)
    heat = jnp.abs(first) / len(start) * jnp.geomspace(1e-2, 1e-5, evaluations)
    pick, other, paired, step, luck = jax.random.uniform(key, (5, evaluations))
    pick, other = ((draw * len(start)).astype(int) for draw in (pick, other))
    shift, coordinate = (2 * step - 1) ** 3, jnp.arange(len(start))

    def move(chain: tuple, draws: tuple) -> tuple[tuple, None]:
        (point, now), (pick, other, shift, back, tolerance) = chain, draws
        moved = (point + shift * (coordinate == pick) - back * (coordinate == other)).clip(0, 1)
        then = objective(moved)
        accepted = then < now + tolerance
        return (jnp.where(accepted, moved, point), jnp.where(accepted, then, now)), None

    draws = pick, other, shift, shift * (paired < 0.5), -heat * jnp.log1p(-luck)
    (point, last), _ = jax.lax.scan(move, (start, first), draws)
    return jnp.where(last < first, point, start)


SEARCHES = {"pso": pso, "ga": ga, "sa": sa}


class Search(eqx.Module):
    """Looks for the splits that the planner expects to cost least, starting from the rule's."""

    rule: Rule
    key: PRNGKeyArray
    method: str = eqx.field(static=True)
    evaluations: int = eqx.field(static=True)

    def __call__(self, seen: Observation) -> Action:
        scenario = self.rule.scenario

        def objective(split: Point) -> Array:
            served = env.foresee(scenario, seen, split)
            return cost.of_tasks(scenario, seen.scene.tasks, served).sum()

        key, start = jax.random.fold_in(self.key, seen.slot), self.rule(seen).split
        return self.rule.around(
            seen, SEARCHES[self.method](objective, start, self.evaluations, key)
        )


def _population(
    objective: Objective, start: Point, evaluations: int, key: PRNGKeyArray
) -> tuple[Callable[[Points], Array], Points, PRNGKeyArray]:
    """The objective of many points at once, the first generation, and a key for each later one."""
    keys = jax.random.split(key, evaluations // POPULATION)
    spread = jax.random.uniform(keys[0], (len(start), POPULATION), minval=-1).at[:, 0].set(0)
    return jax.vmap(objective, 1), (start[:, None] + FIRST_SPREAD * spread).clip(0, 1), keys[1:]


def _better(best: Points, lowest: Array, points: Points, costs: Array) -> tuple[Points, Array]:
    return jnp.where((costs < lowest)[None], points, best), jnp.minimum(costs, lowest)
