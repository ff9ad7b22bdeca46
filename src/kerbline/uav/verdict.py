"""The comparison in words. It claims no more than the paired intervals support."""

from kerbline.findings.comparison import Comparison
from kerbline.findings.statistics import Estimate

ON_TIME, KEPT = "on_time_rate", "budget_kept_rate"
KEEPS_BUDGET = 0.99


def verdict(comparison: Comparison) -> list[str]:
    """A headline on the best method that keeps the budget, then the first against the others."""
    rates = {m: rate for m in comparison.methods if (rate := comparison.estimate(m, ON_TIME))}
    kept = {m: share.mean for m in rates if (share := comparison.estimate(m, KEPT))}
    ranked = sorted(rates, key=lambda m: (kept[m] < KEEPS_BUDGET, -rates[m].mean))
    diverged = comparison.divergences()
    if not ranked:
        return ["No method has a result.", *diverged]
    leader, *rest = ranked
    within = [method for method in rest if kept[method] >= KEEPS_BUDGET]
    sentences = [_headline(comparison, leader, rates[leader], within, kept[leader]), *diverged]
    first, *others = rates
    sentences += [_against(comparison, first, other, rates[other].mean) for other in others]
    if over := [f"{m} in {1 - kept[m]:.0%} of episodes" for m in rest if kept[m] < KEEPS_BUDGET]:
        sentences.append(f"Over the energy budget: {'; '.join(over)}.")
    if rates[leader].seeds == 1:
        sentences.append("One seed gives no interval, so this ranking may be chance.")
    return sentences


def _headline(
    comparison: Comparison, leader: str, rate: Estimate, rivals: list[str], kept: float
) -> str:
    figure = f"{rate.mean:.1%} of tasks on time"
    if rate.low is not None and rate.high is not None:
        figure += f" (95% interval {max(rate.low, 0):.1%} to {min(rate.high, 1):.1%})"
    if kept < KEEPS_BUDGET:
        return (
            f"No method kept the energy budget. {leader} had {figure}, and broke the budget in "
            f"{1 - kept:.0%} of episodes."
        )
    level = [rival for rival in rivals if not comparison.exceeds(leader, rival, ON_TIME)]
    if not rivals or rate.seeds == 1:
        return f"{leader} had {figure}, within the energy budget."
    if level:
        return (
            f"No clear winner: {leader} had {figure} within the energy budget, but these seeds "
            f"do not separate it from {' or '.join(level)}."
        )
    return f"{leader} did best within the energy budget, with {figure}."


def _against(comparison: Comparison, first: str, other: str, rate: float) -> str:
    opening = f"Against {other} ({rate:.1%}), {first}"
    if not (gap := comparison.difference(first, other, ON_TIME)):
        return f"{opening} has no finished seed in common."
    interval = ""
    if gap.low is not None and gap.high is not None:
        interval = f" (interval {100 * gap.low:+.1f} to {100 * gap.high:+.1f})"
    side = "ahead" if gap.mean >= 0 else "behind"
    sentence = f"{opening} is {100 * abs(gap.mean):.1f} points {side}{interval}"
    if gap.seeds > 1 and not gap.excludes_zero:
        return f"{sentence}, which may be chance."
    if not 0 < rate < 1 or gap.seeds < len(comparison.results[other]):
        return f"{sentence}."
    misses = f"{abs(gap.mean) / (1 - rate):.0%} {'fewer' if gap.mean >= 0 else 'more'} misses"
    return f"{sentence}: on time {1 + gap.mean / rate:.2f} times as often, with {misses}."
