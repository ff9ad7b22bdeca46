"""The reputation defence as a Flower strategy. docs/flower.md shows how to use it."""

from importlib.util import find_spec

from kerbline.errors import missing_extra

if find_spec("flwr") is None:
    raise missing_extra("flower", "The Flower strategy")

from kerbline.adapters.flower.strategy import ReputationStrategy

__all__ = ["ReputationStrategy"]
