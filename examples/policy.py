"""A policy of your own for the UAV system, in plain NumPy.

kerbline run examples/policy.toml
"""

import numpy as np

from kerbline.uav.budget import guarded
from kerbline.uav.config import Scenario
from kerbline.uav.env import IDLE, RSU_CPU, UAV_CPU, Action, Observation


@guarded  # cuts any action that the energy budget cannot pay for
def shortest_first(seen: Observation, scenario: Scenario) -> Action:
    """Serve the task with the least work left, and give up on those that cannot be on time."""
    work_s = seen.alone_s.sum(axis=0)  # if the task had every link and CPU to itself
    hopeful = np.flatnonzero((seen.stage != IDLE) & (work_s < seen.left_s))
    share = np.zeros(len(work_s))
    free = [1.0, scenario.uav.sustainable_cpu, 1.0, 1.0]  # of each stage's link or CPU
    for seat in sorted(hopeful, key=work_s.__getitem__):
        stage = seen.stage[seat]
        share[seat] = min(seen.alone_s[stage, seat] / scenario.slot_s, free[stage])
        free[stage] -= share[seat]

    # While the roadside unit has a queue and the UAV has none, the UAV takes part of a new task.
    backlog_s = seen.alone_s[:, hopeful].sum(axis=1)
    split = 0.2 if backlog_s[RSU_CPU] > 0.2 and backlog_s[UAV_CPU] < 0.05 else 0.0
    return Action(share, split, site=seen.site, throttle=0.0)
