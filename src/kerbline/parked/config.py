"""The methods, and the settings of how they are trained and judged."""

from typing import Self

from pydantic import Field

from kerbline.learn.config import QLearning, Training
from kerbline.parked.scenario import Architecture, Scenario
from kerbline.settings import Fraction, NonNegative, Positive, Settings

RIVALS: dict[str, Architecture] = {"pvec-pbft": "single-chain", "vec-pbft": "rsu-only"}
AGENT, SINGLE_LAYER, REFERENCE = "dqn-ddpg", "single-layer", "no-privacy"
LEARNERS = (AGENT, SINGLE_LAYER, *RIVALS, REFERENCE)
SEARCHES = ("pso", "ga", "sa")
BASELINES = ("optimiser", *SEARCHES, "fixed-ratio")
METHODS = (AGENT, SINGLE_LAYER, *BASELINES, *RIVALS, REFERENCE)
DEFAULT_METHODS = METHODS
SLOW_METHODS = (*LEARNERS, *SEARCHES)


class Lower(Training):
    """DDPG: one critic, no delayed updates and no target smoothing."""

    updates: int = Field(1200, ge=1, le=100_000_000)
    environments: int = Field(8, ge=1, le=4096)
    batch: int = Field(16, ge=1, le=8192)
    replay: int = Field(9600, ge=1, le=10_000_000)
    critic_rate: Positive = 7e-3
    actor_rate: Positive = 1.5e-2
    discount: float = Field(0.99, ge=0, lt=1)
    polyak: float = Field(0.2, gt=0, le=1)
    twin_critics: bool = False
    policy_delay: int = Field(1, ge=1, le=100)
    target_noise: NonNegative = 0.0
    first_noise: NonNegative = 0.25
    last_noise: NonNegative = 0.2
    noise_steps: float = Field(1.0, ge=1)
    saturation_penalty: NonNegative = 2e-5


class Agent(Settings):
    width: int = Field(24, ge=1, le=512)
    rounds: int = Field(4, ge=1, le=32)
    episodes: int = Field(128, ge=1, le=10_000)  # drawn for training, and replayed in any order
    checkpoints: int = Field(12, ge=1, le=1000)


class Baselines(Settings):
    """A value left out is tuned on the training stretch."""

    split: Fraction | None = None
    report_every_s: Positive | None = None
    search_evaluations: int = Field(30_000, ge=100, le=10_000_000)


class Evaluation(Settings):
    episodes: int = Field(2, ge=1, le=10_000)
    tuning_episodes: int = Field(6, ge=1, le=1000)
    ledger: bool = True


class Study(Scenario):
    """The scenario, and how methods are trained and judged on it."""

    agent: Agent = Agent()
    training: Lower = Lower()
    dqn: QLearning = QLearning()
    baselines: Baselines = Baselines()
    evaluation: Evaluation = Evaluation()

    @property
    def scenario(self) -> Scenario:
        return Scenario(**{name: getattr(self, name) for name in Scenario.model_fields})

    def changed(self, table: str, **values: object) -> Self:
        return self.model_copy(update={table: getattr(self, table).model_copy(update=values)})

    def of_method(self, method: str) -> Self:
        """The rival architectures and the reference are the same agent in another system."""
        if method in RIVALS:
            rival = self.model_copy(update={"architecture": RIVALS[method]})
            return rival.changed("consensus", protocol="pbft")
        return self.changed("privacy", protected=False) if method == REFERENCE else self
