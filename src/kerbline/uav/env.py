"""The UAV system's dynamics (eqs. 3-20 and 25-27), as pure functions that jit, vmap and scan."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from kerbline.uav.config import STAGES, Scenario
from kerbline.uav.episode import Episode as Episode
from kerbline.uav.episode import draw_episode as draw_episode
from kerbline.uav.episode import locate
from kerbline.uav.links import link_rates, link_snrs
from kerbline.world import radio
from kerbline.world.fleet import EMPTY, Fleet

UPLOAD, UAV_CPU, BACKHAUL, RSU_CPU, IDLE = range(5)

# float32 leaves a crumb when a task is given exactly the share that it needs.
ROUNDING = 1e-4

Seats = Float[Array, "seats"]
Scalar = Float[Array, ""]


class State(NamedTuple):
    slot: Int[Array, ""]
    work: Float[Array, "stages seats"]  # bits, cycles, bits, cycles; no split until uploaded
    next_task: Int[Array, "seats"]
    deadline_slot: Int[Array, "seats"]
    owner: Int[Array, "seats"]
    uav_xy_m: Float[Array, "2"]
    site: Int[Array, ""]
    credit_j: Scalar


class Observation(NamedTuple):
    """Eq. 23. Each seat holds at most one vehicle and one task."""

    stage: Int[Array, "seats"]
    alone_s: Float[Array, "stages seats"]  # what each stage would take with its whole resource
    left_s: Seats  # until the deadline
    linked: Bool[Array, "seats"]  # false once the task's vehicle has left the area
    vehicle_xy_m: Float[Array, "seats 2"]
    uplink_snr: Seats
    backhaul_snr: Scalar
    uav_xy_m: Float[Array, "2"]
    site: Int[Array, ""]
    credit_j: Scalar  # the budget so far, less the energy spent


class Action(NamedTuple):
    """Eq. 24. A task is in one stage at a time (eq. 10), so it needs only one share."""

    share: Seats  # of the bandwidth or CPU of the task's present stage
    split: Seats  # the UAV's part of the task, read in the slot in which its upload ends
    site: Int[Array, ""]
    throttle: Scalar  # of the top speed


Policy = Callable[[Observation], Action]


class Outcome(NamedTuple):
    on_time: Bool[Array, "seats"]  # eq. 25
    late: Bool[Array, "seats"]
    stage: Int[Array, "seats"]  # that the task is in after the slot, before any drop
    energy_j: Float[Array, "3"]  # eq. 27: transmitting, computing, flying


def nearest_site(scenario: Scenario, xy_m: ArrayLike) -> Int[Array, ""]:
    return jnp.argmin(jnp.square(jnp.array(scenario.sites_m) - jnp.asarray(xy_m)[None]).sum(axis=1))


def in_stage(stage: Int[Array, "seats"]) -> Bool[Array, "stages seats"]:
    """The indicators of eq. 10."""
    return jnp.arange(len(STAGES))[:, None] == stage[None]


def reset(scenario: Scenario, fleet: Fleet, episode: Episode) -> tuple[State, Observation]:
    """Empty queues, with the UAV at the site nearest the RSU."""
    seats = len(episode.sensing_bits)
    site = nearest_site(scenario, jnp.array(scenario.rsu_xy_m))
    state = State(
        slot=jnp.zeros((), int),
        work=jnp.zeros((len(STAGES), seats)),
        next_task=jnp.zeros(seats, int),
        deadline_slot=jnp.zeros(seats, int),
        owner=jnp.full(seats, EMPTY, int),
        uav_xy_m=jnp.array(scenario.sites_m)[site],
        site=site,
        credit_j=jnp.zeros(()),
    )
    return _begin_slot(scenario, fleet, episode, state)


def step(
    scenario: Scenario,
    fleet: Fleet,
    episode: Episode,
    state: State,
    seen: Observation,
    action: Action,
) -> tuple[State, Observation, Outcome]:
    """One slot. `seen` is the observation that came with `state`."""
    action = feasible(scenario, seen, action)
    work = serve(scenario, seen, action, state.work)
    stage = stage_of(work)
    late = (stage != IDLE) & (state.slot + 1 >= state.deadline_slot)
    move_m = flight_m(scenario, seen.uav_xy_m, action.site) * action.throttle
    energy_j = energy(scenario, seen, action.share, jnp.linalg.norm(move_m))
    outcome = Outcome((seen.stage != IDLE) & (stage == IDLE), late, stage, energy_j)
    state = state._replace(
        slot=state.slot + 1,
        work=jnp.where(late[None], 0.0, work),
        uav_xy_m=state.uav_xy_m + move_m,
        site=action.site,
        credit_j=state.credit_j + (scenario.allowance_j - energy_j.sum()),
    )
    return *_begin_slot(scenario, fleet, episode, state), outcome


def feasible(scenario: Scenario, seen: Observation, action: Action) -> Action:
    """Hold any action to C1-C7. Shares that ask for more than a resource has are scaled down."""

    def fraction(value: Array) -> Array:
        return jnp.where(value > 0, jnp.minimum(value, 1.0), 0.0)

    shares = in_stage(seen.stage) * fraction(action.share)[None]
    shares /= jnp.maximum(shares.sum(axis=1, keepdims=True), 1.0)
    site = jnp.clip(action.site, 0, len(scenario.sites_m) - 1)
    return Action(shares.sum(axis=0), fraction(action.split), site, fraction(action.throttle))


def servable(seen: Observation) -> Bool[Array, "seats"]:
    """The tasks that a share would help."""
    return (seen.stage != IDLE) & (seen.linked | (seen.stage != UPLOAD))


def present_stage_s(seen: Observation) -> Seats:
    return (in_stage(seen.stage) * seen.alone_s).sum(axis=0)


def serve(
    scenario: Scenario,
    seen: Observation,
    action: Action,
    work: Float[Array, "stages seats"],
    uav_per_rsu: float = 1.0,
) -> Float[Array, "stages seats"]:
    """Eqs. 8-9 and 11-14: the work left after one slot.

    `work` may be in any unit. One unit taken from the RSU becomes `uav_per_rsu` on the UAV.
    """
    needed_s = jnp.maximum(present_stage_s(seen), 1e-12)
    done = action.share * servable(seen) * scenario.slot_s / needed_s
    ends = done >= 1 - ROUNDING
    work = work * jnp.where(in_stage(seen.stage), jnp.where(ends, 0.0, 1 - done)[None], 1.0)
    split = jnp.where(ends & (seen.stage == UPLOAD), action.split, 0.0)
    upload, uav_cpu, backhaul, rsu_cpu = work
    uav_cpu += split * rsu_cpu * uav_per_rsu
    return jnp.stack([upload, uav_cpu, (1 - split) * backhaul, (1 - split) * rsu_cpu])


def flight_m(scenario: Scenario, uav_xy_m: Array, site: ArrayLike) -> Float[Array, "2"]:
    """Eq. 3: one slot's flight towards a site, at top speed."""
    way_m = jnp.array(scenario.sites_m)[site] - uav_xy_m
    reach_m = scenario.uav.top_speed_m_s * scenario.slot_s
    return way_m * jnp.minimum(reach_m / jnp.maximum(jnp.linalg.norm(way_m), 1e-9), 1.0)


def energy(
    scenario: Scenario, seen: Observation, share: Seats, flown_m: ArrayLike
) -> Float[Array, "3"]:
    """Eqs. 17-19. Tasks share the transmit power, and it is the CPU's total speed that is cubed."""
    used = (in_stage(seen.stage) * share[None]).sum(axis=1)
    transmit_w = radio.watts(scenario.links.uav_power_dbm) * used[BACKHAUL]
    compute_w = scenario.uav.full_cpu_power_w * used[UAV_CPU] ** 3
    flight_j = scenario.uav.flight_j_per_m * jnp.asarray(flown_m)
    return jnp.stack([transmit_w * scenario.slot_s, compute_w * scenario.slot_s, flight_j])


def stage_of(work: Float[Array, "stages seats"]) -> Int[Array, "seats"]:
    stage = jnp.full(work.shape[1], IDLE, int)
    for earlier in reversed(range(len(STAGES))):
        stage = jnp.where(work[earlier] > 0, earlier, stage)
    return stage


def _begin_slot(
    scenario: Scenario, fleet: Fleet, episode: Episode, state: State
) -> tuple[State, Observation]:
    occupant, xy_m = locate(scenario, fleet, episode, state.slot)
    state = _admit(episode, state, occupant)
    snrs = link_snrs(scenario, state.uav_xy_m, state.slot, xy_m, episode.fading_key)
    uplink_bps, backhaul_bps = link_rates(scenario, *snrs)
    speeds = uplink_bps, scenario.uav.cpu_hz, backhaul_bps, scenario.rsu.cpu_hz
    stage = stage_of(state.work)
    return state, Observation(
        stage=stage,
        alone_s=jnp.stack([work / speed for work, speed in zip(state.work, speeds, strict=True)]),
        left_s=(stage != IDLE) * (state.deadline_slot - state.slot) * jnp.float32(scenario.slot_s),
        linked=(occupant != EMPTY) & (occupant == state.owner),
        vehicle_xy_m=xy_m,
        uplink_snr=snrs[0],
        backhaul_snr=snrs[1],
        uav_xy_m=state.uav_xy_m,
        site=state.site,
        credit_j=state.credit_j,
    )


def _admit(episode: Episode, state: State, occupant: Int[Array, "seats"]) -> State:
    """Start the tasks that arrive in this slot. An empty seat's task is skipped."""

    def upcoming(table: Array) -> Array:
        return jnp.take_along_axis(table, state.next_task[:, None], axis=1, mode="clip")[:, 0]

    arrival_slot, deadline_slot, size_bits, cycles_per_bit = map(upcoming, episode.schedule)
    sensing_bits = upcoming(episode.sensing_bits)
    due = arrival_slot <= state.slot
    starts = due & (occupant != EMPTY)
    if episode.sender is not None:
        # A user's own tasks may overlap. Each waits for its seat, while its time runs out.
        # One with no time left has no owner, so it is not served, and is late in this slot.
        starts = due = due & (stage_of(state.work) == IDLE)
        occupant = jnp.where(deadline_slot > state.slot, upcoming(episode.sender), EMPTY)
        deadline_slot = jnp.maximum(deadline_slot, state.slot + 1)
    fused_bits = size_bits + sensing_bits
    work = jnp.stack(
        [size_bits, jnp.zeros_like(size_bits), fused_bits, fused_bits * cycles_per_bit]
    )
    return state._replace(
        work=jnp.where(starts[None], work, state.work),
        next_task=state.next_task + due,
        deadline_slot=jnp.where(starts, deadline_slot, state.deadline_slot),
        owner=jnp.where(starts, occupant, state.owner),
    )
