"""Compiling a small function so that calling it from Python costs as little as possible.

On a CPU, XLA makes a hundred kernels of one step and hands them between threads, which takes
several times as long as the arithmetic. It has a way to make one kernel of a small loop, and
here a whole function asks for that treatment.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import jax
from jax.experimental.xla_metadata import set_xla_metadata

# JAX 0.10 needs the option, to put a scatter in such a kernel. JAX 0.12 does not know it.
OPTIONS: tuple[dict[str, Any], ...] = ({"xla_cpu_use_fusion_emitters": False}, {})


def as_one_kernel(function: Callable[..., Any], *example: Any) -> Callable[..., Any]:
    """Where XLA declines, the function is compiled in the ordinary way."""
    ordinary = jax.jit(function)

    def marked(*arguments: Any) -> Any:
        return set_xla_metadata(ordinary(*arguments), xla_cpu_small_call="true", inlineable="false")

    if jax.default_backend() == "cpu":
        lowered = jax.jit(marked).lower(*example)
        for options in OPTIONS:
            with suppress(jax.errors.JaxRuntimeError):
                return lowered.compile(options)
    return ordinary
