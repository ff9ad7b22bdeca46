"""A rule in plain NumPy plays one episode of the UAV environment, and is then judged as a policy.

python examples/gym_loop.py
"""

import gymnasium
import numpy as np

import kerbline

IDLE = 4
SETTINGS = {"traffic.vehicles": 20, "episode_s": 10, "evaluation.episodes": 4}


def shortest_first(seen: dict[str, np.ndarray]) -> dict:
    """Each stage serves its task with the least work left. A tenth of each is done on the UAV."""
    work_s = seen["alone_s"].sum(axis=0)
    share = np.zeros_like(work_s)
    for stage in range(IDLE):
        waiting = np.flatnonzero(seen["stage"] == stage)
        if waiting.size:
            share[waiting[work_s[waiting].argmin()]] = 1
    return {"share": share, "split": np.full_like(share, 0.1), "site": seen["site"], "throttle": 0}


env = gymnasium.make("kerbline/UavOffloading-v0", settings=SETTINGS)
seen, info = env.reset(seed=0)
on_time = energy_j = 0.0
truncated = False
while not truncated:
    seen, reward, terminated, truncated, info = env.step(shortest_first(seen))
    on_time += reward
    energy_j += info["cost"]
print(f"{on_time:.0f} tasks on time, for {energy_j:.0f} J of {env.unwrapped.cost_limit:.0f} J")

metrics = kerbline.evaluate(kerbline.as_policy(shortest_first, flat=False), settings=SETTINGS)
print(f"On held-out traffic, {metrics['on_time_rate']:.0%} are on time")
