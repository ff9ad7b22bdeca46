"""How Kerbline wants JAX to keep and call compiled code."""

import os

from platformdirs import user_cache_path


def configure_jax() -> None:
    """Call it before anything is computed. A cache folder that the user has chosen stands."""
    import jax

    if jax.config.jax_compilation_cache_dir is None:  # type: ignore[attr-defined]
        jax.config.update("jax_compilation_cache_dir", str(user_cache_path("kerbline") / "jax"))
    wanted = {
        "jax_persistent_cache_min_compile_time_secs": 0,
        "jax_cpu_enable_async_dispatch": False,  # a second thread adds a fifth to short calls
    }
    for name, value in wanted.items():
        if name.upper() not in os.environ:
            jax.config.update(name, value)
