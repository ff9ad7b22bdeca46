"""How to read the federated system's results: the words that it gives the report."""

from pathlib import Path

from kerbline.federated.config import CENTRALISED, Study, is_federated
from kerbline.findings import Evidence, Metric
from kerbline.findings.comparison import Comparison
from kerbline.findings.verdict import lowest

HEADLINE = "Weighted average displacement error (m)"
CAVEAT = (
    "WSADE and WSFDE weight vehicles 0.20, pedestrians 0.58 and cyclists 0.22, or the types that "
    "occur in those proportions. The AUC needs attackers. Time and rounds to target count only "
    "the seeds that reached it."
)
PAIRING = "data, first model, vehicles and attackers"
WSADE = Metric("wsade_m", "WSADE (m)", 3)
RELATIVE = Metric("relative_wsade", "Over constant velocity", 3)
SIMULATED_TIME = Metric("simulated_time_s", "Simulated time (s)", 0)
TIME_TO_TARGET = Metric("time_to_target_s", "Time to target (s)", 0)
METRICS = (
    WSADE,
    Metric("wsfde_m", "WSFDE (m)", 3),
    RELATIVE,
    Metric("detection_auc", "Detection AUC", 3),
    Metric("honest_rejected_rate", "Honest updates refused", 3),
    Metric("backdoor_shift_m", "Backdoor (m)", 2),
    SIMULATED_TIME,
    TIME_TO_TARGET,
    Metric("rounds_to_target", "Rounds to target", 0),
    Metric("epsilon_spent_max", "Epsilon of updates", 1),
    Metric("attention_epsilon_max", "Epsilon of reported attention", 1),
)
PURPOSES = {
    "reputation": "Asynchronous, through the DAG ledger. The RSU recomputes each update's "
    "structure, and keeps a record of its sender's norms, likeness, harm and response.",
    "reputation-paper": "The paper's rule: structural reputation from what vehicles report.",
    "reputation-paper-ddpg": "The paper's whole scheme: its rule, with vehicles chosen by DDPG.",
    "reputation-ddpg": "reputation, with vehicles chosen by DDPG as it learns.",
    "reputation-greedy": "reputation, with the vehicles chosen whose reward is now highest.",
    "fedavg": "The mean of each round's updates, weighted by the vehicles' data.",
    "fedprox": "fedavg with a pull towards the global model in local training.",
    "fedadam": "fedavg with Adam at the RSU.",
    "i-mmd": "A reconstruction: fedavg with less weight on vehicles whose data is unusual.",
    "fedasync": "Mixes each model in as it arrives, the less the staler.",
    "fedprox-async": "fedasync with fedprox's local training.",
    "fedbuff": "Asynchronous: the mean of a buffer of updates, the less the staler.",
    "kafl": "A reconstruction: a weighted mean of the first K models to arrive.",
    "dbafl": "A reconstruction: mixes each model in by its quality on the RSU's windows.",
    "foolsgold": "Takes weight from vehicles whose histories of updates are alike.",
    "fltrust": "Weights updates by their cosine with the RSU's own, at its length.",
    "median": "The median of each weight.",
    "trimmed-mean": "Each weight's mean without its extremes. It is told the attackers' share.",
    "multi-krum": "The mean of the updates nearest the others. It is told the attackers' share.",
    "centralised": "The same network, trained in one place on all the data, with no attackers.",
    "constant-velocity": "Repeats the last step. It learns nothing.",
}


def verdict(comparison: Comparison) -> list[str]:
    methods = comparison.methods
    references = (CENTRALISED,) if any(map(is_federated, methods)) else ()
    sentences = lowest(comparison, WSADE, "WSADE", references, unit=" m")
    for method, cells in comparison.results.items():
        idle, rounds = (
            sum(cell["notes"].get(name, 0) for cell in cells.values())
            for name in ("idle_rounds", "rounds")
        )
        if idle:
            sentences.append(
                f"{method} accepted nothing in {idle:,} of its {rounds:,} aggregations, and kept "
                "its model each time."
            )
    return sentences


def facts(study: Study, evidence: Evidence) -> dict[str, str]:
    notes, traffic = next(iter(evidence.notes.values()))[0], study.traffic
    windows, (training, held_out) = notes["windows"], notes["recordings"].values()
    source = Path(traffic.trace).name if traffic.trace else "The built-in street grid"
    part = f"the last {traffic.held_out_fraction:.0%} of the time"
    if training != held_out:
        part = f"{len(held_out)} other recordings: {', '.join(held_out)}"
    found = {
        "Data": f"{source}, in frames of {notes['frame_s']:g} s: {windows['training']:,} windows "
        f"to train on, and {windows['held_out']:,} held out from {part}."
        + " This is the split for tuning." * study.data.tuning
        + " All seeds share this data, so the intervals do not cover other data."
        * bool(traffic.trace)
    }
    if any(map(is_federated, evidence.notes)):
        found |= _federation(study, notes["fleet_is_traced"])
    return found


def _federation(study: Study, traced: bool) -> dict[str, str]:
    attack, privacy, vehicles = study.attack, study.privacy, study.traffic.vehicles
    promise = "None is claimed: updates travel with no noise."
    if privacy.update_noise:
        promise = (
            f"Each update is clipped to {privacy.update_clip:g} and noised on its vehicle. Epsilon "
            f"covers all of one vehicle's data, at delta = {privacy.delta:g}, for the vehicle that "
            "sent most. How many windows it has is not hidden, nor the summary that i-mmd asks for."
        )
    elif privacy.attention_noise:
        promise = (
            "None is claimed. Reported attention is noised, but the weights travel with no noise, "
            "and anyone can work the attention out from them."
        )
    return {
        "Vehicles": f"{vehicles}, with the data split by {study.data.split}. They move "
        f"{'as in the trace' if traced else 'on the built-in street grid'}. The RSU has "
        f"{study.rsu.windows} labelled windows of its own, on which its defences rest.",
        "Training": f"{study.federation.rounds:,} rounds of {study.per_round} updates, each of "
        f"{study.local.steps} steps on {study.local.batch} windows. The target is "
        f"{study.federation.target_error:g} times constant velocity's WSADE.",
        "Attack": f"{attack.kind}, by {study.attackers} of the {vehicles} vehicles."
        if study.attackers
        else "None.",
        "Privacy": promise,
    }
