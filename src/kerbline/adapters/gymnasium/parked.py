"""The parked-vehicle system, as an environment sees it."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jaxtyping import Array, Float

from kerbline.adapters.gymnasium.system import Marks, Step
from kerbline.parked import env, features
from kerbline.parked.env import Action, Observation, State
from kerbline.parked.episode import Episode, draw_one
from kerbline.parked.networks import Choice
from kerbline.parked.preparation import Setup
from kerbline.parked.scenario import Scenario
from kerbline.parked.stretch import Stretch
from kerbline.world.fleet import EMPTY
from kerbline.world.streams import Purpose, stream

_stream = jax.jit(stream, static_argnums=1)


@dataclass(frozen=True)
class Parked:
    scenario: Scenario
    cost_limit = 0.0

    def source(self, setup: Setup, held_out: bool) -> Stretch:
        return setup.held_out if held_out else setup.training

    def draw(self, stretch: Stretch, seeds: np.ndarray, purpose: Purpose) -> tuple[None, Episode]:
        drawn = [draw_one(self.scenario, stretch, 0, key=_stream(seed, purpose)) for seed in seeds]
        return None, jax.tree.map(lambda *each: np.stack(each), *drawn)

    def reset(self, shared: None, episode: Episode) -> State:
        return env.reset(self.scenario, episode)

    def step(self, shared: None, episode: Episode, state: State, action: Action) -> Step:
        after, outcome = env.step(self.scenario, episode, state, action)
        info = {
            "cost": outcome.violated.sum().astype(float),
            "tasks": state.seen.scene.tasks.present.sum(),
            "epsilon": outcome.action.epsilon.sum(),
        }
        return Step(after, -outcome.cost.sum() / self.scenario.traffic.vehicles, info)

    def picture(self, shared: None, episode: Episode, state: State) -> list[Marks]:
        seen = state.seen
        scene, secrets = seen.scene, episode.at(seen.slot).secrets
        seated = scene.vehicle != EMPTY
        return [
            Marks("RSU", scene.rsus_m, "#555555", "s"),
            Marks("parked car", secrets.cars.xy_m[scene.cars.present], "#009988", "P"),
            Marks("user, as believed", seen.users.xy_m[seated], "#EE7733", "x"),
            Marks("user", secrets.users_m[seated], "#0077BB"),
        ]

    @property
    def bounds(self) -> dict[str, tuple[float, float]]:
        """A user that has never reported has been silent for as long as any can be."""
        return {"slot": (0, self.scenario.slots), "silent_s": (0, self.scenario.episode_s)}

    @property
    def action_fields(self) -> dict[str, spaces.Space]:
        seats, consensus = (self.scenario.traffic.vehicles,), self.scenario.consensus
        return {
            "split": spaces.Box(0, 1, seats),
            "epsilon_share": spaces.Box(0, 1, seats),
            "committee": spaces.Discrete(len(consensus.committee_sizes)),
            "block": spaces.Discrete(len(consensus.block_records)),
        }

    def action(self, **fields: Array) -> Action:
        epsilon = fields.pop("epsilon_share") * self.scenario.privacy.epsilon
        return Action(epsilon=epsilon, **fields)

    @property
    def flat_actions(self) -> int:
        return 3 * self.scenario.traffic.vehicles + 2

    def features(self, seen: Observation) -> Float[Array, "features"]:
        """What the method `single-layer` starts from, then whether its option would be read."""
        scenario, view = self.scenario, features.view(self.scenario, seen)
        users = features.of_users(scenario, view, view.users.variance_m2, view.unspent)
        options = features.of_options(scenario, view.foreseen)[..., 2]
        seats = jnp.concatenate([view.of_tasks, users], axis=1)
        return jnp.concatenate([seats.ravel(), options.ravel(), seen.plan.electing[None]])

    def decode(self, seen: Observation, flat: Float[Array, "flat_actions"]) -> Action:
        return Choice.unpack(flat).decode(self.scenario, features.view(self.scenario, seen))
