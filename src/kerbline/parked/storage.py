"""A trained policy as one file, which holds all that is needed to run it."""

from pathlib import Path

from kerbline.learn import checkpoint
from kerbline.parked import agent
from kerbline.parked.config import SINGLE_LAYER, Study

# People share models; their files and their place on the map are nobody else's business.
PRIVATE = {
    "traffic": {"trace", "reader", "area_centre"},
    "tasks": {"tasks_file"},
    "rsu": {"sites_file"},
    "parking": {"bays_file", "stays_file"},
}


def to_bytes(study: Study, method: str, policy: agent.LearnedPolicy) -> bytes:
    settings = study.model_dump(exclude=PRIVATE)
    return checkpoint.to_bytes(policy, {"system": "parked", "method": method, "study": settings})


def load(path: Path) -> agent.LearnedPolicy:
    arrays, description = checkpoint.read(path)
    study, alone = Study.model_validate(description["study"]), description["method"] == SINGLE_LAYER
    return checkpoint.fill(agent.skeleton(study.scenario, study.agent, alone), arrays)
