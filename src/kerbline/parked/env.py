"""One slot of the parked-vehicle system, as pure functions that jit, vmap and scan.

There are two sets of books. Physics uses true positions. The planner's are kept from reports
alone, backlog included, because a measured queue would give away the links that filled it.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from kerbline.parked import beliefs, cost, offloading, printed
from kerbline.parked.beliefs import Places
from kerbline.parked.chains import Plan
from kerbline.parked.committing import Burden
from kerbline.parked.episode import Episode
from kerbline.parked.offloading import Backlog, Routes, Seats, Served, Sides
from kerbline.parked.scenario import LEAST_EPSILON, Scenario
from kerbline.parked.scene import Scene
from kerbline.world.fleet import EMPTY


class Observation(NamedTuple):
    """The planner's books: all that a policy may know."""

    slot: Int[Array, ""]
    scene: Scene
    plan: Plan
    users: Places
    unspent: Seats  # of each user's privacy budget
    silent_s: Seats  # since its last report; infinite if it has made none
    routes: Routes
    backlog: Backlog


class Action(NamedTuple):
    split: Seats  # the roadside unit's part of each task
    epsilon: Seats  # of a report now; 0 asks for none
    committee: Int[Array, ""]  # an index into consensus.committee_sizes, read at an election
    block: Int[Array, ""]  # an index into consensus.block_records, read with it


class State(NamedTuple):
    seen: Observation
    unspent: Float[Array, "accounts"]  # a vehicle that comes back finds its budget as it left it
    backlog: Backlog  # the true one
    committee: Int[Array, ""]
    block: Int[Array, ""]


class Outcome(NamedTuple):
    action: Action  # as it was carried out
    cost: Float[Array, "3 seats"]  # of the tasks, their records and the reports
    offloading_s: Seats
    offloading_j: Seats
    air_s: Sides  # that each whole task would have taken
    consensus: Burden  # with the wait of a stall, if there was one
    violated: Bool[Array, "seats"]
    redone: Bool[Array, "seats"]
    stalled: Bool[Array, ""]


def reset(scenario: Scenario, episode: Episode) -> State:
    seats, zero = scenario.traffic.vehicles, jnp.zeros((), int)
    idle = Backlog(*jnp.zeros((2, scenario.queues)))
    users, silent_s = beliefs.anywhere(scenario, (seats,)), jnp.full(seats, jnp.inf, float)
    unspent = jnp.full(episode.account.size, scenario.privacy.budget, float)
    seen = _observe(scenario, episode.at(0), zero, users, unspent, silent_s, idle)
    return State(seen, unspent, idle, zero, zero)


def step(
    scenario: Scenario, episode: Episode, state: State, action: Action
) -> tuple[State, Outcome]:
    seen, action = state.seen, _feasible(scenario, state, action)
    now, following = episode.at(seen.slot), episode.at(seen.slot + 1)
    planned = foresee(scenario, seen, action.split)
    routes, served, redone = seen.routes, planned, jnp.zeros_like(seen.scene.tasks.present)
    if not scenario.printed.enabled:
        routes, served, redone = _serve_truly(scenario, now, state, action.split)

    secrets, stayed = now.secrets, following.account == now.account
    users = beliefs.reported(scenario, seen.users, secrets.users_m, secrets.noise_m, action.epsilon)
    users = beliefs.a_slot_later(scenario, users, stayed)
    unspent = state.unspent.at[now.account].add(-action.epsilon)
    silent_s = jnp.where(action.epsilon > 0, 0.0, seen.silent_s) + scenario.slot_s
    silent_s = jnp.where(stayed, silent_s, jnp.inf)

    believed, true = (
        offloading.carried(scenario, books.busy, following.scene) for books in (planned, served)
    )
    after = _observe(scenario, following, seen.slot + 1, users, unspent, silent_s, believed)
    outcome = _outcome(scenario, now, action, routes, served, redone)
    return State(after, unspent, true, action.committee, action.block), outcome


def foresee(scenario: Scenario, seen: Observation, split: Seats) -> Served:
    """What the planner expects of these splits."""
    return offloading.serve(scenario, seen.routes, seen.backlog, split)


def granted(scenario: Scenario, seen: Observation, epsilon: Seats) -> Seats:
    """A report is cut to what is left of the budget, and refused once that is spent."""
    privacy = scenario.privacy
    allowed = (privacy.exposed == 0) & (seen.scene.vehicle != EMPTY)
    if scenario.printed.enabled:  # there is a report in every slot, and no budget
        return allowed * epsilon.clip(LEAST_EPSILON, privacy.epsilon)
    epsilon = jnp.minimum(epsilon, jnp.minimum(seen.unspent, privacy.epsilon))
    return jnp.where(allowed & (epsilon >= LEAST_EPSILON), epsilon, 0.0)


def _feasible(scenario: Scenario, state: State, action: Action) -> Action:
    """Eqs. 35-36, whatever a policy asks for."""
    seen = state.seen
    split, epsilon = (jnp.nan_to_num(jnp.full_like(seen.unspent, part)) for part in action[:2])
    committee, block = (
        jnp.where(seen.plan.electing, jnp.asarray(asked).astype(int).clip(0, choices - 1), held)
        for asked, choices, held in zip(
            action[2:], seen.plan.foreseen.delay_s.shape, state[3:], strict=True
        )
    )
    split = offloading.shares(seen.routes, split.clip(0, 1))[offloading.RSU]
    return Action(split, granted(scenario, seen, epsilon), committee, block)


def _serve_truly(
    scenario: Scenario, now: Episode, state: State, split: Seats
) -> tuple[Routes, Served, Bool[Array, "seats"]]:
    users, cars = beliefs.exactly(now.secrets.users_m), beliefs.exactly(now.secrets.cars.xy_m)
    server = state.seen.routes.server
    routes = offloading.routes(scenario, now.scene, users, cars, server, now.plan.to_cars)
    served = offloading.serve(scenario, routes, state.backlog, split)
    return routes, *offloading.redo(scenario, routes, split, served, now.secrets.cars.leaves_in_s)


def _outcome(
    scenario: Scenario, now: Episode, action: Action, routes: Routes, served: Served, redone: Array
) -> Outcome:
    tasks, consensus, option = now.scene.tasks, now.consensus, (action.committee, action.block)
    stall_s = consensus.stall_s[action.committee]
    parts = (
        cost.of_tasks(scenario, tasks, served),
        cost.of_records(scenario, consensus.charged)[option] * tasks.present,
        cost.of_reports(scenario, action.epsilon),
    )
    delay_s, energy_j = (table[option] for table in consensus.burden)
    return Outcome(
        action=action,
        cost=jnp.stack(parts),
        offloading_s=cost.delay_s(scenario, tasks, served),
        offloading_j=jnp.add(*served.energy_j),
        air_s=routes.air_s,
        consensus=Burden(delay_s + stall_s, energy_j),
        violated=cost.excess(scenario, tasks, served) > 0,
        redone=redone & tasks.present,
        stalled=stall_s > 0,
    )


def _observe(
    scenario: Scenario,
    now: Episode,
    slot: Array,
    users: Places,
    unspent: Array,
    silent_s: Seats,
    backlog: Backlog,
) -> Observation:
    scene, plan, users = now.scene, now.plan, beliefs.known(scenario, users, now.secrets.users_m)
    if scenario.printed.enabled:
        routes = printed.routes(scenario, scene, users, plan.to_cars)
    else:
        server = offloading.assign(scenario, scene, users, backlog)
        routes = offloading.routes(scenario, scene, users, scene.cars.places, server, plan.to_cars)
    return Observation(slot, scene, plan, users, unspent[now.account], silent_s, routes, backlog)
