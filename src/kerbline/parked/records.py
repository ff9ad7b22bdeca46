"""An episode's offloading records, committed by real replicas on both chains.

The simulated links are those that the planner expects. True ones would decide whose votes make
each certificate, and so put true positions on the ledger.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import jax
import numpy as np

from kerbline.consensus import anchors, dual
from kerbline.consensus.simulator import Conditions
from kerbline.parked import beliefs, links
from kerbline.parked.beliefs import Places
from kerbline.parked.env import Action, Observation
from kerbline.parked.evaluation import Played
from kerbline.parked.scenario import Scenario


def commit(scenario: Scenario, played: Played) -> tuple[dict[str, bytes], dict[str, float]]:
    """The first episode's ledger, by file name, and what was measured in making it."""
    scene = jax.tree.map(lambda leaf: leaf[0, 0], played.seen.scene)
    backhaul = _conditions(scenario, beliefs.exactly(scene.rsus_m), scene.rsus_hz)
    with TemporaryDirectory() as folder:
        outcome = dual.run(turns(scenario, played), scenario.rsu.count, Path(folder), backhaul)
        ledger = Path(folder, anchors.FILE).read_bytes()
    measured = {
        "records": outcome.transactions,
        "direct_records": outcome.direct_transactions,
        "sub_blocks": outcome.sub.blocks,
        "main_blocks": outcome.main.blocks,
        "messages": outcome.sub.messages + outcome.main.messages,
        "bytes": outcome.sub.bytes + outcome.main.bytes,
        "sub_latency_s": fmean(outcome.sub.latencies_s or [0]),
        "main_latency_s": fmean(outcome.main.latencies_s or [0]),
    }
    return {anchors.FILE: ledger}, measured


def turns(scenario: Scenario, played: Played) -> Iterator[dual.Epoch]:
    """One for each slot. A member that is faulty, or has left, is silent."""
    episode, seens, actions = jax.tree.map(
        lambda leaf: leaf[0], (played.episodes, played.seen, played.outcome.action)
    )
    visit = (~episode.scene.cars.stayed).cumsum(axis=0)
    for slot in range(scenario.slots):
        seen, action = jax.tree.map(lambda leaf, slot=slot: leaf[slot], (seens, actions))
        if seen.plan.electing:
            elected, members = slot, seen.plan.ranking[: seen.plan.members[action.committee]]
            names = [f"car {column}.{visit[slot, column]}" for column in members]
            cars = seen.scene.cars
            conditions = _conditions(scenario, cars.places.at(members), cars.cpu_hz[members])
        down = episode.secrets.cars.faulty[slot] | (visit[slot] > visit[elected])
        yield dual.Epoch(
            committee=names,
            transactions=_records(scenario, episode.account[slot], seen, action),
            leaves_s={name: 0.0 for name, gone in zip(names, down[members], strict=True) if gone},
            conditions=conditions,
            block_transactions=scenario.consensus.block_records[action.block],
            start_s=slot * scenario.slot_s,
        )


def _records(
    scenario: Scenario, account: np.ndarray, seen: Observation, action: Action
) -> list[bytes]:
    """JSON, padded to the size that the cost model assumes. Users appear as numbers, not names."""
    rsu, car = seen.routes.server
    serves = seen.routes.to_cars and not scenario.printed.enabled
    records = (
        {
            "slot": int(seen.slot),
            "user": int(account[seat]),
            "reported_m": [round(float(metres)) for metres in seen.users.xy_m[seat]],
            "bits": round(float(seen.scene.tasks.size_bits[seat])),
            "split": round(float(action.split[seat]), 3),
            "rsu": None if scenario.printed.enabled else int(rsu[seat]),
            "car": int(car[seat]) - scenario.rsu.count if serves else None,
        }
        for seat in np.flatnonzero(seen.scene.tasks.present)
    )
    return [json.dumps(each).encode().ljust(scenario.consensus.record_bytes) for each in records]


def _conditions(scenario: Scenario, places: Places, cpu_hz: np.ndarray) -> Conditions:
    consensus = scenario.consensus
    rate_bit_s = np.asarray(_rates_bit_s(scenario, places), float)
    return Conditions(rate_bit_s, consensus.hop_s, consensus.signature_cycles / cpu_hz)


@jax.jit
def _rates_bit_s(scenario: Scenario, places: Places) -> jax.Array:
    bandwidth_hz = scenario.consensus.bandwidth_hz
    squared_m2 = beliefs.squared_m2(places.at(np.s_[:, None]), places.at(None))
    snr = links.signal_to_noise(scenario.links, squared_m2, bandwidth_hz)
    return 1 / links.seconds_per_bit(snr, bandwidth_hz)
