"""How to read the parked-vehicle system's results: the words that it gives the report."""

from pathlib import Path

import polars as pl

from kerbline.findings import Evidence, Metric
from kerbline.findings.comparison import Comparison
from kerbline.findings.verdict import lowest
from kerbline.parked.config import AGENT, BASELINES, LEARNERS, REFERENCE, SEARCHES, Study

HEADLINE = "Cost per task"
CAVEAT = (
    "Cost weighs energy, delay, privacy loss and broken limits; lower is better. Decision time is "
    "measured on this machine, so it alone differs when a run is repeated. All else is modelled."
)
PAIRING = "traffic, tasks, parked cars, faults and privacy noise"
COST = Metric("cost", "Cost", 4)
DECISION_TIME = Metric("decision_time_s", "Decision time (s)", 5)
METRICS = (
    COST,
    Metric("delay_mean_s", "Mean delay (s)", 3),
    Metric("delay_p95_s", "95th percentile delay (s)", 3),
    Metric("energy_per_task_j", "Energy per task (J)", 3),
    Metric("violation_rate", "Limits broken", 3),
    Metric("epsilon_spent_max", "Most epsilon spent", 1),
    Metric("rsu_only_rate", "Slots with RSUs only", 2),
    DECISION_TIME,
)
PURPOSES = {
    AGENT: "DQN picks the committee size and block size; DDPG picks each user's split and reports.",
    "single-layer": "The same DDPG alone, with two more outputs that are rounded to those sizes.",
    "optimiser": "Solves each slot's splits exactly, as a linear program on the expected links.",
    "pso": "Searches for each slot's splits by particle swarm, starting from fixed-ratio's.",
    "ga": "The same by a genetic algorithm.",
    "sa": "The same by simulated annealing.",
    "fixed-ratio": "One split for all. Like optimiser and the searches, it asks for reports at a "
    "tuned interval and takes the committee and block size that look cheapest.",
    "pvec-pbft": f"{AGENT} with parked cars, but one PBFT chain, kept by the roadside units.",
    "vec-pbft": f"{AGENT} with no parked cars, and that same chain.",
    REFERENCE: f"{AGENT} told everyone's true position. It shows what privacy costs.",
}


def verdict(comparison: Comparison) -> list[str]:
    sentences = lowest(comparison, COST, "cost", references=(REFERENCE,))
    costs, times_s = (
        {m: e.mean for m in comparison.methods if (e := comparison.estimate(m, metric.name))}
        for metric in (COST, DECISION_TIME)
    )
    if {AGENT, REFERENCE} <= costs.keys():
        sentences.append(
            f"Privacy changes {AGENT}'s cost by {costs[AGENT] / costs[REFERENCE] - 1:+.1%}."
        )
    if AGENT in times_s and (searches := [m for m in SEARCHES if m in times_s]):
        ratios = ", ".join(f"{m} {times_s[m] / times_s[AGENT]:,.0f}" for m in searches)
        sentences.append(f"In multiples of {AGENT}'s decision time, the searches took: {ratios}.")
    return sentences


def facts(study: Study, evidence: Evidence) -> dict[str, str]:
    city, world = evidence.mean_notes("city"), evidence.mean_notes("world")
    traffic, parking, weights = study.traffic, study.parking, study.cost
    found = {
        "Traffic": f"{_source(traffic.trace, 'The built-in street grid')}, in a "
        f"{traffic.area_side_m:g} m square, with {city['mean_users']:.1f} users on average. Tasks: "
        f"{_source(study.tasks.tasks_file, 'one from each user')}, in slots of {study.slot_s:g} s."
        + (" All seeds share this traffic." if traffic.trace else ""),
        "Roadside units": f"{world['rsus']:.0f}, from {_source(study.rsu.sites_file, 'a grid')}.",
        "Parking": f"{world['bays']:.0f} bays, from {_source(parking.bays_file, 'the streets')}, "
        f"with {parking.occupancy:.0%} taken. Stays have a median of {world['median_stay_s']:,.0f} "
        f"s, from {_source(parking.stays_file, 'a log-normal distribution')}."
        + _cars(evidence.table("slots")),
        "Time": f"Training and tuning used seconds {city['training_from_s']:.10g} to "
        f"{city['held_out_from_s']:.10g}. Each seed was judged on {study.evaluation.episodes} "
        f"episodes of {world['episode_s']:g} s from seconds {city['held_out_from_s']:.10g} to "
        f"{city['held_out_to_s']:.10g}.",
        "Cost": f"{weights.energy_weight:g} for each {weights.energy_scale_j:g} J, "
        f"{weights.delay_weight:g} for each {weights.delay_scale_s:g} s and "
        f"{weights.privacy_weight:g} for each {weights.privacy_scale_nats:g} nats that a user's "
        "report reveals, plus a penalty beyond the deadline or the energy limit. A stalled "
        "committee enters the cost by its chance, and the delays as it happened.",
        "Privacy": _privacy(study),
        "Modelled": f"Every delay, energy and cost, with {study.consensus.protocol} as a cost model"
        + (", by the paper's equations as printed." if study.printed.enabled else "."),
        "Measured": "Decision times, as the time within which the quickest tenth were made."
        + _ledger(evidence),
    }
    if any(method in LEARNERS for method in evidence.notes):
        training = study.training
        found["Training"] = (
            f"Every learner had {training.updates * training.environments:,} slots and "
            f"{training.updates:,} updates of batch {training.batch}."
        )
    if rules := [notes for method, notes in evidence.notes.items() if method in BASELINES]:
        found["Baselines"] = "; ".join(
            f"{name} by seed: {', '.join(format(seed['tuned'][name], '.3g') for seed in rules[0])}"
            for name in rules[0][0]["tuned"]
        )
    return found


def _cars(slots: pl.DataFrame) -> str:
    if slots.is_empty():
        return ""
    method = slots["method"][0]
    own = slots.filter(method=method)
    return (
        f" With too few cars for a committee, all work goes to the roadside units: under {method} "
        f"it did in {own['rsu_only'].sum():,} of {len(own):,} slots. The committee was stalled in "
        f"{own['stalled'].sum():,}."
    )


def _privacy(study: Study) -> str:
    privacy = study.privacy
    if not privacy.protected:
        return "None: every method is told the true positions."
    if study.printed.enabled:
        return (
            "As printed: fresh noise in every slot, scaled to the whole area, with no budget. An "
            "observer can average it away."
        )
    return (
        f"A parked car reports once, with epsilon {privacy.epsilon:g} per 100 m. A user spends up "
        f"to that on each report, and up to {privacy.budget:g} in an episode. The guarantee covers "
        "reports. It does not hide that a vehicle is in the area, or what its radio gives away."
    )


def _ledger(evidence: Evidence) -> str:
    for method, by_seed in evidence.notes.items():
        if found := by_seed[0].get("ledger"):
            return (
                f" The {found['records']:,} records of {method}'s first episode also went through "
                "real HotStuff replicas, on simulated links as the planner expects them: "
                f"{found['sub_blocks']:,} blocks on the sub-chain and {found['main_blocks']:,} on "
                f"the main chain, in {found['messages']:,} messages of {found['bytes'] / 1e6:.1f} "
                f"MB. A commit took {found['sub_latency_s']:.3f} s on the one and "
                f"{found['main_latency_s']:.3f} s more on the other. {found['direct_records']:,} "
                "records had no committee of cars. `kerbline ledger verify` checks them all."
            )
    return " This run has no ledger."


def _source(file: str | None, otherwise: str) -> str:
    return Path(file).name if file else otherwise
