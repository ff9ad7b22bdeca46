"""Settings of the UAV system. The defaults are those of the preset `uav`."""

from typing import Annotated, NamedTuple, Self

from pydantic import Field, model_validator

from kerbline.learn.config import Training
from kerbline.settings import (
    Fraction,
    NonNegative,
    NonNegativeRange,
    Positive,
    Settings,
    Static,
    derived,
)
from kerbline.world.config import Radio, SiteTable, Tasks, TaskTable, Traffic

STAGES = ("upload", "UAV CPU", "backhaul", "RSU CPU")
OUTCOMES = (*(f"late in {stage}" for stage in STAGES), "on time")

MOST_SITES = 961

Place = tuple[NonNegative, NonNegative]  # east and north of the area's south-west corner
PowerDbm = Annotated[float, Field(ge=-100, le=100)]
Widths = Annotated[
    tuple[Annotated[int, Field(ge=1, le=2048)], ...], Field(min_length=1, max_length=8)
]


class Uav(Settings):
    altitude_m: float = Field(50.0, ge=1, le=100_000)
    top_speed_m_s: NonNegative = 25.0
    sites_per_side: int = Field(5, ge=1, le=31)
    sites_m: Static[tuple[Place, ...] | None] = Field(None, min_length=1, max_length=MOST_SITES)
    sites_file: str | None = Field(None, min_length=1)
    sites_table: SiteTable = SiteTable()
    cpu_hz: Positive = 10e9
    capacitance_f: float = Field(1e-28, gt=0, le=1e-15)
    sensing_bits: NonNegativeRange = (1e6, 2e6)
    flight_j_per_m: NonNegative = 8.0
    hover_power_w: NonNegative = 0.0
    budget_w: Positive = 50.0

    @derived
    def full_cpu_power_w(self) -> float:
        return self.capacitance_f * self.cpu_hz**3

    @derived
    def sustainable_cpu(self) -> float:
        """The share of the CPU that uses up the budget."""
        return (self.budget_w / max(self.full_cpu_power_w, self.budget_w)) ** (1 / 3)


class Rsu(Settings):
    cpu_hz: Positive = 50e9
    site_m: Place | None = None
    sites_file: str | None = Field(None, min_length=1)
    sites_table: SiteTable = SiteTable()


class Links(Settings):
    uplink_hz: Positive = 10e6
    backhaul_hz: Positive = 20e6
    vehicle_power_dbm: PowerDbm = 23.0
    uav_power_dbm: PowerDbm = 30.0


class Scenario(Settings):
    """The world that every method meets."""

    slot_s: Static[float] = Field(0.02, ge=1e-4, le=10)
    episode_s: Static[Positive] = 40.0
    traffic: Static[Traffic] = Traffic()
    tasks: Tasks = Tasks()
    tasks_file: str | None = Field(None, min_length=1)
    tasks_table: TaskTable = TaskTable()
    radio: Radio = Radio()
    links: Links = Links()
    uav: Uav = Uav()
    rsu: Rsu = Rsu()

    @property
    def slots(self) -> int:
        return round(self.episode_s / self.slot_s)

    @property
    def rsu_xy_m(self) -> tuple[float, float]:
        return self.rsu.site_m or (self.traffic.area_side_m / 2, self.traffic.area_side_m / 2)

    @property
    def sites_m(self) -> list[tuple[float, float]]:
        """The hovering sites: unless given, the centres of a grid of equal cells."""
        if self.uav.sites_m:
            return list(self.uav.sites_m)
        count = self.uav.sites_per_side
        line_m = [(cell + 0.5) * self.traffic.area_side_m / count for cell in range(count)]
        return [(x_m, y_m) for y_m in line_m for x_m in line_m]

    @property
    def allowance_j(self) -> float:
        """The budget of one slot."""
        return self.uav.budget_w * self.slot_s

    @property
    def rsu_speed_up(self) -> float:
        return self.rsu.cpu_hz / self.uav.cpu_hz

    @property
    def mean_task_bits(self) -> float:
        """With the UAV's own sensing data."""
        return (sum(self.tasks.size_bits) + sum(self.uav.sensing_bits)) / 2

    @property
    def mean_task_cycles(self) -> float:
        return self.mean_task_bits * sum(self.tasks.cycles_per_bit) / 2

    @property
    def tasks_per_vehicle_s(self) -> float:
        return 1 / (sum(self.tasks.deadline_s) / 2 + self.tasks.mean_gap_s)

    @model_validator(mode="after")
    def _times_fit(self) -> Self:
        shortest_s, longest_s = self.tasks.deadline_s
        if shortest_s < 2 * self.slot_s:
            raise ValueError("tasks.deadline_s must allow two slots of slot_s: upload and compute")
        if self.episode_s < 2 * longest_s:
            raise ValueError("episode_s must be at least twice the longest tasks.deadline_s")
        return self

    @model_validator(mode="after")
    def _sites_fit(self) -> Self:
        if max(map(max, [self.rsu_xy_m, *self.sites_m])) > self.traffic.area_side_m:
            raise ValueError("rsu.site_m and uav.sites_m must lie within traffic.area_side_m")
        return self


class Design(NamedTuple):
    """What sets one learner apart from another."""

    attention: bool
    per_task: bool
    constrained: bool
    ddpg: bool = False

    def neighbours(self, network: "Network") -> int | None:
        return network.neighbours if self.attention else None


LEARNERS = {
    "gat-ctd3": Design(attention=True, per_task=True, constrained=True),
    "gat-ctd3-pooled": Design(attention=True, per_task=False, constrained=True),
    "gat-td3-rp": Design(attention=True, per_task=True, constrained=False),
    "ctd3": Design(attention=False, per_task=True, constrained=True),
    "td3": Design(attention=False, per_task=False, constrained=False),
    "ddpg": Design(attention=False, per_task=False, constrained=False, ddpg=True),
}
RULES = ("hgra", "equal", "deadline", "deadline-tuned")
METHODS = (*LEARNERS, *RULES)
DEFAULT_METHODS = ("gat-ctd3", "hgra", "equal", "deadline")
SLOW_METHODS = tuple(LEARNERS)


class Network(Settings):
    """Sized for a CPU. docs/settings.md gives the values of the paper's Table 2."""

    width: int = Field(32, ge=1, le=512)
    layers: int = Field(1, ge=1, le=8)
    heads: int = Field(2, ge=1, le=32)
    neighbours: int = Field(5, ge=1, le=64)
    dropout: float = Field(0.0, ge=0, lt=1)
    hidden: Widths = (32,)
    flat_hidden: Widths = (256, 128)
    attention_in_critics: bool = False

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError("width must be a multiple of heads")
        return self


class Agent(Settings):
    learning_rate: Positive | None = None  # the paper's one rate, for both actor and critics
    energy_guard: bool = True
    penalty_per_j: NonNegative = 0.013
    checkpoints: int = Field(8, ge=1, le=1000)
    work_price: Fraction = 0.7


class Evaluation(Settings):
    episodes: int = Field(32, ge=1, le=10_000)
    tuning_episodes: int = Field(8, ge=1, le=1000)


class Study(Scenario):
    """The scenario, and how methods are trained and judged on it."""

    network: Network = Network()
    training: Training = Training()
    agent: Agent = Agent()
    evaluation: Evaluation = Evaluation()

    @property
    def scenario(self) -> Scenario:
        return Scenario(**{name: getattr(self, name) for name in Scenario.model_fields})
