"""The classes behind `gymnasium.make` and `gymnasium.make_vec`."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from kerbline.adapters.gymnasium.making import make
from kerbline.errors import InputError

RENDER_MODES = ["rgb_array"]
MOST_ENVIRONMENTS = 4096

Info = dict[str, Any]


class _Shared:
    metadata: dict[str, Any] = {"render_modes": RENDER_MODES}  # noqa: RUF012

    def __init__(self, count: int | None, render_mode: str | None, **keywords: Any) -> None:
        if render_mode not in (None, *RENDER_MODES):
            raise InputError(f"render_mode must be 'rgb_array' or None, not {render_mode!r}.")
        self._simulator = make(count, **keywords)
        self.scenario = self._simulator.system.scenario
        self.cost_limit = self._simulator.system.cost_limit
        self.metadata = self.metadata | {"render_fps": 1 / self.scenario.slot_s}
        self.render_mode = render_mode
        self._map: Any = None

    def _frame(self, number: int) -> np.ndarray:
        from kerbline.adapters.gymnasium.drawing import Map  # matplotlib is slow to import

        marks = self._simulator.picture(number)
        self._map = self._map or Map(self.scenario.traffic.area_side_m, marks)
        return self._map.frame(marks, self._simulator.slot * self.scenario.slot_s)


class Offloading(_Shared, gymnasium.Env):
    """A step is a slot. Nothing ends an episode but the clock, so none is ever `terminated`."""

    def __init__(self, render_mode: str | None = None, **keywords: Any) -> None:
        super().__init__(None, render_mode, **keywords)
        self.observation_space = self._simulator.observation_space
        self.action_space = self._simulator.form.action_space()

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        _refuse(options)
        super().reset(seed=seed)
        observation, _, info = self._simulator.reset([self.np_random])
        return observation, _scalars(info)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        observation, reward, info = self._simulator.step(action)
        return observation, reward.item(), False, self._simulator.ended, _scalars(info)

    def render(self) -> Any:
        return self._frame(0) if self.render_mode else None


class VectorOffloading(_Shared, VectorEnv):
    """The episodes all end together, and the step after that starts new ones."""

    metadata = _Shared.metadata | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(self, num_envs: int = 1, render_mode: str | None = None, **keywords: Any) -> None:
        if not isinstance(num_envs, int | np.integer) or not 1 <= num_envs <= MOST_ENVIRONMENTS:
            raise InputError(f"num_envs must be from 1 to {MOST_ENVIRONMENTS}, not {num_envs!r}.")
        super().__init__(num_envs, render_mode, **keywords)
        self.num_envs = num_envs
        self.single_observation_space = self._simulator.observation_space
        self.single_action_space = self._simulator.form.action_space()
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._generators = [seeding.np_random()[0] for _ in range(num_envs)]

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Any, Info]:
        """As in Gymnasium's own vectors, environment `i` gets `seed + i`."""
        _refuse(options)
        if isinstance(seed, int):
            super().reset(seed=seed)
            seed = range(seed, seed + self.num_envs)
        if seed is not None:
            if np.shape(np.array(seed)) != (self.num_envs,):
                raise InputError(f"seed must be an int, or a list of {self.num_envs} of them.")
            self._generators = [
                generator if own is None else seeding.np_random(int(own))[0]
                for generator, own in zip(self._generators, seed, strict=True)
            ]
        observations, _, infos = self._simulator.reset(self._generators)
        return observations, self._masked(infos)

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, Info]:
        simulator = self._simulator
        observations, rewards, infos = (
            simulator.reset(self._generators) if simulator.ended else simulator.step(actions)
        )
        ends = np.zeros(self.num_envs, bool), np.full(self.num_envs, simulator.ended)
        return observations, rewards.astype(float), *ends, self._masked(infos)

    def render(self) -> Any:
        return tuple(map(self._frame, range(self.num_envs))) if self.render_mode else None

    def _masked(self, infos: Info) -> Info:
        """Gymnasium pairs each entry with a mask of the environments that gave it."""
        return infos | {f"_{name}": np.ones(self.num_envs, bool) for name in infos}


def _scalars(info: Info) -> Info:
    return {name: value.item() for name, value in info.items()}


def _refuse(options: Info | None) -> None:
    if options:
        raise InputError(f"reset() takes no options, and was given {list(options)}.")
