"""The Python cases of `suite.py`: `python benchmarks/calls.py FUNCTION ARGUMENT...`."""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import kerbline

SEED, UTM_M = 777, (686_000, 4_930_000)
BRIEF = {"first_seed": SEED, "evaluation.episodes": 4}


def inside(name: str, work: Callable[[], Any], count: int = 0) -> Any:
    """Says how long the work took or, given a count, how many it did a second."""
    started = time.perf_counter()
    result = work()
    took_s = time.perf_counter() - started
    print(
        f"Inside: {count / took_s:,.0f} {name} a second"
        if count
        else f"Inside: {name} {took_s:.2f} s"
    )
    return result


def reading() -> None:
    read = kerbline.read_trace
    inside("read_trace", lambda: read("trace.xml"))


def policy(run: str) -> None:
    study = kerbline.open_run(run).experiment.points[0].study
    loaded = inside("load", lambda: kerbline.load_policy(run))
    settings = BRIEF | {"traffic.vehicles": study.traffic.vehicles}
    for name in ("evaluate", "again"):
        inside(name, lambda: kerbline.evaluate(loaded, settings=settings, seed=SEED))


def own_policy(vehicles: str, out: str) -> None:
    example = Path(__file__).parents[1] / "examples" / "policy.toml"
    settings = BRIEF | {"traffic.vehicles": int(vehicles)}
    run = kerbline.run(
        example, methods=["policy:shortest_first"], seeds=1, settings=settings, out=out
    )
    print(f"Inside: the cell {run.manifest['timings']['cells'][0]['seconds']:.1f} s")


def using(run: str) -> None:
    inside("predict", lambda: kerbline.predict(run, "sequences.txt"))
    inside("explain", lambda: kerbline.explain(run, 1))
    inside("report", lambda: kerbline.report(run))


def stepping(system: str, vehicles: str, environments: str, form: str) -> None:
    """With resets, and random actions drawn beforehand."""
    import gymnasium

    name, count = f"kerbline/{system.title()}Offloading-v0", int(environments)
    options = {"city_seed": SEED, "settings": {"traffic.vehicles": int(vehicles)}}
    options["flat"] = form == "flat"
    env = gymnasium.make_vec(name, count, **options) if count else gymnasium.make(name, **options)
    env.reset(seed=SEED)
    actions = [env.action_space.sample() for _ in range(50)]
    env.step(actions[0])

    def play() -> None:
        for step in range(steps):
            *_, truncated, _ = env.step(actions[step % len(actions)])
            if not count and truncated:
                env.reset()

    steps = 250 if count else 10_000
    inside("steps", play, steps * (count or 1))


def flower_rounds(weights: str, clients: int = 10, rounds: int = 3) -> None:
    """Aggregating only, beside FedAvg's. The verifier's loss is as cheap as it can be."""
    from flwr.app import ArrayRecord, ConfigRecord, Message, MetricRecord, RecordDict
    from flwr.serverapp.strategy import FedAvg
    from flwr.supercore.task_identity import TaskIdentity

    from kerbline.adapters.flower import ReputationStrategy

    class Grid:
        def get_node_ids(self) -> range:
            return range(1, clients + 1)

    def reply(asked: Message) -> Message:
        trained = ArrayRecord([rng.normal(0.1, 0.1, int(weights)).astype(np.float32)])
        metrics = MetricRecord({"num-examples": 100})
        return Message(RecordDict({"arrays": trained, "metrics": metrics}), reply_to=asked)

    TaskIdentity.run_id = TaskIdentity.node_id = TaskIdentity.task_id = 1  # as a server would
    rng, model = np.random.default_rng(SEED), ArrayRecord([np.zeros(int(weights), np.float32)])
    ours = ReputationStrategy(lambda arrays: (arrays.to_numpy_ndarrays()[0][:256] - 1) ** 2)
    replies = list(map(reply, ours.configure_train(1, model, ConfigRecord(), Grid())))
    for name, strategy in {f"{rounds} rounds": ours, "FedAvg's": FedAvg()}.items():
        inside(name, lambda s=strategy: [s.aggregate_train(n + 1, replies) for n in range(rounds)])


def submitting(count: str) -> None:
    from kerbline.consensus.network.client import Client

    with Client("cluster") as client:
        payloads = [bytes(200)] * int(count)
        inside("signed and committed", lambda: client.submit_all(payloads), len(payloads))


def reporting(count: str) -> None:
    from kerbline.privacy.accounting import Accountant

    places_m = np.random.default_rng(SEED).uniform(0, 50_000, (int(count), 2)) + UTM_M
    with TemporaryDirectory() as folder, Accountant(Path(folder, "car.sqlite"), budget=1e4) as car:
        car.report(UTM_M)
        inside("reports", lambda: [car.report(place) for place in places_m], len(places_m))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
