"""The peers' side of td3_peers.py."""

import copy
import os
import time
from collections.abc import Callable
from importlib import import_module
from typing import Any

import gymnasium
import numpy as np
import torch
from stable_baselines3 import TD3
from stable_baselines3.common.noise import NormalActionNoise, OrnsteinUhlenbeckActionNoise
from stable_baselines3.common.utils import update_learning_rate
from stable_baselines3.common.vec_env import VecEnv

import kerbline
from kerbline.uav.config import Scenario

ENVIRONMENT = "kerbline/UavOffloading-v0"
SITES = len(Scenario().sites_m)
CHECKPOINTS = 10
# Chosen from short runs on seed 100.
TUNED: dict[str, Any] = {
    "learning_rate": 3e-5,
    "qf_learning_rate": 1e-3,
    "batch_size": 64,
    "gamma": 0.99,
    "n_steps": 10,
    "learning_starts": 10_000,
    "target_policy_noise": 0.1,
}
HIDDEN, ENVIRONMENTS, NOISE = (256, 128), 32, 0.3

torch.set_flush_denormal(True)


class Vector(VecEnv):
    """Kerbline's native vector, which is far faster for the peers than a list of environments."""

    def __init__(self, count: int, city_seed: int = 0) -> None:
        self._envs = gymnasium.make_vec(ENVIRONMENT, count, flat=True, city_seed=city_seed)
        action_space = gymnasium.spaces.Box(
            -1, 1, (self._envs.single_action_space.shape[0] - SITES,)
        )
        super().__init__(count, self._envs.single_observation_space, action_space)

    def reset(self) -> np.ndarray:
        observations, _ = self._envs.reset(seed=self._seeds)
        self._reset_seeds()
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = hovering(actions)

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        observations, rewards, _, ended, _ = self._envs.step(self._actions)
        if not ended.any():
            return observations, rewards, ended, [{} for _ in ended]
        infos = [{"terminal_observation": o, "TimeLimit.truncated": True} for o in observations]
        return self.reset(), rewards, ended, infos

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self._envs, attr_name)] * self.num_envs

    def close(self) -> None:
        self._envs.close()

    set_attr = env_method = env_is_wrapped = None  # training uses none of these


def hovering(actions: np.ndarray) -> np.ndarray:
    """The UAV stays over the RSU, so that exploring does not spend four budgets on flight."""
    return np.concatenate([actions, np.zeros((*actions.shape[:-1], SITES))], axis=-1)


class TwoRateTD3(TD3):
    """Stable-Baselines3's, with SBX's option of a faster rate for the critics."""

    def __init__(self, *arguments: Any, qf_learning_rate: float = 1e-3, **keywords: Any) -> None:
        super().__init__(*arguments, device="cpu", **keywords)
        update_learning_rate(self.critic.optimizer, qf_learning_rate)

    def _update_learning_rate(self, optimizers: Any) -> None:
        """Both rates stay as they began."""


def td3(peer: str, envs: VecEnv, hidden: Any, **keywords: Any) -> Any:
    network: dict[str, Any] = {"net_arch": list(hidden)}
    if peer == "sbx":
        return import_module("sbx").TD3("MlpPolicy", envs, policy_kwargs=network, **keywords)
    network["optimizer_kwargs"] = {"fused": True}
    return TwoRateTD3("MlpPolicy", envs, policy_kwargs=network, **keywords)


def rates(peer: str, sizes: list[Any], seconds: float, clock: str) -> list[dict[str, Any]]:
    """Stepping 16 environments and then making 16 updates spares a peer most of its overhead."""
    cores = len(os.sched_getaffinity(0))
    ways = [(1, 1), (16, 1)] if peer == "sbx" else [(16, n) for n in sorted({1, cores})]
    vectors = {count: Vector(count) for count, _ in ways}
    found = []
    for number, (hidden, batch) in enumerate(sizes):
        for count, threads in ways:
            torch.set_num_threads(threads)
            how = f"{count} at a time" + (f", {threads} thread(s)" if peer == "sb3" else "")
            rate = _rate(peer, vectors[count], hidden, batch, seconds, getattr(time, clock))
            found.append({"size": number, "how": how, **rate})
    return found


def _rate(
    peer: str, envs: Vector, hidden: Any, batch: int, seconds: float, now: Callable[[], float]
) -> dict[str, float]:
    began, shape = now(), envs.action_space.shape
    noise = NormalActionNoise(np.zeros(shape), np.full(shape, 0.1))
    keywords = {"batch_size": batch, "buffer_size": 128_000, "learning_starts": 256}
    model = td3(peer, envs, hidden, action_noise=noise, gradient_steps=-1, **keywords)
    model.learn(256 + 3 * envs.num_envs)
    started, before = now(), model._n_updates
    model.learn(10**9, lambda *_: now() < started + seconds, reset_num_timesteps=False)
    return {"start_s": started - began, "per_s": (model._n_updates - before) / (now() - started)}


def best(peer: str, minutes: float, seed: int) -> dict[str, float]:
    """Checkpoints are screened on held-out traffic, and the best is judged as ours are."""
    torch.set_num_threads(1)
    checkpoints = train(peer, 60 * minutes, seed)
    envs = gymnasium.make_vec(ENVIRONMENT, 16, flat=True, held_out=True, city_seed=seed)
    act, facts = max(checkpoints, key=lambda checkpoint: screen(envs, checkpoint[0]))
    return kerbline.evaluate(kerbline.as_policy(act, flat=True), "uav", seed=seed) | facts


def train(peer: str, seconds: float, seed: int) -> list[tuple[Any, dict[str, float]]]:
    """The clock starts once the model is built."""
    envs = Vector(ENVIRONMENTS, seed)
    shape = envs.action_space.shape
    noise = OrnsteinUhlenbeckActionNoise(np.zeros(shape), np.full(shape, NOISE), 4.0, 0.01)
    model = td3(peer, envs, HIDDEN, action_noise=noise, seed=seed, **TUNED)
    checkpoints, started = [], time.perf_counter()

    def keep(*_: Any) -> bool:
        elapsed_s = time.perf_counter() - started
        if elapsed_s >= seconds * (len(checkpoints) + 1) / CHECKPOINTS:
            # SBX replaces its weights at each update, and Stable-Baselines3 changes them in place.
            policy = (copy.copy if peer == "sbx" else copy.deepcopy)(model.policy)
            facts = {"seconds": elapsed_s, "updates": model._n_updates}
            checkpoints.append(
                (lambda o: hovering(policy.predict(o, deterministic=True)[0]), facts)
            )
        return len(checkpoints) < CHECKPOINTS

    model.learn(10**9, keep)
    return checkpoints


def screen(envs: gymnasium.vector.VectorEnv, act: Callable[[np.ndarray], np.ndarray]) -> float:
    """The share of tasks on time, in one episode of each environment."""
    (observations, _), counts = envs.reset(seed=0), np.zeros(2)
    for _ in range(envs.scenario.slots):
        observations, *_, info = envs.step(act(observations))
        counts += info["on_time"].sum(), info["late"].sum()
    return counts[0] / counts.sum()
