"""Settings of the federated system. The defaults are those of the preset `federated`."""

from itertools import product
from typing import Literal, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from kerbline import plugins
from kerbline.errors import suggest
from kerbline.settings import Fraction, NonNegative, Positive, Range, Settings
from kerbline.world.config import Radio, Traffic

SelectionKind = Literal["random", "greedy", "ddpg"]
ATTACKS = (
    "none",
    "sign-flip",
    "sign-flip-3",
    "noise",
    "rotation",
    "alie",
    "ipm",
    "output-layer",
    "forged",
    "late",
    "sybil",
    "adaptive",
    "backdoor",
    "malformed",
)


class Design(NamedTuple):
    """What sets one federated method apart from another."""

    rule: str
    asynchronous: bool = False
    buffered: bool = True  # else each update is applied as it arrives
    proximal: bool = False
    ledger: bool = False
    selection: SelectionKind | None = None  # None follows the settings


_REPUTATION = Design("reputation", asynchronous=True, ledger=True)
FEDERATED = {
    "reputation": _REPUTATION,
    "reputation-paper": _REPUTATION._replace(rule="reputation-paper"),
    "reputation-paper-ddpg": _REPUTATION._replace(rule="reputation-paper", selection="ddpg"),
    "reputation-ddpg": _REPUTATION._replace(selection="ddpg"),
    "reputation-greedy": _REPUTATION._replace(selection="greedy"),
    "fedavg": Design("fedavg"),
    "fedprox": Design("fedavg", proximal=True),
    "fedadam": Design("fedadam"),
    "i-mmd": Design("i-mmd"),
    "fedasync": Design("fedasync", asynchronous=True, buffered=False),
    "fedprox-async": Design("fedasync", asynchronous=True, buffered=False, proximal=True),
    "fedbuff": Design("fedbuff", asynchronous=True),
    "kafl": Design("kafl", asynchronous=True),
    "dbafl": Design("dbafl", asynchronous=True, buffered=False),
    "foolsgold": Design("foolsgold"),
    "fltrust": Design("fltrust"),
    "median": Design("median"),
    "trimmed-mean": Design("trimmed-mean"),
    "multi-krum": Design("multi-krum"),
}
CENTRALISED, CONSTANT_VELOCITY = "centralised", "constant-velocity"
SLOW_METHODS = (*FEDERATED, CENTRALISED)
METHODS = (*SLOW_METHODS, CONSTANT_VELOCITY)
DEFAULT_METHODS = ("reputation", "fedavg", CENTRALISED, CONSTANT_VELOCITY)


def is_federated(method: str) -> bool:
    """A user's own method is an aggregator."""
    return method in FEDERATED or plugins.is_name(method)


class Data(Settings):
    split: Literal["recording", "area", "type"] = "recording"
    most_windows: int = Field(60_000, ge=100, le=1_000_000)
    mirror: bool = False  # train on each window's mirror image too
    reverse: bool = False  # and on each window reversed in time
    tuning: bool = False  # leave the held-out part unread, and judge on another

    @property
    def copies(self) -> list[tuple[bool, bool]]:
        """Whether each is mirrored and whether reversed. The original comes first."""
        return list(product([False, True][: 1 + self.mirror], [False, True][: 1 + self.reverse]))


class Network(Settings):
    width: int = Field(32, ge=1, le=1024)
    layers: int = Field(1, ge=1, le=8)
    attention_width: int = Field(16, ge=1, le=256)
    heads: int = Field(2, ge=1, le=32)
    neighbours: int = Field(4, ge=1, le=32)
    dropout: float = Field(0.0, ge=0, lt=1)

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.attention_width % self.heads:
            raise ValueError("attention_width must be a multiple of heads")
        return self


class Central(Settings):
    """Training on all the data in one place."""

    steps: int = Field(16_000, ge=1, le=10_000_000)
    batch: int = Field(128, ge=1, le=8192)
    rate: Positive = 0.01
    weight_decay: NonNegative = 0.1
    members: int = Field(1, ge=1, le=32)  # whose predictions are averaged


class Local(Settings):
    """One vehicle's training for one update."""

    steps: int = Field(10, ge=1, le=1000)
    batch: int = Field(32, ge=1, le=1024)
    rate: Positive = 0.01
    weight_decay: NonNegative = 0.025


class Federation(Settings):
    """Without rounds, `per_round` vehicles work at once, and as many updates count as a round."""

    rounds: int = Field(400, ge=1, le=100_000)
    per_round: int = Field(10, ge=1, le=400)
    schedule: Literal["native", "synchronous", "asynchronous"] = "native"
    most_staleness: NonNegative = 8.0  # in rounds
    local_aggregation: bool = True
    target_error: Positive = 0.8  # of constant velocity's, for `time_to_target_s`


class Vehicles(Settings):
    cpu_hz: Range = (0.4e9, 4e9)
    least_free_cpu: float = Field(0.6, gt=0, le=1)
    cycles_per_window: Positive = 5e6
    bandwidth_hz: Positive = 180e3
    power_dbm: float = Field(23.0, ge=-100, le=100)
    margin_db: float = Field(30.0, ge=0, le=200)  # for clutter, interference and the receiver
    neighbour_range_m: NonNegative = 300.0


class Rsu(Settings):
    range_m: Positive = 250.0
    height_m: float = Field(10.0, ge=1, le=1000)
    windows: int = Field(256, ge=32, le=8192)  # labelled, and its own


class Selection(Settings):
    """The weights are the alphas of eq. 35."""

    kind: SelectionKind = "random"
    radius_m: Positive = 300.0
    training_per_s: NonNegative = 0.4
    link_per_s: NonNegative = 0.4
    reputation_worth: NonNegative = 1.0


class Defence(Settings):
    without: Literal["nothing", "structure", "norms", "likeness", "harm", "response"] = "nothing"
    longest: Positive = 1.4  # in lengths of the RSU's own update
    most_skew: Positive = 1.9
    most_likeness: Fraction = 0.75
    most_harm: NonNegative = 4.0  # in standard errors
    rate: Positive = 2.2  # of the RSU's step


class Ledger(Settings):
    lag_s: float = Field(0.2, ge=0, le=10)  # before others see a transaction
    walk_bias: float = Field(0.5, ge=0, le=100)  # alpha in eq. 19
    confirming_weight: NonNegative = 4.0
    confirming_approvers: int = Field(2, ge=1, le=16)
    patience_s: Positive = 3.0  # before the RSU repairs an orphan
    work_bits: int = Field(6, ge=0, le=16)
    keep_weights: bool = False  # of every update and checkpoint; their hashes are always kept


class Attack(Settings):
    kind: str = "none"
    fraction: Fraction = 0.3
    forge_structure: bool = False
    start: Fraction = 0.0  # of the run, until which attackers are honest

    @field_validator("kind")
    @classmethod
    def _known(cls, kind: str) -> str:
        if kind not in ATTACKS and not plugins.is_name(kind):
            raise ValueError(f"it is neither built in nor module:name. {suggest(kind, ATTACKS)}")
        return kind


class Privacy(Settings):
    """Noise is in standard deviations for each unit of the clipping norm; 0 turns it off."""

    update_noise: NonNegative = 0.0
    update_clip: Positive = 1.0
    attention_noise: NonNegative = 0.0
    attention_clip: Positive = 10.0
    delta: float = Field(1e-5, ge=1e-15, lt=1)


class Baselines(Settings):
    proximal: NonNegative = 0.01
    adam_rate: Positive = 0.02
    async_mixing: float = Field(0.9, gt=0, le=1)
    buffer_rate: Positive = 2.0
    least_quality: NonNegative = 0.85
    assumed_malicious: float = Field(0.2, ge=0, lt=0.5)  # or the true share, if that is larger


class Study(Settings):
    traffic: Traffic = Traffic()
    radio: Radio = Radio()
    data: Data = Data()
    network: Network = Network()
    central: Central = Central()
    local: Local = Local()
    federation: Federation = Federation()
    vehicles: Vehicles = Vehicles()
    rsu: Rsu = Rsu()
    selection: Selection = Selection()
    defence: Defence = Defence()
    ledger: Ledger = Ledger()
    attack: Attack = Attack()
    privacy: Privacy = Privacy()
    baselines: Baselines = Baselines()

    @property
    def per_round(self) -> int:
        return min(self.federation.per_round, self.traffic.vehicles)

    @property
    def attackers(self) -> int:
        attack = self.attack
        return 0 if attack.kind == "none" else int(attack.fraction * self.traffic.vehicles + 0.5)

    @property
    def cycles_per_update(self) -> float:
        """The numerator of eq. 21."""
        return self.local.steps * self.local.batch * self.vehicles.cycles_per_window
