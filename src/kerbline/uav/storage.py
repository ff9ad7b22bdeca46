"""A trained policy as one file, which holds all that is needed to run it."""

from functools import partial
from pathlib import Path

import jax

from kerbline.learn import checkpoint
from kerbline.uav import agent
from kerbline.uav.config import LEARNERS, Study
from kerbline.uav.evaluation import Policy


def to_bytes(study: Study, method: str, policy: agent.LearnedPolicy) -> bytes:
    # People share models; the path of the trace is nobody else's business.
    settings = study.model_dump(exclude={"traffic": {"trace", "area_centre"}})
    return checkpoint.to_bytes(policy.actor, {"system": "uav", "method": method, "study": settings})


def load(path: Path) -> Policy:
    arrays, description = checkpoint.read(path)
    study, method = Study.model_validate(description["study"]), description["method"]
    build = partial(agent.untrained_policy, study, LEARNERS[method])
    skeleton = jax.eval_shape(build, key=jax.random.key(0))
    actor = checkpoint.fill(skeleton.actor, arrays)
    policy = agent.LearnedPolicy(actor, skeleton.scenario, skeleton.neighbours)
    return agent.deployed(study, method, policy)
