"""An agent that was trained in an environment, as a policy for a comparison."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import jax
import numpy as np

from kerbline.adapters.gymnasium.forms import form_of
from kerbline.adapters.gymnasium.parked import Parked
from kerbline.adapters.gymnasium.uav import Uav
from kerbline.uav.config import Scenario as UavScenario


def as_policy(act: Callable[..., Any], *, flat: bool, **keywords: Any) -> Callable[..., Any]:
    """`act(observation, **keywords)` gives an action in the form that `flat` chooses.

    It may also give the pair (action, state), as `predict` does in Stable-Baselines3.
    """

    def policy(seen: Any, scenario: Any) -> Any:
        checked, observe, decode = _translation(scenario, flat)
        action = act(jax.tree.map(np.array, observe(seen)), **keywords)
        if isinstance(action, tuple) and len(action) == 2:
            action = action[0]
        return jax.tree.map(np.asarray, decode(seen, checked(action)))

    return policy


@lru_cache(maxsize=16)
def _translation(scenario: Any, flat: bool) -> tuple[Callable[..., Any], ...]:
    form = form_of(Uav(scenario) if isinstance(scenario, UavScenario) else Parked(scenario), flat)
    return form.checked, jax.jit(form.observe), jax.jit(form.decode)
