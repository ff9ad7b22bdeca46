"""The vehicles' side: training on their own windows, and what they then send."""

import os
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from kerbline.federated.attacks import Attackers
from kerbline.federated.config import Design, Study
from kerbline.federated.data.windows import Windows
from kerbline.federated.defence.verifier import Verifier
from kerbline.federated.local import AT_ONCE, Lesson
from kerbline.federated.updates import WIRE, Update, Weights
from kerbline.privacy.gaussian import noised

MANY = 3 * AT_ONCE

# XLA keeps a network this small on one core, so groups train in threads while the rest goes on.
_THREADS = ThreadPoolExecutor(os.cpu_count())


@dataclass
class Job:
    number: int
    vehicle: int
    base: Weights  # the global model
    start: Weights  # after local aggregation
    progress: float
    training_s: float
    due_s: float
    malicious: bool


class Clients:
    """Training waits until a result is needed, so that the jobs under way are vmapped together."""

    def __init__(
        self,
        study: Study,
        design: Design,
        windows: Windows,
        shards: Sequence[np.ndarray],
        verifier: Verifier,
        attackers: Attackers,
        seed: int,
    ) -> None:
        self.study, self.design, self.windows = study, design, windows
        self.verifier, self.learner, self.attackers = verifier, verifier.learner, attackers
        self.shards = [shards[attackers.data_owner(vehicle)] for vehicle in range(len(shards))]
        self.rngs = np.random.default_rng([seed, 6]).spawn(len(shards))
        self.optimisers = [self.learner.new_optimiser] * len(shards)
        self.waiting: list[Job] = []
        self.training: dict[int, tuple[Future, int]] = {}  # a job's group, and its place there

    def begin(self, job: Job) -> None:
        self.waiting.append(job)

    def finish(self, job: Job) -> Update:
        if job.number not in self.training:
            self._train_with(job)
        group, place = self.training.pop(job.number)
        change, self.optimisers[job.vehicle] = group.result()[place]
        privacy, rng = self.study.privacy, self.rngs[job.vehicle]
        change = noised(change, privacy.update_clip, privacy.update_noise, rng)
        windows = len(self.shards[job.vehicle])
        update = Update(job.number, job.vehicle, change, job.base, windows, job.training_s)
        with np.errstate(over="ignore"):  # what overflows is refused as infinite
            sent = self.attackers.altered(update, job.progress) if job.malicious else change
            update.change = sent.astype(WIRE).astype(np.float32)
        if self.design.ledger and update.change.shape == job.base.shape:
            update.structure = self._reported_structure(update, rng)
        if job.malicious:
            return self.attackers.forged(update)
        self.attackers.overheard.append(update)
        return update

    def _reported_structure(self, update: Update, rng: np.random.Generator) -> np.ndarray:
        privacy, own = self.study.privacy, self.verifier.structure(update.base + update.change)
        if not privacy.attention_noise:
            return own
        public = self.verifier.structure(update.base)
        return public + noised(own - public, privacy.attention_clip, privacy.attention_noise, rng)

    def _train_with(self, needed: Job) -> None:
        """Of a few jobs, only whole groups of those due soonest, since padding is wasted work."""
        queue = sorted(self.waiting, key=lambda job: (job is not needed, job.due_s))
        count = len(queue) // AT_ONCE * AT_ONCE if AT_ONCE < len(queue) <= MANY else len(queue)
        self.waiting = queue[count:]
        for first in range(0, count, AT_ONCE):
            jobs = queue[first : first + AT_ONCE]
            group = _THREADS.submit(self.learner.train, list(map(self._lesson, jobs)))
            self.training |= {job.number: (group, place) for place, job in enumerate(jobs)}

    def _lesson(self, job: Job) -> Lesson:
        batches = self.windows.take(
            self.learner.draw(self.shards[job.vehicle], self.rngs[job.vehicle])
        )
        return Lesson(
            job.start,
            self.optimisers[job.vehicle],
            self.attackers.poisoned(job.vehicle, batches) if job.malicious else batches,
            self.learner.rate(job.progress),
            np.float32(self.study.baselines.proximal * self.design.proximal),
        )
