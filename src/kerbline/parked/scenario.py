"""Settings of the world that every method meets. The defaults are those of the preset `parked`."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from kerbline.settings import Fraction, NonNegative, Positive, Range, Settings, derived
from kerbline.world.config import SiteTable, StayTable, TaskTable, Traffic

FEWEST_NODES = 4
LEAST_EPSILON = 1e-3
MOST_RSUS = 200
MOST_BAYS = 2000

Architecture = Literal["dual-chain", "single-chain", "rsu-only"]
Protocol = Literal["hotstuff", "pbft", "bls-pbft"]


def _enough(nodes: int) -> int:
    if nodes < FEWEST_NODES:
        raise ValueError(f"consensus needs at least {FEWEST_NODES} nodes")
    return nodes


def _listed(value: Any) -> Any:
    return (value,) if isinstance(value, int) else value


def _ascending(values: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(sorted(set(values)))


File = Annotated[str | None, Field(min_length=1)]
Nodes = Annotated[int, Field(le=MOST_RSUS), AfterValidator(_enough)]
Records = Annotated[int, Field(ge=1, le=100_000)]
Capacitance = Annotated[float, Field(gt=0, le=1e-15)]
# One number pins a choice, so that it can be swept.
_CHOICES = Field(min_length=1, max_length=32), BeforeValidator(_listed), AfterValidator(_ascending)


class Users(Traffic):
    vehicles: int = Field(60, ge=1, le=1000)


class Tasks(Settings):
    """Every user has a task in every slot. Each quantity is uniform over its range."""

    size_bits: Range = (0.8e6, 2.4e6)
    cycles_per_bit: Range = (100.0, 100.0)
    deadline_s: Range = (0.5, 1.0)
    energy_limit_j: Positive = 1.0
    tasks_file: File = None  # in place of the three ranges
    table: TaskTable = TaskTable()


class Rsu(Settings):
    """The roadside units, which also keep the main chain."""

    count: Nodes = 4
    sites_file: File = None
    table: SiteTable = SiteTable()
    cpu_hz: Range = (4e9, 6e9)
    capacitance_f: Capacitance = 1e-28
    bandwidth_hz: Positive = 20e6


class Parking(Settings):
    bays: int = Field(48, ge=1, le=MOST_BAYS)
    bays_file: File = None
    bays_table: SiteTable = SiteTable()
    occupancy: float = Field(0.8, gt=0, le=1)
    stays_file: File = None
    stays_table: StayTable = StayTable()
    median_stay_s: Positive = 1200.0
    stay_spread: float = Field(1.0, ge=0, le=5)  # the deviation of a stay's logarithm
    cpu_hz: Range = (1e9, 2.5e9)
    capacitance_f: Capacitance = 1e-27
    bandwidth_hz: Positive = 2e6


class Links(Settings):
    power_dbm: float = Field(24.5, ge=-30, le=100)
    path_loss_exponent: float = Field(3.0, ge=1, le=6)
    margin_db: float = Field(15.0, ge=0, le=60)  # for the noise figure and interference
    nearest_m: float = Field(10.0, ge=0.1, le=1000)


class Privacy(Settings):
    """Epsilon is per 100 m."""

    protected: bool = True
    epsilon: float = Field(1.0, ge=LEAST_EPSILON, le=1000)  # of a parked car; the most for a user
    budget: float = Field(10.0, gt=0, le=1e6)  # of each user, in an episode

    @derived
    def exposed(self) -> float:
        """1 with no protection, else 0. As a number, it lets both cases share compiled code."""
        return float(not self.protected)


class Consensus(Settings):
    protocol: Protocol = "hotstuff"
    committee_sizes: Annotated[tuple[Nodes, ...], *_CHOICES] = (4, 7, 10, 13, 16, 19)
    block_records: Annotated[tuple[Records, ...], *_CHOICES] = (8, 16, 32, 64, 128, 256)
    epoch_slots: int = Field(10, ge=1, le=100_000)
    failure_probability: float = Field(0.1, ge=0, lt=1)  # of each member, in an epoch
    record_bytes: int = Field(160, ge=1, le=100_000)
    bandwidth_hz: Positive = 10e6
    hop_s: NonNegative = 1e-3
    signature_cycles: Positive = 2e5

    @property
    def options(self) -> int:
        return len(self.committee_sizes) * len(self.block_records)


class Cost(Settings):
    """Eq. 32. Each quantity is divided by its scale, then weighted."""

    energy_weight: Fraction = 0.4
    delay_weight: Fraction = 0.4
    privacy_weight: Fraction = 0.2
    energy_scale_j: Positive = 0.5
    delay_scale_s: Positive = 0.25
    privacy_scale_nats: Positive = 0.2  # about that of one report with an epsilon of 1
    violation_weight: NonNegative = 1.0

    @derived
    def per_j(self) -> float:
        return self.energy_weight / self.energy_scale_j

    @derived
    def per_s(self) -> float:
        return self.delay_weight / self.delay_scale_s

    @model_validator(mode="after")
    def _weights_sum_to_one(self) -> Self:
        total = self.energy_weight + self.delay_weight + self.privacy_weight
        if not math.isclose(total, 1, abs_tol=1e-6):
            raise ValueError(
                "cost.energy_weight, cost.delay_weight and cost.privacy_weight must sum to 1, "
                f"not {total:g}"
            )
        return self


class Printed(Settings):
    """The paper's equations in place of the model."""

    enabled: bool = False
    interference: bool = False  # of every node with every other, as in eqs. 4 and 12
    mac_cycles: Positive = 10e6


class Scenario(Settings):
    slot_s: float = Field(0.5, ge=1e-3, le=60)
    episode_s: Positive = 50.0
    architecture: Architecture = "dual-chain"
    traffic: Users = Users()
    tasks: Tasks = Tasks()
    rsu: Rsu = Rsu()
    parking: Parking = Parking()
    links: Links = Links()
    privacy: Privacy = Privacy()
    consensus: Consensus = Consensus()
    cost: Cost = Cost()
    printed: Printed = Printed()

    @derived
    def slots(self) -> int:
        return round(self.episode_s / self.slot_s)

    @property
    def queues(self) -> int:
        """One a server. In the printed model nothing contends, so each part has its own."""
        if self.printed.enabled:
            return 2 * self.traffic.vehicles
        return self.rsu.count + self.parking.bays

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.slots < 2:
            raise ValueError("episode_s must be at least two of slot_s")
        if self.printed.interference and not self.printed.enabled:
            raise ValueError("printed.interference needs printed.enabled")
        return self
