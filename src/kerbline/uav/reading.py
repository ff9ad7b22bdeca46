"""How to read the UAV system's results: the words that it gives the report."""

from pathlib import Path

from kerbline.findings import Evidence, Metric
from kerbline.uav.config import LEARNERS, Study
from kerbline.uav.verdict import KEPT, ON_TIME
from kerbline.uav.verdict import verdict as verdict

HEADLINE = "Share of tasks on time"
CAVEAT = (
    "Delays and energy per task count only the tasks that were on time, so read them beside the "
    "first column."
)
PAIRING = "traffic, tasks and fading"
METRICS = (
    Metric(ON_TIME, "On time", 3),
    Metric("delay_mean_s", "Mean delay (s)", 3),
    Metric("delay_p95_s", "95th percentile delay (s)", 3),
    Metric("energy_per_task_j", "Energy per task (J)", 2),
    Metric("power_mean_w", "Mean power (W)", 1),
    Metric(KEPT, "Budget kept", 2),
    Metric("guard_cut_rate", "Slots cut by the guard", 2),
    Metric("hover_per_task_j", "Hovering per task (J)", 2),
)
MOST_POINTS_DRAWN = 3  # a longer sweep has figures across its points, and none for each
STAGE_COLOURS = ("#EE7733", "#009988", "#EE3377", "#0077BB")
PURPOSES = {
    "gat-ctd3": "Graph attention, a head shared by all tasks, and TD3 with a Lagrange multiplier.",
    "gat-ctd3-pooled": "The same with the paper's actor, which sees only the pooled embedding.",
    "gat-td3-rp": "gat-ctd3 with a fixed energy penalty in place of the multiplier and the guard.",
    "ctd3": "gat-ctd3 without graph attention.",
    "td3": "TD3 on all tasks' features in a row, with a fixed energy penalty.",
    "ddpg": "td3 with one critic, no delayed updates and no target smoothing.",
    "hgra": "The paper's greedy rule. It follows the vehicles and knows of no energy budget.",
    "equal": "Equal shares, with every task sent whole to the roadside unit.",
    "deadline": "Drops hopeless tasks, serves by remaining work plus half the slack, and splits "
    "to fill the wait for the roadside unit. Held to the budget.",
    "deadline-tuned": "deadline with a cap on the slack that a split may use, and its three "
    "constants tuned on the training stretch.",
}


def facts(study: Study, evidence: Evidence) -> dict[str, str]:
    city, traffic, training = evidence.mean_notes("city"), study.traffic, study.training
    episode_s = episode_length_s(evidence)
    side = f"{traffic.area_side_m:g} m square"
    source = f"The built-in street grid in a {side}, simulated anew for each seed."
    if traffic.trace:
        source = (
            f"{Path(traffic.trace).name}: the {'chosen' if traffic.area_centre else 'busiest'} "
            f"{side}, around ({city['centre_x']:.7g}, {city['centre_y']:.7g}). All seeds share "
            "this traffic, so the intervals do not cover other days or places."
        )
    found = {
        "Traffic": source,
        "Users": f"Up to {traffic.vehicles} at a time: on average {city['mean_users']:.1f} of the "
        f"{city['mean_in_area']:.1f} vehicles in the area. Of {city['vehicles_in_area']:,.0f} "
        f"vehicles that passed through, {city['vehicles_left_out']:,.0f} were left out altogether.",
        "Time": f"Training and tuning used seconds {city['training_from_s']:.10g} to "
        f"{city['held_out_from_s']:.10g}. Each seed was judged on {study.evaluation.episodes} "
        f"episodes of {episode_s:g} s from seconds {city['held_out_from_s']:.10g} to "
        f"{city['held_out_to_s']:.10g}."
        + (" Episodes were shortened to fit the traffic." if episode_s < study.episode_s else ""),
        "Energy": f"The budget is a mean of {study.uav.budget_w:g} W in each episode, for "
        f"transmitting, computing and flying. Hovering ({study.uav.hover_power_w:g} W) is apart. "
        "Where a method has a guard, it cuts any action that the budget so far cannot pay for.",
    }
    if city.get("duplicates") or city.get("outliers") or city.get("incomplete"):
        found["Left out of the trace"] = (
            f"{city['duplicates']:,.0f} duplicates, {city['outliers']:,.0f} outliers and "
            f"{city['incomplete']:,.0f} incomplete rows."
        )
    if study.tasks_file:
        found["Tasks"] = (
            f"{city['tasks_used']:,.0f} from {Path(study.tasks_file).name}. Left out: "
            f"{city['tasks_without_a_seat']:,.0f} whose vehicle was not a user just then, and "
            f"{city['tasks_of_unknown_vehicles']:,.0f} of vehicles that are not in the trace."
        )
    if LEARNERS.keys() & evidence.notes.keys():
        found["Training"] = (
            f"Every learner had {training.updates * training.environments:,} steps and "
            f"{training.updates:,} updates of batch {training.batch}."
        )
    for method, by_seed in evidence.notes.items():
        if names := by_seed[0].get("tuned"):
            found[f"Tuned {method}"] = "; ".join(
                f"{name} by seed: {', '.join(format(n['tuned'][name], 'g') for n in by_seed)}"
                for name in names
            )
    return found


def episode_length_s(evidence: Evidence) -> float:
    return float(next(iter(evidence.notes.values()))[0]["episode_s"])
