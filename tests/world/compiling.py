import jax
import pytest


@pytest.fixture(scope="module", autouse=True)
def unoptimised():
    """For a module that imports this: code that runs once costs more to optimise than to run."""
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)
