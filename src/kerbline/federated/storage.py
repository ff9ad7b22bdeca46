"""A trained predictor as one file, which holds all that is needed to run it."""

from pathlib import Path
from typing import NamedTuple

from kerbline.federated.config import Network
from kerbline.federated.predictor import Predictor, skeleton
from kerbline.learn import checkpoint


class Model(NamedTuple):
    members: list[Predictor]
    network: Network
    frame_s: float
    annotated: bool  # whether its data had types, sizes and headings


def to_bytes(model: Model) -> bytes:
    description = model._asdict() | {
        "members": len(model.members),
        "network": model.network.model_dump(),
    }
    return checkpoint.to_bytes(model.members, {"system": "federated", **description})


def load(path: Path) -> Model:
    arrays, described = checkpoint.read(path)
    network = Network.model_validate(described["network"])
    members = checkpoint.fill([skeleton(network)] * described["members"], arrays)
    return Model(members, network, described["frame_s"], described["annotated"])
