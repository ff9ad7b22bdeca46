"""Kerbline's side of td3_peers.py."""

import time
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

import kerbline
from kerbline.adapters.gymnasium.uav import Uav
from kerbline.experiment import spec
from kerbline.experiment.compilation import cache_compilations, call_directly
from kerbline.learn import loop, td3
from kerbline.learn.config import Training
from kerbline.learn.layers import Head
from kerbline.uav import agent, preparation, training
from kerbline.uav.episode import draw_episode
from kerbline.world.fleet import Fleet
from kerbline.world.streams import Purpose, stream

METHOD = "gat-ctd3"


class FlatWorld(eqx.Module):
    """The environment that the peers meet: `flat=True`, with the UAV held over the RSU."""

    fleet: Fleet
    system: Uav = eqx.field(static=True)

    @property
    def steps(self) -> int:
        return self.system.scenario.slots

    @property
    def explored(self) -> Array:
        return jnp.ones(self.system.flat_actions - len(self.system.scenario.sites_m))

    def reset(self, key: PRNGKeyArray) -> tuple[Any, Array]:
        episode = draw_episode(self.system.scenario, self.fleet, key=key)
        state = self.system.reset(self.fleet, episode)
        return (episode, state), self.system.features(state.seen)

    def step(self, both: Any, _: Array, chosen: Array) -> tuple[Any, Array, td3.Feedback, dict]:
        system, (episode, state) = self.system, both
        action = system.decode(state.seen, jnp.pad(chosen, (0, len(system.scenario.sites_m))))
        state, reward, _ = system.step(self.fleet, episode, state, action)
        feedback = td3.Feedback(reward[None], jnp.ones(1, bool), jnp.zeros(()), jnp.array(False))
        return (episode, state), system.features(state.seen), feedback, {}


class Actor(eqx.Module):
    head: Head

    def __call__(self, observation: Array, *, key: PRNGKeyArray | None) -> Array:
        return self.head(observation)


class Critics(eqx.Module):
    """Each has a second output, for a cost, which the peers' critics lack."""

    heads: list[Head]

    def __call__(self, observation: Array, action: Array) -> list[Array]:
        return [head(jnp.append(observation, action)) for head in self.heads]


def rates(sizes: list[Any], seconds: float, clock: str) -> list[dict[str, Any]]:
    call_directly()
    study, city = _set_up(0)
    world = FlatWorld(jax.device_put(city.training), Uav(study.scenario))
    return [
        {"size": number, "how": "1 at a time", **_rate(world, *size, seconds, getattr(time, clock))}
        for number, size in enumerate(sizes)
    ]


def _rate(
    world: FlatWorld, hidden: Any, batch: int, seconds: float, now: Callable[[], float]
) -> dict[str, float]:
    began, key = now(), stream(0, Purpose.POLICY)
    inputs, actions = jax.eval_shape(world.reset, key)[1].size, world.explored.size

    @jax.jit
    def networks(keys: PRNGKeyArray) -> tuple[Actor, Critics]:
        heads = [Head(inputs + actions, hidden, 2, key=keys[twin]) for twin in (1, 2)]
        return Actor(Head(inputs, hidden, actions, key=keys[0])), Critics(heads)

    settings = Training(updates=10**6, environments=1, batch=batch, critic_rate=3e-4)
    stretches = loop.train(
        settings, world, *networks(jax.random.split(key, 3)), world_key=key, policy_key=key
    )
    first, started = next(stretches).updates, now()
    done = next(stretch.updates for stretch in stretches if now() > started + seconds)
    per_s = (done - first) / (now() - started)
    return {"start_s": started - began - first / per_s, "per_s": per_s}


def reach(target: float, seed: int, launched: float, judge_from: int) -> dict[str, float]:
    """The first checkpoint at the target, or else the best. The clock stops while one is judged."""
    cache_compilations()
    call_directly()
    study, city = _set_up(seed)
    keys = stream(seed, Purpose.TRAINING), stream(seed, Purpose.POLICY)
    judged, judging_s = [], 0.0
    for updates, policy, _ in training.train(study, METHOD, city.training, *keys):
        if updates < judge_from:
            continue
        paused = time.time()
        metrics = kerbline.evaluate(agent.deployed(study, METHOD, policy), "uav", seed=seed)
        judged.append(metrics | {"updates": updates, "seconds": paused - launched - judging_s})
        if metrics["on_time_rate"] >= target:
            break
        judging_s += time.time() - paused
    return max(judged, key=lambda metrics: metrics["on_time_rate"])


def _set_up(seed: int) -> preparation.Setup:
    return preparation.set_up(spec.load("uav").points[0].study, (METHOD,), [seed])[seed]
