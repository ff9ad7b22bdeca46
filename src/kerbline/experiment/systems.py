"""What the runner and the report need of a system: five modules, the same in each.

They are imported on first use, so that checking settings waits for neither JAX nor matplotlib.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, Protocol

from kerbline.settings import Settings

if TYPE_CHECKING:
    from kerbline.findings import Evidence, Exhibit, Metric, Result, Sweep
    from kerbline.findings.comparison import Comparison

SystemName = Literal["uav", "parked", "federated"]


class Config(Protocol):
    Study: type[Settings]
    METHODS: tuple[str, ...]
    DEFAULT_METHODS: tuple[str, ...]
    SLOW_METHODS: Collection[str]  # worth a process of their own


class Preparation(Protocol):
    def set_up(self, study: Any, methods: tuple[str, ...], seeds: Sequence[int]) -> dict[int, Any]:
        """Check all input, without JAX, and give what each seed's methods share."""


class Methods(Protocol):
    def run(self, setup: Any, method: str, seed: int, advance: Callable[[float], None]) -> "Result":
        """`advance` hears the fraction that is done."""


class Reading(Protocol):
    METRICS: Sequence["Metric"]  # the first is the headline
    HEADLINE: str  # what that metric is, as a heading
    CAVEAT: str  # printed under the table of results
    PAIRING: str  # what all methods share on one seed
    PURPOSES: Mapping[str, str]

    def facts(self, study: Any, evidence: "Evidence") -> dict[str, str]: ...

    def verdict(self, comparison: "Comparison") -> list[str]: ...


class Figures(Protocol):
    def exhibits(self, study: Any, evidence: "Evidence") -> list["Exhibit"]:
        """For one point of a sweep."""

    def overview(self, sweep: "Sweep") -> list["Exhibit"]:
        """Across the points of a sweep."""

    def animation(self, study: Any, evidence: "Evidence") -> dict[str, Any] | None: ...


@dataclass(frozen=True)
class System:
    name: SystemName

    @property
    def config(self) -> Config:
        return self._module("config")

    @property
    def preparation(self) -> Preparation:
        return self._module("preparation")

    @property
    def methods(self) -> Methods:
        return self._module("methods")

    @property
    def reading(self) -> Reading:
        return self._module("reading")

    @property
    def figures(self) -> Figures:
        return self._module("figures")

    def _module(self, name: str) -> Any:
        return import_module(f"kerbline.{self.name}.{name}")
