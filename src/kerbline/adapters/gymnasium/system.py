"""What an environment needs to know of a system."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from gymnasium import spaces
from jaxtyping import Array, ArrayLike, Float, Int


class Step(NamedTuple):
    state: Any
    reward: Float[Array, ""]
    info: dict[str, Array]  # scalars, with the constraint's cost under "cost"


class Marks(NamedTuple):
    """One kind of thing on the map."""

    label: str
    xy_m: Float[ArrayLike, "things 2"]
    colour: str
    marker: str = "o"


class System(Protocol):
    """Hashable, so that environments with equal settings share their compiled code."""

    def __hash__(self) -> int: ...

    @property
    def scenario(self) -> Any: ...

    @property
    def cost_limit(self) -> float:
        """Of the sum of an episode's costs."""

    def source(self, setup: Any, held_out: bool) -> Any:
        """What episodes are drawn from."""

    def draw(self, source: Any, seeds: Int[np.ndarray, "count"], purpose: Any) -> tuple[Any, Any]:
        """What all episodes share, and an episode for each seed along a leading axis."""

    def reset(self, shared: Any, episode: Any) -> Any: ...

    def step(self, shared: Any, episode: Any, state: Any, action: Any) -> Step:
        """Every state has its observation, as `state.seen`."""

    def picture(self, shared: Any, episode: Any, state: Any) -> list[Marks]: ...

    # The dict form.

    @property
    def bounds(self) -> dict[str, tuple[float, float]]:
        """Of the observation's fields, where they are known."""

    @property
    def action_fields(self) -> dict[str, spaces.Space]: ...

    def action(self, **fields: Array) -> Any: ...

    # The flat form.

    @property
    def flat_actions(self) -> int: ...

    def features(self, seen: Any) -> Float[Array, "features"]: ...

    def decode(self, seen: Any, flat: Float[Array, "flat_actions"]) -> Any: ...
