"""The learners: building them, training them, and the policies that result."""

from collections.abc import Iterator
from functools import partial

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from kerbline.errors import InputError
from kerbline.learn import loop, td3
from kerbline.learn.config import Training
from kerbline.uav import capacity, critics, env, features
from kerbline.uav.budget import Guarded
from kerbline.uav.config import LEARNERS, Design, Scenario, Study
from kerbline.uav.env import Action, Episode, Observation, State
from kerbline.uav.evaluation import Policy
from kerbline.uav.features import Choice, View
from kerbline.uav.networks import FlatActor, TaskActor
from kerbline.world.fleet import Fleet


class LearnedPolicy(eqx.Module):
    """An actor, with the scenario that fixes the scale of its inputs and outputs."""

    actor: TaskActor | FlatActor
    scenario: Scenario = eqx.field(static=True)
    neighbours: int | None = eqx.field(static=True)

    @eqx.filter_jit
    def __call__(self, seen: Observation) -> Action:
        view = features.view(self.scenario, seen, self.neighbours)
        choice = Choice.unpack(td3.act(self.actor, view), len(seen.stage))
        return features.decode(self.scenario, view, choice)


class TrainingWorld(eqx.Module):
    """The constrained decision process of eq. 28, in the form that the learner needs."""

    fleet: Fleet
    price: Float[Array, ""]
    scenario: Scenario = eqx.field(static=True)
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


def untrained_policy(study: Study, design: Design, *, key: PRNGKeyArray) -> LearnedPolicy:
    scenario, network = study.scenario, study.network
    sites = len(scenario.sites_m)
    actor = (
        TaskActor(network, design.attention, sites, key=key)
        if design.per_task
        else FlatActor(network, design.attention, sites, scenario.traffic.vehicles, key=key)
    )
    return LearnedPolicy(actor, scenario, network.neighbours if design.attention else None)


def train(
    study: Study, method: str, fleet: Fleet, world_key: PRNGKeyArray, policy_key: PRNGKeyArray
) -> Iterator[tuple[int, LearnedPolicy, dict[str, float]]]:
    """After each stretch: the updates so far, the policy, and the means of the log."""
    design, scenario = LEARNERS[method], study.scenario
    start_key, loop_key = jax.random.split(policy_key)
    load = capacity.offered_per_s(scenario, fleet) / capacity.processors_per_s(scenario)
    price = jnp.float32(study.agent.work_price * min(load, 1.0))
    policy, judges = _untrained(study, design, price, start_key)
    world = TrainingWorld(jax.device_put(fleet), price, scenario, policy.neighbours)
    training = _training(study, design)
    for updates, actor, log in loop.train(
        training, world, policy.actor, judges, world_key=world_key, policy_key=loop_key
    ):
        log["multiplier_per_j"] = log.pop("multiplier") / scenario.allowance_j
        yield updates, LearnedPolicy(actor, scenario, policy.neighbours), log


def deployed(study: Study, method: str, policy: LearnedPolicy) -> Policy:
    """The multiplier keeps the budget on average. The guard keeps it in every episode."""
    guarded = LEARNERS[method].constrained and study.agent.energy_guard
    return Guarded(policy, policy.scenario) if guarded else policy


def moved(policy: Policy, scenario: Scenario) -> Policy:
    """The same policy for another scenario, as a pytree that compiled code can take."""
    match policy:
        case Guarded():
            return Guarded(moved(policy.policy, scenario), scenario)
        case LearnedPolicy(actor=actor, scenario=home):
            if len(home.sites_m) != len(scenario.sites_m):
                raise InputError(
                    f"This policy needs {len(home.sites_m)} hovering sites: see uav.sites_per_side."
                )
            if isinstance(actor, FlatActor) and home.traffic.vehicles != scenario.traffic.vehicles:
                raise InputError(f"This policy needs traffic.vehicles = {home.traffic.vehicles}.")
            return LearnedPolicy(actor, scenario, policy.neighbours)
    return jax.tree_util.Partial(policy)


@partial(jax.jit, static_argnums=(0, 1))
def _untrained(
    study: Study, design: Design, price: Array, key: PRNGKeyArray
) -> tuple[LearnedPolicy, critics.Critics]:
    actor_key, critics_key = jax.random.split(key)
    attend = design.attention and study.network.attention_in_critics
    count = 1 + _training(study, design).twin_critics
    judges = critics.Critics(study.scenario, study.network, attend, count, price, key=critics_key)
    return untrained_policy(study, design, key=actor_key), judges


def _training(study: Study, design: Design) -> Training:
    training = study.training.as_ddpg() if design.ddpg else study.training
    if design.constrained:
        return training
    return training.with_fixed_multiplier(study.agent.penalty_per_j * study.allowance_j)
