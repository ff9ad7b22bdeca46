"""The federation in simulated time: choosing vehicles, waiting for them, and aggregating."""

from collections.abc import Callable, Generator
from typing import Any

import numpy as np
import simpy
from threadpoolctl import threadpool_limits

from kerbline.federated.channel import Channel
from kerbline.federated.clients import Clients, Job
from kerbline.federated.coverage import Coverage
from kerbline.federated.selection import Selector, Situation, pick
from kerbline.federated.updates import Rule, Update, Verdict, Weights

Process = Generator[simpy.Event, Any, Any]
MOST_REST = 2.0
LOST = "it left the RSU's range before its update was sent"


class Federation:
    """`run` trains `model`, and leaves a row in `log` for each job."""

    def __init__(
        self,
        model: Weights,
        clients: Clients,
        channel: Channel,
        rule: Rule,
        selector: Selector,
        coverage: Coverage,
        frame_s: float,
    ) -> None:
        self.model, self.clients, self.channel, self.rule = model, clients, channel, rule
        self.selector, self.coverage, self.frame_s = selector, coverage, frame_s
        self.study, self.design, self.clock = clients.study, clients.design, simpy.Environment()
        vehicles = self.study.traffic.vehicles
        self.busy, self.reputation = np.zeros(vehicles, bool), np.ones(vehicles)
        self.last_job = np.full(vehicles, -vehicles)
        self.budget, self.spent = self.study.federation.rounds * self.study.per_round, 0
        self.version, self.idle_rounds = 0, 0
        self.buffer: list[Update] = []
        self.log: list[dict[str, Any]] = []

    def run(self, watch: Callable[[], None]) -> None:
        """`watch` is called after each aggregation."""
        self.watch, schedule = watch, self.study.federation.schedule
        native = self.design.asynchronous
        asynchronous = native if schedule == "native" else schedule == "asynchronous"
        self.buffer_size = 1 if asynchronous and not self.design.buffered else self.study.per_round
        process = self.clock.process(self._freely() if asynchronous else self._in_rounds())
        with threadpool_limits(1, "blas"):  # on products this small, threads would only spin
            self.clock.run(process)

    @property
    def progress(self) -> float:
        return self.spent / self.budget

    def _in_rounds(self) -> Process:
        while self.spent < self.budget:
            chosen = yield from self._choose(self.study.per_round)
            yield self.clock.all_of([self.clock.process(self._work(each)) for each in chosen])
            self.spent += self.study.per_round
            self._aggregate(self.channel.collect(self.clock.now, everything=True))

    def _freely(self) -> Process:
        workers = [self.clock.process(self._keep_one_busy()) for _ in range(self.study.per_round)]
        yield self.clock.all_of(workers)
        if rest := self.buffer + self.channel.collect(self.clock.now, everything=True):
            self._aggregate(rest)

    def _keep_one_busy(self) -> Process:
        while self.spent < self.budget:
            self.spent += 1
            (vehicle,) = yield from self._choose(1)
            yield from self._work(vehicle)
            self.buffer += self.channel.collect(self.clock.now, everything=False)
            if len(self.buffer) >= self.buffer_size:
                self._aggregate(self.buffer)
                self.buffer = []

    def _now(self) -> Coverage:
        return self.coverage.at(int(self.clock.now / self.frame_s))

    def _choose(self, count: int) -> Process:
        """Wait until at least one vehicle can be chosen, and choose up to `count`."""
        radius_m, vehicles = self.study.selection.radius_m, len(self.busy)
        while True:
            now = self._now()
            free = now.able & ~self.busy
            if pick(now.stay_s, free, self.busy, now.xy_m, 1, radius_m):
                break
            yield self.clock.timeout(self.frame_s)
        rest = np.minimum((len(self.log) - self.last_job) / vehicles, MOST_REST)
        situation = Situation(now.training_s, now.link_s, self.reputation.copy(), rest, free)
        chosen = pick(self.selector.scores(situation), free, self.busy, now.xy_m, count, radius_m)
        self.selector.hear(chosen)
        self.busy[chosen], self.last_job[chosen] = True, len(self.log)
        return chosen

    def _work(self, vehicle: int) -> Process:
        now, began_s = self._now(), self.clock.now
        training_s, link_s = float(now.training_s[vehicle]), float(now.link_s[vehicle])
        malicious = self.clients.attackers.strikes(vehicle, self.progress)
        row = {"vehicle": vehicle, "malicious": malicious, "version": self.version}
        self.log.append(row | {"began_s": began_s, **dict.fromkeys(["sent_s", "credit", "trust"])})
        number = len(self.log) - 1
        if training_s + link_s > now.stay_s[vehicle]:
            yield self.clock.timeout(float(now.stay_s[vehicle]))
            self.log[number]["reason"] = LOST
        else:
            apart_m = np.linalg.norm(now.xy_m - now.xy_m[vehicle], axis=1)
            near = apart_m <= self.study.vehicles.neighbour_range_m
            start = self.channel.start_from(vehicle, self.model, near, began_s)
            due_s = began_s + training_s + link_s
            job = Job(
                number, vehicle, self.model, start, self.progress, training_s, due_s, malicious
            )
            self.clients.begin(job)
            yield self.clock.timeout(due_s - began_s)
            self.channel.send(self.clients.finish(job), self.clock.now, malicious)
            self.log[number]["sent_s"] = self.clock.now
        self.busy[vehicle] = False

    def _aggregate(self, updates: list[Update]) -> None:
        for update in updates:
            self._date(update)
        sound = [update for update in updates if not update.fault]
        model, judged = self.rule(self.model, sound, self.progress) if sound else (self.model, [])
        self.model, self.version = model.astype(np.float32), self.version + 1
        ruled = iter(judged)
        verdicts = [
            Verdict(0.0, 0.0, each.fault) if each.fault else next(ruled) for each in updates
        ]
        self.idle_rounds += not any(verdict.weight for verdict in verdicts)
        self.channel.publish(updates, verdicts, self.model, self.clock.now)
        for update, verdict in zip(updates, verdicts, strict=True):
            self._note(update, verdict)
        self.watch()

    def _date(self, update: Update) -> None:
        update.staleness = self.version - self.log[update.number]["version"]
        rounds = update.staleness * self.buffer_size / self.study.per_round
        if rounds > (most := self.study.federation.most_staleness) and not update.fault:
            update.fault = f"it is {rounds:g} rounds stale, and the limit is {most:g}"

    def _note(self, update: Update, verdict: Verdict) -> None:
        self.clients.attackers.hear(update.vehicle, verdict)
        # Smoothed, or one poor update would keep a vehicle from ever being chosen again.
        self.reputation[update.vehicle] += (verdict.trust - self.reputation[update.vehicle]) / 5
        self.log[update.number] |= {
            "judged_s": self.clock.now,
            "staleness": update.staleness,
            "credit": verdict.weight,
            "trust": verdict.trust,
            "reason": verdict.reason,
            **verdict.measures,
        }
