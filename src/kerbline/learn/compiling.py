"""`jax.jit` for long loops over small arrays, which take longer to compile than to run."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

import jax

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")


def jit(function: Callable[Arguments, Value], **keywords: Any) -> Callable[Arguments, Value]:
    """It cannot be called from inside other compiled code."""

    @cache
    def jitted() -> Callable[Arguments, Value]:  # on first use: asking for the backend starts it
        return jax.jit(function, compiler_options=_options(), **keywords)

    @wraps(function)
    def call(*values: Arguments.args, **named: Arguments.kwargs) -> Value:
        return jitted()(*values, **named)

    return call


def _options() -> dict[str, Any]:
    """On a CPU the higher levels compile for longer, and the code runs no faster."""
    return {"xla_backend_optimization_level": 1} if jax.default_backend() == "cpu" else {}
