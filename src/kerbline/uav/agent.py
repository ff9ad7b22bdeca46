"""The learners' policies: building them, and moving them to another scenario."""

import equinox as eqx
from jaxtyping import PRNGKeyArray

from kerbline.errors import InputError
from kerbline.learn import td3
from kerbline.uav import features
from kerbline.uav.budget import Guarded
from kerbline.uav.config import LEARNERS, Design, Network, Scenario, Study
from kerbline.uav.env import Action, Observation, Policy
from kerbline.uav.features import Choice
from kerbline.uav.networks import FlatActor, TaskActor


class LearnedPolicy(eqx.Module):
    """An actor, with the scenario that fixes the scale of its inputs and outputs."""

    actor: TaskActor | FlatActor
    scenario: Scenario
    neighbours: int | None = eqx.field(static=True)

    @eqx.filter_jit
    def __call__(self, seen: Observation) -> Action:
        view = features.view(self.scenario, seen, self.neighbours)
        choice = Choice.unpack(td3.act(self.actor, view), len(seen.stage))
        return features.decode(self.scenario, view, choice)


def untrained_policy(study: Study, design: Design, *, key: PRNGKeyArray) -> LearnedPolicy:
    actor = untrained_actor(study.scenario, study.network, design, key=key)
    return LearnedPolicy(actor, study.scenario, design.neighbours(study.network))


def untrained_actor(
    scenario: Scenario, network: Network, design: Design, *, key: PRNGKeyArray
) -> TaskActor | FlatActor:
    sites = len(scenario.sites_m)
    if design.per_task:
        return TaskActor(network, design.attention, sites, key=key)
    return FlatActor(network, design.attention, sites, scenario.traffic.vehicles, key=key)


def deployed(study: Study, method: str, policy: LearnedPolicy) -> Policy:
    """The multiplier keeps the budget on average. The guard keeps it in every episode."""
    guarded = LEARNERS[method].constrained and study.agent.energy_guard
    return Guarded(policy, policy.scenario) if guarded else policy


def moved(policy: Policy, scenario: Scenario) -> Policy:
    """The same policy for another scenario. One that was not learned stays as it is."""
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
    return policy
