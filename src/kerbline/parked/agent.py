"""Algorithm 2: DQN picks the committee and block size, and DDPG each user's split and report."""

from collections.abc import Iterator
from functools import partial

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from kerbline.errors import InputError
from kerbline.learn import dqn, loop, td3
from kerbline.parked import features, lessons
from kerbline.parked.config import Agent, Study
from kerbline.parked.critic import Critic
from kerbline.parked.env import Action, Observation
from kerbline.parked.episode import Episode
from kerbline.parked.networks import Actor, Choice, QNetwork
from kerbline.parked.scenario import Scenario


class LearnedPolicy(eqx.Module):
    """With no upper layer, the actor picks the committee and block size too."""

    lower: Actor
    upper: QNetwork | None

    @jax.jit
    def __call__(self, seen: Observation) -> Action:
        scenario = self.lower.scenario
        view = features.view(scenario, seen)
        action = Choice.unpack(td3.act(self.lower, view)).decode(scenario, view)
        if self.upper is None:
            return action
        options = seen.plan.foreseen
        size, block = jnp.unravel_index(dqn.act(self.upper, options), options.delay_s.shape)
        return action._replace(committee=size, block=block)


@partial(jax.jit, static_argnums=(1, 2))
def untrained(
    scenario: Scenario, agent: Agent, alone: bool, key: PRNGKeyArray
) -> tuple[LearnedPolicy, Critic]:
    lower_key, upper_key, critic_key = jax.random.split(key, 3)
    upper = None if alone else QNetwork(scenario, agent, key=upper_key)
    policy = LearnedPolicy(Actor(scenario, agent, alone, key=lower_key), upper)
    return policy, Critic(scenario, agent, alone, key=critic_key)


def train(
    study: Study, alone: bool, episodes: Episode, *, key: PRNGKeyArray
) -> Iterator[tuple[int, LearnedPolicy]]:
    """After each stretch: the lower layer's updates so far, and the policy.

    Neither layer's action changes the other's reward, so the upper one is trained first.
    """
    scenario = study.scenario
    start_key, upper_key, world_key, policy_key = jax.random.split(key, 4)
    policy, judge = untrained(scenario, study.agent, alone, start_key)
    upper = policy.upper
    if upper is not None:
        epochs = lessons.epochs_of(scenario, episodes)
        upper, errors = dqn.train(study.dqn, epochs, upper, key=upper_key)
        if not np.isfinite(errors).all():
            raise loop.DivergedError("the values of its upper layer were no longer finite")
    # Rewards are means over the seats, and the penalty is a sum over them.
    penalty = study.training.saturation_penalty / scenario.traffic.vehicles
    training = study.training.model_copy(update={"saturation_penalty": penalty})
    world = lessons.Slots(episodes, scenario, alone)
    for updates, actor, _ in loop.train(
        training, world, policy.lower, judge, world_key=world_key, policy_key=policy_key
    ):
        yield updates, LearnedPolicy(jax.device_put(actor), upper)


def moved(policy: LearnedPolicy, scenario: Scenario) -> LearnedPolicy:
    """The same weights for another scenario."""
    trained = policy.lower.scenario.consensus
    if policy.upper is None and trained.options != scenario.consensus.options:
        raise InputError(
            f"This policy needs consensus.committee_sizes = {list(trained.committee_sizes)} "
            f"and consensus.block_records = {list(trained.block_records)}."
        )
    return _within(scenario, policy)


def skeleton(scenario: Scenario, agent: Agent, alone: bool) -> LearnedPolicy:
    return _within(scenario, untrained.eval_shape(scenario, agent, alone, jax.random.key(0))[0])


def _within(scenario: Scenario, policy: LearnedPolicy) -> LearnedPolicy:
    def is_scenario(node: object) -> bool:
        return isinstance(node, Scenario)

    return jax.tree.map(lambda n: scenario if is_scenario(n) else n, policy, is_leaf=is_scenario)
