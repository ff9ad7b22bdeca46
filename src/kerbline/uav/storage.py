"""A trained policy as one file, which holds all that is needed to run it."""

from functools import partial
from pathlib import Path
from typing import Any

import jax

from kerbline.learn import checkpoint
from kerbline.uav import agent
from kerbline.uav.config import LEARNERS, Study
from kerbline.uav.env import Policy

# People share models; where their files are, and how those are read, is nobody else's business.
PRIVATE: dict[str, Any] = {
    "traffic": {"trace", "reader", "table", "area_centre"},
    "uav": {"sites_file", "sites_table"},
    "rsu": {"sites_file", "sites_table"},
    "tasks_file": True,
    "tasks_table": True,
}


def to_bytes(study: Study, method: str, policy: agent.LearnedPolicy) -> bytes:
    settings = study.model_dump(exclude=PRIVATE)
    return checkpoint.to_bytes(policy.actor, {"system": "uav", "method": method, "study": settings})


def load(path: Path) -> Policy:
    arrays, description = checkpoint.read(path)
    study, method = Study.model_validate(description["study"]), description["method"]
    build = partial(agent.untrained_policy, study, LEARNERS[method])
    skeleton = jax.eval_shape(build, key=jax.random.key(0))
    actor = checkpoint.fill(skeleton.actor, arrays)
    policy = agent.LearnedPolicy(actor, study.scenario, skeleton.neighbours)
    return agent.deployed(study, method, policy)
