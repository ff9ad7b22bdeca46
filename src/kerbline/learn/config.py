"""Settings of the learners."""

from pydantic import Field

from kerbline.settings import Fraction, NonNegative, Positive, Settings


class Training(Settings):
    """Each update follows one step of every environment."""

    updates: int = Field(8_000, ge=1, le=100_000_000)
    environments: int = Field(16, ge=1, le=4096)
    batch: int = Field(64, ge=1, le=8192)
    replay: int = Field(128_000, ge=1, le=10_000_000)
    critic_rate: Positive = 5e-3
    actor_rate: Positive = 3e-4
    discount: float = Field(0.995, ge=0, lt=1)
    polyak: float = Field(0.02, gt=0, le=1)
    twin_critics: bool = True
    policy_delay: int = Field(2, ge=1, le=100)
    target_noise: NonNegative = 0.05
    first_noise: NonNegative = 0.3
    last_noise: NonNegative = 0.03
    noise_steps: float = Field(25.0, ge=1)
    saturation_penalty: NonNegative = 2e-4
    multiplier_start: NonNegative = 0.0
    multiplier_rate: NonNegative = 5e-5
    multiplier_gain: NonNegative = 0.02

    def as_ddpg(self) -> "Training":
        """DDPG is TD3 without its three additions."""
        plain = {"twin_critics": False, "policy_delay": 1, "target_noise": 0.0}
        return self.model_copy(update=plain)

    def with_fixed_multiplier(self, value: float) -> "Training":
        """A fixed penalty is a multiplier that never moves."""
        fixed = {"multiplier_start": value, "multiplier_rate": 0.0, "multiplier_gain": 0.0}
        return self.model_copy(update=fixed)


class QLearning(Settings):
    """Each update follows one step of every environment."""

    updates: int = Field(600, ge=1, le=100_000_000)
    environments: int = Field(8, ge=1, le=4096)
    batch: int = Field(64, ge=1, le=8192)
    replay: int = Field(8_000, ge=1, le=1_000_000)
    rate: Positive = 5e-3
    discount: float = Field(0.5, ge=0, lt=1)
    polyak: float = Field(0.05, gt=0, le=1)
    first_exploration: Fraction = 1.0
    last_exploration: Fraction = 0.2
