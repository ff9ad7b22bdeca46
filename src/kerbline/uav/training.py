"""Training a learner."""

from collections.abc import Iterator
from functools import partial

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from kerbline.learn import compiling, loop, td3
from kerbline.learn.config import Training
from kerbline.uav import capacity, critics, env, features
from kerbline.uav.agent import LearnedPolicy, untrained_actor
from kerbline.uav.config import LEARNERS, Design, Network, Scenario, Study
from kerbline.uav.env import Episode, State
from kerbline.uav.features import Choice, View
from kerbline.uav.networks import FlatActor, TaskActor
from kerbline.world.fleet import Fleet


class TrainingWorld(eqx.Module):
    """The constrained decision process of eq. 28, in the form that the learner needs."""

    fleet: Fleet
    price: Float[Array, ""]
    scenario: Scenario
    neighbours: int | None = eqx.field(static=True)

    @property
    def steps(self) -> int:
        return self.scenario.slots

    @property
    def explored(self) -> Float[Array, "actions"]:
        """Random flights would swamp the budget, and the critics know a flight's effect anyway."""
        seats = jnp.ones(self.scenario.traffic.vehicles)
        return Choice(seats, seats, jnp.ones(()), jnp.zeros(len(self.scenario.sites_m))).pack()

    def reset(self, key: PRNGKeyArray) -> tuple[tuple[Episode, State], View]:
        episode = env.draw_episode(self.scenario, self.fleet, key=key)
        state, seen = env.reset(self.scenario, self.fleet, episode)
        return (episode, state), features.view(self.scenario, seen, self.neighbours)

    def step(
        self, state: tuple[Episode, State], view: View, flat: Array
    ) -> tuple[tuple[Episode, State], View, td3.Feedback, dict[str, Array]]:
        scenario, (episode, before) = self.scenario, state
        action = features.decode(scenario, view, Choice.unpack(flat, len(view.seen.stage)))
        after, seen, outcome = env.step(scenario, self.fleet, episode, before, view.seen, action)
        same_task = view.queues.viable & ~outcome.on_time & ~outcome.late
        feedback = td3.Feedback(
            critics.reward_parts(scenario, self.price, view.seen, action.share, outcome.on_time),
            carried=jnp.append(same_task, True),
            excess=critics.excess(scenario, outcome.energy_j),
            terminal=jnp.array(False),
        )
        log = {
            "on_time_per_s": outcome.on_time.sum() / scenario.slot_s,
            "late_per_s": outcome.late.sum() / scenario.slot_s,
            "power_w": outcome.energy_j.sum() / scenario.slot_s,
        }
        return (episode, after), features.view(scenario, seen, self.neighbours), feedback, log


def train(
    study: Study, method: str, fleet: Fleet, world_key: PRNGKeyArray, policy_key: PRNGKeyArray
) -> Iterator[tuple[int, LearnedPolicy, dict[str, float]]]:
    """After each stretch: the updates so far, the policy, and the means of the log."""
    design, scenario = LEARNERS[method], study.scenario
    training, neighbours = _settings(study, design), design.neighbours(study.network)
    start_key, loop_key = jax.random.split(policy_key)
    load = capacity.offered_per_s(scenario, fleet) / capacity.processors_per_s(scenario)
    price = jnp.float32(study.agent.work_price * min(load, 1.0))
    networks = _untrained(study.network, design, training.twin_critics, scenario, price, start_key)
    world = TrainingWorld(jax.device_put(fleet), price, scenario, neighbours)
    for updates, actor, log in loop.train(
        training, world, *networks, world_key=world_key, policy_key=loop_key
    ):
        log["multiplier_per_j"] = log.pop("multiplier") / scenario.allowance_j
        yield updates, LearnedPolicy(actor, scenario, neighbours), log


@partial(compiling.jit, static_argnums=(0, 1, 2))
def _untrained(
    network: Network,
    design: Design,
    twin: bool,
    scenario: Scenario,
    price: Array,
    key: PRNGKeyArray,
) -> tuple[TaskActor | FlatActor, critics.Critics]:
    actor_key, critics_key = jax.random.split(key)
    attend = design.attention and network.attention_in_critics
    judges = critics.Critics(scenario, network, attend, 1 + twin, price, key=critics_key)
    return untrained_actor(scenario, network, design, key=actor_key), judges


def _settings(study: Study, design: Design) -> Training:
    training = study.training.as_ddpg() if design.ddpg else study.training
    if rate := study.agent.learning_rate:
        training = training.model_copy(update={"actor_rate": rate, "critic_rate": rate})
    if design.constrained:
        return training
    return training.with_fixed_multiplier(study.agent.penalty_per_j * study.allowance_j)
