"""Holding a policy to the energy budget (C9) in every episode, and not just on average."""

from collections.abc import Callable
from dataclasses import dataclass

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float

from kerbline import plugins
from kerbline.uav import env, scheduling
from kerbline.uav.config import Scenario
from kerbline.uav.env import Action, Observation, Policy, Scalar

# Left unspent, so that rounding cannot tip an episode over the budget.
MARGIN = 1e-4


class Guarded(eqx.Module):
    """A policy whose every action passes through `guard`."""

    policy: Policy
    scenario: Scenario

    @eqx.filter_jit
    def __call__(self, seen: Observation) -> Action:
        return guard(self.scenario, seen, self.policy(seen))[0]


@dataclass(frozen=True)
class guarded:  # noqa: N801
    """A decorator, by which a user's policy asks for the guard."""

    policy: Callable[..., Action]

    def __call__(self, seen: Observation, scenario: Scenario) -> Action:
        return guard(scenario, seen, plugins.given(self.policy, scenario=scenario)(seen))[0]


def unwrapped(policy: Callable[..., Action]) -> tuple[Callable[..., Action], bool]:
    """The policy without its guard, and whether it had one."""
    return (policy.policy, True) if isinstance(policy, Guarded | guarded) else (policy, False)


def guard(scenario: Scenario, seen: Observation, action: Action) -> tuple[Action, Scalar]:
    """Cut an action to what this slot's budget and the unspent credit can pay for.

    Transmitting is paid first, then computing, then flying. Also returns the energy cut.
    """
    action = env.feasible(scenario, seen, action)
    reserve_j = MARGIN * scenario.uav.budget_w * scenario.episode_s
    left_j = jnp.maximum(seen.credit_j + scenario.allowance_j - reserve_j, 0.0)
    flown_m = jnp.linalg.norm(env.flight_m(scenario, seen.uav_xy_m, action.site)) * action.throttle
    wanted_j = env.energy(scenario, seen, action.share, flown_m)
    paid_j = jnp.clip(left_j - (jnp.cumsum(wanted_j) - wanted_j), 0.0, wanted_j)
    transmit, compute, fly = jnp.where(paid_j < wanted_j, paid_j / wanted_j, 1.0)
    shares = env.in_stage(seen.stage) * action.share[None]
    allowed = shares.sum(axis=1) * jnp.stack([1.0, jnp.cbrt(compute), transmit, 1.0])
    # Tasks about to end their stage are spared first. Cut a little each slot, they would never end.
    ending = action.share >= scheduling.needed_share(scenario, seen) * (1 - env.ROUNDING)
    spared = _within(shares * ending[None], allowed)
    others = _within(shares * ~ending[None], allowed - spared.sum(axis=1))
    action = action._replace(share=(spared + others).sum(axis=0), throttle=action.throttle * fly)
    return action, (wanted_j - paid_j).sum()


def _within(
    shares: Float[Array, "stages seats"], allowed: Float[Array, "stages"]
) -> Float[Array, "stages seats"]:
    return shares * jnp.clip(allowed / (shares.sum(axis=1) + 1e-30), 0.0, 1.0)[:, None]
