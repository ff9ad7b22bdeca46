"""Stable-Baselines3 trains briefly on the flat UAV environment, and its policy joins a comparison.

pip install stable-baselines3
python examples/sb3.py
"""

import gymnasium
from stable_baselines3 import PPO

import kerbline

SETTINGS = {"traffic.vehicles": 20, "episode_s": 10, "evaluation.episodes": 4}

env = gymnasium.make("kerbline/UavOffloading-v0", flat=True, settings=SETTINGS)
model = PPO("MlpPolicy", env, seed=0, device="cpu").learn(10_000)

# The comparison finds the policy by its name, `__main__:ppo`.
ppo = kerbline.as_policy(model.predict, flat=True, deterministic=True)
run = kerbline.run("uav", methods=["__main__:ppo", "equal", "deadline"], seeds=1, settings=SETTINGS)
print(run.metrics.filter(metric="on_time_rate"))
print(f"Report: {run.path / 'report.html'}")
