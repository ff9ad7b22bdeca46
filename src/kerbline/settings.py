"""The base of every table of settings. Nothing here imports JAX, so mistakes are found at once."""

from collections.abc import Callable
from typing import Annotated, Any, Generic, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

Value = TypeVar("Value")

STATIC = object()
# A float or a table that decides shapes, or which code runs. Changing it compiles again.
Static = Annotated[Value, STATIC]


class derived(Generic[Value]):  # noqa: N801
    """A property that is always worked out on the host, in plain Python and float64.

    Compiled code is handed the result like a field: traced if it is annotated as a float.
    """

    def __init__(self, work_out: Callable[[Any], Value]) -> None:
        self.work_out = work_out

    def __get__(self, table: Any, kind: type | None = None) -> Value:
        return self if table is None else self.work_out(table)  # type: ignore[return-value]


class Settings(BaseModel):
    """Frozen and hashable. `kerbline.traced` says how settings enter compiled code."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, ignored_types=(derived,)
    )


def _ordered(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError("the lower bound must come first")
    return bounds


# The ceiling keeps products of a few settings finite in float32.
Positive = Annotated[float, Field(gt=0, le=1e15)]
NonNegative = Annotated[float, Field(ge=0, le=1e15)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Range = Annotated[tuple[Positive, Positive], AfterValidator(_ordered)]
NonNegativeRange = Annotated[tuple[NonNegative, NonNegative], AfterValidator(_ordered)]
