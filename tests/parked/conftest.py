import jax
import pytest


@pytest.fixture(scope="module", autouse=True)
def _compile_quickly():
    """These worlds are so small that optimising their code takes far longer than running it."""
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)
