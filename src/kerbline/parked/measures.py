"""From played episodes to tables and metrics."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from kerbline.parked import cost, printed
from kerbline.parked.evaluation import Played
from kerbline.parked.scenario import Scenario
from kerbline.privacy.location import epsilon_of_printed
from kerbline.world.fleet import EMPTY


def tasks(scenario: Scenario, names: list[str], played: Played) -> pl.DataFrame:
    """A row for each task. Its delay and energy are the sums of the two kinds here."""
    scene, outcome = played.seen.scene, played.outcome
    episode, slot, seat = at = np.nonzero(scene.tasks.present)
    return pl.DataFrame(
        {
            "episode": episode,
            "time_s": slot * scenario.slot_s,
            "seat": seat,
            "vehicle": pl.Series(names).gather(scene.vehicle[at]),
            "size_bits": scene.tasks.size_bits[at],
            "deadline_s": scene.tasks.deadline_s[at],
            "split": outcome.action.split[at],
            "offloading_s": outcome.offloading_s[at],
            "offloading_j": outcome.offloading_j[at],
            "consensus_s": outcome.consensus.delay_s[episode, slot],
            "consensus_j": outcome.consensus.energy_j[episode, slot],
            "violated": outcome.violated[at],
            "redone": outcome.redone[at],
        }
    )


def slots(scenario: Scenario, played: Played) -> pl.DataFrame:
    """A row for each slot. Costs and epsilon are sums over its users."""
    seen, outcome, action = played.seen, played.outcome, played.outcome.action
    episode, slot = np.indices(seen.slot.shape)
    costs = np.moveaxis(outcome.cost.sum(axis=3, dtype=float), 2, 0)
    columns = {
        "episode": episode,
        "time_s": slot * scenario.slot_s,
        "tasks": seen.scene.tasks.present.sum(axis=2),
        "parked_cars": seen.scene.cars.present.sum(axis=2),
        "rsu_only": ~seen.plan.to_cars,
        "committee_size": seen.plan.members[episode, slot, action.committee],
        "block_records": np.array(scenario.consensus.block_records)[action.block],
        "stalled": outcome.stalled,
        "reports": (action.epsilon > 0).sum(axis=2),
        "epsilon": action.epsilon.sum(axis=2),
        **dict(zip(("offloading_cost", "consensus_cost", "privacy_cost"), costs, strict=True)),
    }
    return _flat(columns)


def options(scenario: Scenario, played: Played) -> pl.DataFrame:
    """What consensus would have cost a task, for each committee size and block size."""
    consensus, real = scenario.consensus, played.episodes.consensus
    size, block = np.meshgrid(consensus.committee_sizes, consensus.block_records, indexing="ij")
    running, charged = (
        cost.of_records(scenario, burden).mean(axis=(0, 1))
        for burden in (real.burden, real.charged)
    )
    columns = {"committee_size": size, "block_records": block, "running": running, "cost": charged}
    return _flat(columns)


def snapshot(played: Played) -> pl.DataFrame:
    """Where everyone was in the first episode's last slot, and where the planner thought so."""
    episode, seen = played.episodes.at((0, -1)), played.seen
    scene, secrets = episode.scene, episode.secrets
    kinds = {
        "user": (secrets.users_m, seen.users.xy_m[0, -1], scene.vehicle != EMPTY),
        "parked car": (secrets.cars.xy_m, scene.cars.places.xy_m, scene.cars.present),
        "roadside unit": (scene.rsus_m, scene.rsus_m, scene.rsus_hz > 0),
    }
    names = ["x_m", "y_m", "believed_x_m", "believed_y_m"]
    return pl.concat(
        pl.DataFrame(np.hstack(both)[there], names, orient="row").with_columns(kind=pl.lit(kind))
        for kind, (*both, there) in kinds.items()
    )


def metrics(
    scenario: Scenario, played: Played, tasks: pl.DataFrame, slots: pl.DataFrame
) -> dict[str, float]:
    """Those of tasks are absent if no task arrived."""
    delay_s = pl.col("offloading_s").cast(float) + pl.col("consensus_s")
    energy_j = pl.col("offloading_j").cast(float) + pl.col("consensus_j")
    found = slots.select(
        cost=pl.sum_horizontal("^.*_cost$").sum() / (len(tasks) or None),
        rsu_only_rate=pl.mean("rsu_only"),
        stall_rate=pl.mean("stalled"),
        committee_size_mean=pl.mean("committee_size"),
    ).row(0, named=True)
    found |= tasks.select(
        delay_mean_s=delay_s.mean(),
        delay_p95_s=delay_s.quantile(0.95, "linear"),
        energy_per_task_j=energy_j.mean(),
        violation_rate=pl.mean("violated"),
        redone_rate=pl.mean("redone"),
        split_mean=pl.mean("split"),
    ).row(0, named=True)
    # Other work on the machine can only add time, and it adds most to the shortest decisions.
    found["decision_time_s"] = np.quantile(played.decision_s, 0.1)
    if scenario.privacy.protected:
        found["epsilon_spent_max"] = _most_spent(scenario, played)
    if scenario.printed.enabled and len(tasks):
        nats = cost.divergence(scenario, played.outcome.action.epsilon.ravel()).sum() / len(tasks)
        reward = partial(printed.reward, scenario.cost, divergence=nats)
        found["reward_lower"] = reward(found["energy_per_task_j"], found["delay_mean_s"])
        found["reward_upper"] = reward(*tasks.select("consensus_j", "consensus_s").mean().row(0))
    return {name: float(value) for name, value in found.items() if value is not None}


def _most_spent(scenario: Scenario, played: Played) -> float:
    """Per 100 m, by any one user or parked car in an episode."""
    both = zip(played.episodes.account, played.outcome.action.epsilon, strict=True)
    users = max(np.bincount(account.ravel(), epsilon.ravel()).max() for account, epsilon in both)
    cars = scenario.privacy.epsilon * played.seen.scene.cars.present.any()
    if scenario.printed.enabled:
        return epsilon_of_printed(max(users, cars * scenario.slots), scenario.traffic.area_side_m)
    return round(max(users, cars), 4)  # float32 leaves a crumb on a budget that is spent exactly


def _flat(columns: dict[str, Any]) -> pl.DataFrame:
    return pl.DataFrame({name: np.ravel(column) for name, column in columns.items()})
