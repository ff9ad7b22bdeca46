"""The lower layer's reward, in parts, and the critic that values them.

The parts are each task, each user's reports, the consensus option and the system. The critic
starts from what the planner foresees of an action, and learns the rest: where the planner is wrong
about the true links, and what the action does to later slots.
"""

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.scipy.ndimage import map_coordinates
from jaxtyping import Array, Float, PRNGKeyArray

from kerbline.learn.layers import Head
from kerbline.parked import beliefs, cost, features, offloading
from kerbline.parked.config import Agent
from kerbline.parked.features import TINY, View
from kerbline.parked.networks import Choice
from kerbline.parked.offloading import Seats, Served, Sides
from kerbline.parked.scenario import Scenario

CORRECTION = 0.1  # the scale of what is learned about an option, in units of cost
SYSTEM_SCALE = 10.0


def toll(scenario: Scenario, seen: View, air_s: Sides) -> Seats:
    """A slow link delays all who share its server. Tolls put that on the user whose report could
    have helped. They sum to 0, so the total reward is unchanged."""
    tasks = seen.tasks
    usual = tasks.size_bits.sum() / tasks.number / (tasks.size_bits + TINY)
    # A side has about half of the task, and finishes last about half of the time.
    caused = scenario.cost.per_s * usual * jnp.add(*(seen.sharing * air_s)) / 4
    return tasks.present * (caused - caused.sum() / tasks.number)


def parts(tasks: Seats, reports: Seats, option: Array, system: Array) -> Float[Array, "parts"]:
    """Rewards from costs. They sum to minus the mean cost of a seat."""
    return -jnp.concatenate([tasks / len(tasks), reports / len(tasks), option[None], system[None]])


class Critic(eqx.Module):
    task: Head
    report: Head
    option: Head | None
    system: Head
    scenario: Scenario

    def __init__(self, scenario: Scenario, agent: Agent, alone: bool, *, key: PRNGKeyArray) -> None:
        keys, hidden = jax.random.split(key, 4), (agent.width,)
        self.task = Head(4, hidden, 3, key=keys[0])
        self.report = Head(features.OF_USER, hidden, 1, key=keys[1])
        self.option = Head(2, hidden, 1, key=keys[2]) if alone else None
        self.system = Head(2, hidden, 2, key=keys[3])
        self.scenario = scenario

    def __call__(self, seen: View, flat: Array) -> Float[Array, "1 values"]:
        """The last value is that of a constraint, and there is none."""
        choice = Choice.unpack(flat)
        split = (choice.split + 1) / 2
        served = offloading.serve(self.scenario, seen.routes, seen.backlog, split)
        values = parts(
            self._tasks(seen, split, served),
            self._reports(seen, choice),
            self._option(seen, choice),
            self._system(seen, served),
        )
        return jnp.append(values, 0.0)[None]

    def _tasks(self, seen: View, split: Seats, served: Served) -> Seats:
        """Errors in the planner's times come from its airtimes, and scale with them."""
        scenario, tasks = self.scenario, seen.tasks
        (rsu_s, car_s), doubt_s = served.finish_s, features.spread_s(scenario, seen, split)
        gap = (car_s - rsu_s) / doubt_s
        slack = (tasks.deadline_s - jnp.maximum(rsu_s, car_s)) / doubt_s
        found = jnp.stack([gap, jnp.abs(gap), slack, jnp.abs(slack)], axis=1).clip(-4, 4) / 2
        scales_s = jnp.stack([doubt_s, *served.busy.air_s[seen.routes.server] / 4], axis=1)
        error_s = tasks.present * (self.task(found) * scales_s).sum(axis=1)
        return cost.of_tasks(scenario, tasks, served) + scenario.cost.per_s * error_s

    def _reports(self, seen: View, choice: Choice) -> Seats:
        scenario, variance_m2 = self.scenario, seen.users.variance_m2

        def after(epsilon: Seats) -> Seats:
            left_m2 = variance_m2 * (1 - beliefs.gain(variance_m2, epsilon))
            later = self.report(features.of_users(scenario, seen, left_m2, seen.unspent - epsilon))
            return cost.of_reports(scenario, epsilon) + later[:, 0]

        asked = jnp.minimum(choice.epsilon(scenario), seen.allowed)
        silent, reporting = jax.vmap(after)(jnp.stack([jnp.zeros_like(asked), asked]))
        # The value is that of the yes or no that was acted on. The slopes are those of a chance.
        chance = _moving_with(choice.ask > 0, choice.ask / 2)
        return toll(scenario, seen, seen.routes.air_s) + silent + chance * (reporting - silent)

    def _option(self, seen: View, choice: Choice) -> Array:
        if self.option is None:
            return jnp.zeros(())
        costs = cost.of_records(self.scenario, seen.foreseen)
        at = choice.among(seen.foreseen)
        between = map_coordinates(costs, list(at), order=1, mode="nearest")
        foreseen = _moving_with(costs[*at.round().astype(int)], between)
        return foreseen + CORRECTION * self.option(choice.option)[0]

    def _system(self, seen: View, served: Served) -> Array:
        """A second of backlog delays the next tasks by up to a second. Were that slope not bounded,
        the noise in all of the future's cost would set it."""
        scenario, routes, (air_s, cpu_s) = self.scenario, seen.routes, served.busy
        in_the_way_s = (jnp.maximum(air_s, cpu_s - air_s) - scenario.slot_s).clip(0)
        backlog_s = (seen.tasks.present[None] * in_the_way_s[routes.server]).mean()
        unshared = jnp.log1p(scenario.cost.per_s * (routes.air_s + routes.cpu_s).mean())
        level, slope = self.system(jnp.stack([unshared, seen.tasks.present.mean()]))
        price = scenario.cost.per_s * jax.nn.sigmoid(slope) * (not scenario.printed.enabled)
        return SYSTEM_SCALE * level + price * backlog_s


def _moving_with(value: Array, smooth: Array) -> Array:
    """A value that was rounded, with the gradient of one that was not."""
    return value + smooth - jax.lax.stop_gradient(smooth)
