"""Algorithm 2: DQN picks the committee and block size, and DDPG each user's split and report."""

from collections.abc import Iterator
from functools import partial

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from kerbline.errors import InputError
from kerbline.learn import dqn, loop, td3
from kerbline.parked import cost, critic, env, features
from kerbline.parked.committing import Burden
from kerbline.parked.config import Agent, Study
from kerbline.parked.critic import Critic
from kerbline.parked.env import Action, Observation, State
from kerbline.parked.episode import Episode
from kerbline.parked.features import TINY, View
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


class Slots(eqx.Module):
    """The lower layer's world: a step is a slot of one of the episodes drawn for training."""

    episodes: Episode
    scenario: Scenario = eqx.field(static=True)
    alone: bool = eqx.field(static=True)

    @property
    def steps(self) -> int:
        return self.scenario.slots

    @property
    def explored(self) -> Float[Array, "actions"]:
        """It takes more noise to turn a no into a yes than to move a split."""
        seats = jnp.ones(self.scenario.traffic.vehicles)
        return jnp.concatenate(Choice(seats, 3 * seats, seats, jnp.ones(2)))

    def reset(self, key: PRNGKeyArray) -> tuple[tuple[Episode, State], View]:
        number = (jax.random.uniform(key) * len(self.episodes.account)).astype(int)
        episode = jax.tree.map(lambda episodes: episodes[number], self.episodes)
        state = env.reset(self.scenario, episode)
        return (episode, state), features.view(self.scenario, state.seen)

    def step(
        self, state: tuple[Episode, State], view: View, flat: Array
    ) -> tuple[tuple[Episode, State], View, td3.Feedback, dict[str, Array]]:
        scenario, (episode, before) = self.scenario, state
        seen, action = before.seen, Choice.unpack(flat).decode(scenario, view)
        after, outcome = env.step(scenario, episode, before, action)
        tasks, _, reports = outcome.cost
        # The single layer hears in every slot what its option would cost, election or not.
        options = cost.of_records(scenario, episode.at(seen.slot).consensus.charged)
        option = self.alone * options[action.committee, action.block]
        stayed = after.seen.scene.vehicle == seen.scene.vehicle
        toll = critic.toll(scenario, view, outcome.air_s)
        feedback = td3.Feedback(
            critic.parts(tasks, reports + toll, option, jnp.zeros(())),
            carried=jnp.concatenate([stayed & False, stayed, jnp.array([False, True])]),
            excess=jnp.zeros(()),
            terminal=jnp.array(False),
        )
        return (episode, after), features.view(scenario, after.seen), feedback, {}


class Epochs(eqx.Module):
    """The upper layer's world: a step is an epoch of the same episodes."""

    foreseen: Burden
    cost: Float[Array, "epochs options"]  # in units of the cheapest that was foreseen

    def reset(self, key: PRNGKeyArray) -> tuple[Int[Array, ""], Burden]:
        epoch = (jax.random.uniform(key) * len(self.cost)).astype(int)
        return epoch, self._seen(epoch)

    def step(self, epoch: Array, option: Array) -> tuple[Array, Burden, Array, Array]:
        following = (epoch + 1) % len(self.cost)
        return following, self._seen(following), -self.cost[epoch, option], jnp.array(False)

    def _seen(self, epoch: Array) -> Burden:
        return jax.tree.map(lambda epochs: epochs[epoch], self.foreseen)


@partial(jax.jit, static_argnums=(0, 1, 2))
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
        upper, errors = dqn.train(study.dqn, _epochs(scenario, episodes), upper, key=upper_key)
        if not np.isfinite(errors).all():
            raise loop.DivergedError("the values of its upper layer were no longer finite")
    # Rewards are means over the seats, and the penalty is a sum over them.
    penalty = study.training.saturation_penalty / scenario.traffic.vehicles
    training = study.training.model_copy(update={"saturation_penalty": penalty})
    world = Slots(episodes, scenario, alone)
    for updates, actor, _ in loop.train(
        training, world, policy.lower, judge, world_key=world_key, policy_key=policy_key
    ):
        yield updates, LearnedPolicy(jax.device_put(actor), upper)


def moved(policy: LearnedPolicy, scenario: Scenario) -> LearnedPolicy:
    """The same weights for another scenario."""
    agent = Agent(width=len(policy.lower.task.bias), rounds=policy.lower.rounds)
    blank = skeleton(scenario, agent, policy.upper is None)
    weights = jax.tree.leaves(policy)
    if [leaf.shape for leaf in jax.tree.leaves(blank)] != [leaf.shape for leaf in weights]:
        consensus = policy.lower.scenario.consensus
        raise InputError(
            f"This policy needs consensus.committee_sizes = {list(consensus.committee_sizes)} "
            f"and consensus.block_records = {list(consensus.block_records)}."
        )
    return jax.tree.unflatten(jax.tree.structure(blank), weights)


def skeleton(scenario: Scenario, agent: Agent, alone: bool) -> LearnedPolicy:
    return jax.eval_shape(partial(untrained, scenario, agent, alone), jax.random.key(0))[0]


def _epochs(scenario: Scenario, episodes: Episode) -> Epochs:
    plan, consensus = jax.device_get((episodes.plan, episodes.consensus))
    first = np.flatnonzero(plan.electing)

    def by_slot(table: Array | np.ndarray) -> np.ndarray:
        return np.reshape(table, (-1, *table.shape[2:]))

    foreseen = jax.tree.map(lambda table: by_slot(table)[first], plan.foreseen)
    totals = np.add.reduceat(by_slot(cost.of_records(scenario, consensus.charged)), first)
    cheapest = cost.of_records(scenario, foreseen).min(axis=(1, 2)) + TINY
    units = np.diff(first, append=plan.electing.size) * cheapest
    return Epochs(foreseen, totals.reshape(len(first), -1) / units[:, None])
