"""Some episodes of one system, played side by side with one compiled call a slot."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from gymnasium.error import ResetNeeded

from kerbline.adapters.gymnasium.compiled import Told, compiled
from kerbline.adapters.gymnasium.forms import form_of
from kerbline.adapters.gymnasium.system import Marks, System
from kerbline.world.streams import Purpose


class Simulator:
    """With `count=None` there is one episode, and nothing has a leading axis of episodes."""

    def __init__(
        self, system: System, setup: Any, count: int | None, flat: bool, held_out: bool
    ) -> None:
        self.system, self.form = system, form_of(system, flat)
        self.slot: int | None = None
        self._leading, self._slots = () if count is None else (count,), system.scenario.slots
        self._source = system.source(setup, held_out)
        self._purpose = Purpose.HELD_OUT if held_out else Purpose.TRAINING
        self._code = compiled(system, flat, count is not None, self._draw([0] * (count or 1)))
        self.observation_space = self.form.observation_space(self._code.example.observation)

    @property
    def ended(self) -> bool:
        return self.slot == self._slots

    def reset(self, generators: Sequence[np.random.Generator]) -> Told:
        self._shared, episodes = self._draw([each.integers(2**31) for each in generators])
        self._episodes, self._states, told = self._code.reset(self._shared, episodes)
        self.slot = 0
        return self._code.told.unpack(np.array(told))

    def step(self, action: Any) -> Told:
        if self.slot is None or self.ended:
            raise ResetNeeded("No episode is running. Call reset() before step().")
        numbers = self.form.checked(action, self._leading)
        self._states, told = self._code.step(self._shared, self._episodes, self._states, numbers)
        self.slot += 1
        return self._code.told.unpack(np.array(told))

    def now(self, number: int) -> tuple[Any, Any]:
        """One of the episodes and its state, in NumPy arrays."""
        if self.slot is None:
            raise ResetNeeded("No episode is running. Call reset() first.")
        packed = jax.device_get((self._episodes, self._states))
        if self._leading:
            packed = jax.tree.map(lambda each: each[number], packed)
        return self._code.episode(packed[0]), self._code.states.unpack(packed[1])

    def picture(self, number: int) -> list[Marks]:
        episode, state = self.now(number)
        return self.system.picture(self._shared, episode, state)

    def _draw(self, seeds: Sequence[Any]) -> tuple[Any, Any]:
        return self.system.draw(self._source, np.array(seeds, np.int32), self._purpose)
