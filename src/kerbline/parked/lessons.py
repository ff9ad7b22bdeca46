"""The episodes drawn for training, as each layer of the agent meets them."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from kerbline.learn import td3
from kerbline.parked import cost, critic, env, features
from kerbline.parked.committing import Burden
from kerbline.parked.env import State
from kerbline.parked.episode import Episode
from kerbline.parked.features import TINY, View
from kerbline.parked.networks import Choice
from kerbline.parked.scenario import Scenario


class Slots(eqx.Module):
    """The lower layer's world: a step is a slot of one of the episodes drawn for training."""

    episodes: Episode
    scenario: Scenario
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
    count: Int[Array, ""]  # chance decides it, so the tables are padded to a fixed shape

    def reset(self, key: PRNGKeyArray) -> tuple[Int[Array, ""], Burden]:
        epoch = (jax.random.uniform(key) * self.count).astype(int)
        return epoch, self._seen(epoch)

    def step(self, epoch: Array, option: Array) -> tuple[Array, Burden, Array, Array]:
        following = (epoch + 1) % self.count
        return following, self._seen(following), -self.cost[epoch, option], jnp.array(False)

    def _seen(self, epoch: Array) -> Burden:
        return jax.tree.map(lambda epochs: epochs[epoch], self.foreseen)


def epochs_of(scenario: Scenario, episodes: Episode) -> Epochs:
    plan, consensus = jax.device_get((episodes.plan, episodes.consensus))
    first = np.flatnonzero(plan.electing)

    def by_slot(table: Array | np.ndarray) -> np.ndarray:
        return np.reshape(table, (-1, *table.shape[2:]))

    foreseen = jax.tree.map(lambda table: by_slot(table)[first], plan.foreseen)
    totals = np.add.reduceat(by_slot(cost.of_records(scenario, consensus.charged)), first)
    cheapest = cost.of_records(scenario, foreseen).min(axis=(1, 2)) + TINY
    units = np.diff(first, append=plan.electing.size) * cheapest
    foreseen, costs = jax.tree.map(
        lambda table: np.resize(table, (plan.electing.size, *table.shape[1:])),
        (foreseen, totals.reshape(len(first), -1) / units[:, None]),
    )
    return Epochs(foreseen, costs, jnp.asarray(len(first)))
