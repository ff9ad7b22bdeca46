"""The UAV system, as an environment sees it."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jaxtyping import Array, Float

from kerbline.adapters.gymnasium.system import Marks, Step
from kerbline.uav import env, features
from kerbline.uav.config import STAGES, Scenario
from kerbline.uav.env import Action, Observation
from kerbline.uav.episode import Episode, draw_episode, frame_at
from kerbline.uav.features import Choice
from kerbline.uav.preparation import Setup
from kerbline.uav.reading import STAGE_COLOURS
from kerbline.world.fleet import EMPTY, Fleet
from kerbline.world.streams import Purpose, stream

CREDIT_SCALE_S = 5.0  # of the budget


class State(NamedTuple):
    hidden: env.State
    seen: Observation


@dataclass(frozen=True)
class Uav:
    scenario: Scenario

    @property
    def cost_limit(self) -> float:
        return self.scenario.allowance_j * self.scenario.slots

    def source(self, setup: Setup, held_out: bool) -> Fleet:
        return jax.device_put(setup.city.held_out if held_out else setup.city.training)

    @partial(jax.jit, static_argnums=(0, 3))
    def draw(self, fleet: Fleet, seeds: np.ndarray, purpose: Purpose) -> tuple[Fleet, Episode]:
        def one(seed: Any) -> Episode:
            return draw_episode(self.scenario, fleet, key=stream(seed, purpose))

        return fleet, jax.vmap(one)(seeds)

    def reset(self, fleet: Fleet, episode: Episode) -> State:
        return State(*env.reset(self.scenario, fleet, episode))

    def step(self, fleet: Fleet, episode: Episode, state: State, action: Action) -> Step:
        hidden, seen, outcome = env.step(self.scenario, fleet, episode, *state, action)
        on_time = outcome.on_time.sum()
        info = {"cost": outcome.energy_j.sum(), "on_time": on_time, "late": outcome.late.sum()}
        return Step(State(hidden, seen), on_time.astype(float), info)

    def picture(self, fleet: Fleet, episode: Episode, state: State) -> list[Marks]:
        scenario, (hidden, seen) = self.scenario, state
        frame = frame_at(scenario, fleet, episode.first_frame, hidden.slot)
        seated = np.asarray(fleet.occupant)[frame] != EMPTY
        stages = zip((*STAGES, "no task"), (*STAGE_COLOURS, "#BBBBBB"), strict=True)
        return [
            Marks("site", np.array(scenario.sites_m), "#DDDDDD", "+"),
            Marks("RSU", np.array([scenario.rsu_xy_m]), "#555555", "s"),
            *(
                Marks(label, seen.vehicle_xy_m[seated & (seen.stage == stage)], colour)
                for stage, (label, colour) in enumerate(stages)
            ),
            Marks("UAV", seen.uav_xy_m[None], "black", "X"),
        ]

    @property
    def bounds(self) -> dict[str, tuple[float, float]]:
        return {"stage": (0, env.IDLE), "site": (0, len(self.scenario.sites_m))}

    @property
    def action_fields(self) -> dict[str, spaces.Space]:
        seats = (self.scenario.traffic.vehicles,)
        return {
            "share": spaces.Box(0, 1, seats),
            "split": spaces.Box(0, 1, seats),
            "site": spaces.Discrete(len(self.scenario.sites_m)),
            "throttle": spaces.Box(0, 1, ()),
        }

    def action(self, **fields: Array) -> Action:
        return Action(**fields)

    @property
    def flat_actions(self) -> int:
        return 2 * self.scenario.traffic.vehicles + 1 + len(self.scenario.sites_m)

    def features(self, seen: Observation) -> Float[Array, "features"]:
        """What the method `td3` sees, then the UAV's place and its credit."""
        scenario, view = self.scenario, features.view(self.scenario, seen, None)
        place = 2 * seen.uav_xy_m / scenario.traffic.area_side_m - 1
        credit = jnp.tanh(seen.credit_j / (scenario.uav.budget_w * CREDIT_SCALE_S))
        return jnp.concatenate([view.by_deadline(), place, credit[None]])

    def decode(self, seen: Observation, flat: Float[Array, "flat_actions"]) -> Action:
        view = features.view(self.scenario, seen, None)
        choice = Choice.unpack(flat, len(seen.stage)).by_seat(view)
        return features.decode(self.scenario, view, choice)
