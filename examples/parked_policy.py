"""A policy of your own for the parked-vehicle system, in plain NumPy.

kerbline run examples/parked_policy.toml
"""

import numpy as np

from kerbline.parked.env import Action, Observation
from kerbline.parked.scenario import Scenario


def balanced(seen: Observation, scenario: Scenario) -> Action:
    """Split each task so that its roadside unit and its parked car finish at about one time."""
    routes, split = seen.routes, np.ones(len(seen.unspent))
    if routes.to_cars:
        # If every task went whole to both its servers, when would each of them finish?
        work_s = np.bincount(routes.server.ravel(), (routes.air_s + routes.cpu_s).ravel())
        rsu_s, car_s = work_s[routes.server]
        split = car_s / (rsu_s + car_s + 1e-9)

    # Each user reports where it is once, as it arrives.
    epsilon = np.where(np.isinf(seen.silent_s), scenario.privacy.epsilon, 0.0)

    # The planner foresees a delay for each committee size and block size. Take the shortest.
    delay_s = seen.plan.foreseen.delay_s
    committee, block = np.unravel_index(delay_s.argmin(), delay_s.shape)
    return Action(split, epsilon, committee, block)
