"""The live end of a DAG ledger: weights, the walk that finds parents, and confirmation.

Only recent transactions are held, so the work for each does not grow with the ledger.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from random import Random

DEPTH = 16  # of sites that everyone sees: how far back an approval counts and a walk begins


@dataclass(eq=False)
class Site:
    """A transaction's place in the DAG."""

    id: bytes
    author: int | None  # None for the authority's own records
    time_s: float
    weight: float  # eq. 15
    parents: list["Site"] = field(default_factory=list)
    children: list["Site"] = field(default_factory=list)
    approvers: dict[int | None, float] = field(default_factory=dict)
    revoked: bool = False

    @property
    def cumulative_weight(self) -> float:
        """Eq. 16, mended: each other identity that approves, directly or not, adds its weight."""
        return self.weight + sum(self.approvers.values())


class Dag:
    def __init__(self, roots: list[Site], lag_s: float, walk_bias: float, rng: Random) -> None:
        self.recent = deque(roots)
        self.roots, self.lag_s, self.walk_bias, self.rng = roots, lag_s, walk_bias, rng

    def sees(self, viewer: int | None, site: Site, now_s: float) -> bool:
        return site.author == viewer or site.time_s + self.lag_s <= now_s

    def choose_parents(
        self, author: int, now_s: float, verify: Callable[[Site], bool]
    ) -> list[Site]:
        """The ends of two walks over the author's view. Failing that, the roots."""
        seen = [s for s in self.recent if self.sees(author, s, now_s) and not s.revoked]
        parents: list[Site] = []
        while seen and len(parents) < 2:
            tip = self.walk(seen)
            seen.remove(tip)
            parents += [tip] * verify(tip)
        return (parents + [root for root in self.roots if root not in parents])[:2]

    def walk(self, view: list[Site]) -> Site:
        """Eq. 19, towards the tips, from a site of the view that approves none of the others."""
        visible = set(view)
        onward = [site for site in view if visible.isdisjoint(site.parents)]
        while True:
            weights = [self.walk_bias * site.cumulative_weight for site in onward]
            heaviest = max(weights)
            (here,) = self.rng.choices(onward, [math.exp(weight - heaviest) for weight in weights])
            if not (onward := [child for child in here.children if child in visible]):
                return here

    def attach(self, site: Site) -> None:
        for parent in site.parents:
            if parent in self.recent:
                parent.children.append(site)
        for ancestor in self._ancestors(site):
            if ancestor.author != site.author:
                ancestor.approvers.setdefault(site.author, site.weight)
        self.recent.append(site)
        while len(self.recent) > DEPTH and self.recent[DEPTH].time_s + self.lag_s <= site.time_s:
            forgotten = self.recent.popleft()
            forgotten.parents, forgotten.children = [], []

    def revoke(self, site: Site) -> None:
        """No walk reaches it again, and its approvals are withdrawn."""
        site.revoked = True
        for ancestor in self._ancestors(site):
            ancestor.approvers.pop(site.author, None)

    def path_weights(self) -> dict[Site, float]:
        """Eq. 18: for each recent site, the heaviest path from it to a tip."""
        heaviest: dict[Site, float] = {}
        for site in reversed(self.recent):
            onward = (heaviest[child] for child in site.children if not child.revoked)
            heaviest[site] = site.cumulative_weight + max(onward, default=0.0)
        return heaviest

    def confirmed(self, weight: float, approvers: int) -> set[Site]:
        """Both conditions must hold, so that nobody confirms their own transactions."""
        return {
            site
            for site, path_weight in self.path_weights().items()
            if path_weight >= weight and len(site.approvers) >= approvers and not site.revoked
        }

    def _ancestors(self, site: Site) -> Iterator[Site]:
        wanted = set(site.parents)
        for earlier in reversed(self.recent):
            if earlier in wanted:
                wanted.update(earlier.parents)
                yield earlier
