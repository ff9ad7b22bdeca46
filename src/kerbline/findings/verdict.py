"""A comparison in words, where lower is better. It claims no more than the intervals support."""

from kerbline.findings import Metric
from kerbline.findings.comparison import Comparison


def lowest(
    comparison: Comparison,
    metric: Metric,
    name: str,
    references: tuple[str, ...] = (),
    unit: str = "",
) -> list[str]:
    """A headline on the best method, then the first method against each of the others.

    `references` play by other rules, so they are compared but cannot win.
    """
    means = {m: e.mean for m in comparison.methods if (e := comparison.estimate(m, metric.name))}
    if not means:
        return ["No method has a result.", *comparison.divergences()]
    leader, *rivals = sorted(
        [method for method in means if method not in references] or means, key=means.__getitem__
    )
    figure = f"{name} of {means[leader]:.{metric.digits}f}{unit}"
    one_seed = len(comparison.values(leader, metric.name)) == 1
    level = [rival for rival in rivals if not comparison.exceeds(rival, leader, metric.name)]
    if one_seed or not rivals:
        headline = f"{leader} had a {figure}."
    elif level:
        headline = (
            f"No clear winner: {leader} had a {figure}, but these seeds do not separate it from "
            f"{' or '.join(level)}."
        )
    else:
        headline = f"{leader} did best, with a {figure}."
    first, *others = means
    sentences = [headline, *comparison.divergences()]
    sentences += [_against(comparison, metric, first, other, means[other]) for other in others]
    if unranked := [m for m in means if m in references and m not in (leader, *rivals)]:
        sentences.append(f"For reference only, and not ranked: {', '.join(unranked)}.")
    return sentences + ["One seed gives no interval, so this ranking may be chance."] * one_seed


def _against(comparison: Comparison, metric: Metric, first: str, other: str, mean: float) -> str:
    opening = f"Against {other} ({mean:.{metric.digits}f}), {first}"
    if not (gap := comparison.difference(first, other, metric.name)):
        return f"{opening} has no finished seed in common."
    if mean <= 0:
        return f"{opening} differs by {gap.mean:+.{metric.digits}f}."
    sentence = f"{opening} is {abs(gap.mean) / mean:.1%} {'higher' if gap.mean > 0 else 'lower'}"
    if gap.low is None or gap.high is None:
        return f"{sentence}."
    doubt = "" if gap.excludes_zero else ", which may be chance"
    return f"{sentence} (interval {gap.low / mean:+.1%} to {gap.high / mean:+.1%}){doubt}."
