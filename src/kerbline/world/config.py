"""Settings of the shared world."""

import math
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BeforeValidator, Field, ValidationError

from kerbline.errors import InputError
from kerbline.settings import NonNegative, Positive, Range, Settings, Static, derived

LIGHT_M_S = 299_792_458.0

Coordinates = Literal["auto", "metres", "degrees"]
DateOrder = Literal["auto", "day-first", "month-first"]
DecimalMark = Literal["auto", "point", "comma"]
TimeUnit = Literal["auto", "s", "ms", "us", "ns", "min", "h", "days"]
LengthUnit = Literal["auto", "m", "ft", "km", "cm"]
# A cell or a column's name. A column may also be given by its number, counted from 1.
Label = Annotated[
    str, BeforeValidator(lambda name: str(name) if type(name) is int else name), Field(min_length=1)
]


Model = TypeVar("Model", bound=Settings)


def validated(model: type[Model], **values: Any) -> Model:
    """Settings from the arguments of a function or a command."""
    try:
        return model(**values)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}.") from None


class TableOptions(Settings):
    """What settles a table that could be read in two ways."""

    date_order: DateOrder = "auto"
    decimal: DecimalMark = "auto"


class PlaceTable(TableOptions):
    """Where a table keeps positions, if not under the usual names."""

    x_column: Label | None = None
    y_column: Label | None = None
    length_unit: LengthUnit = "auto"


class TraceTable(PlaceTable):
    vehicle_column: Label | None = None
    time_column: Label | None = None
    time_unit: TimeUnit = "auto"


class SiteTable(PlaceTable):
    coordinates: Coordinates = "auto"
    count_column: Label | None = None


class StayTable(TableOptions):
    """A row is a stay (arrival and departure, or duration) or an event (bay, event and time)."""

    arrival_column: Label | None = None
    departure_column: Label | None = None
    duration_column: Label | None = None
    status_column: Label | None = None
    lot_column: Label | None = None
    bay_column: Label | None = None
    event_column: Label | None = None
    time_column: Label | None = None
    time_unit: TimeUnit = "auto"
    occupied_value: Label | None = None  # the status or event that means a parked car
    vacant_value: Label | None = None


class TaskTable(TableOptions):
    time_column: Label | None = None
    vehicle_column: Label | None = None
    size_column: Label | None = None
    cycles_column: Label | None = None
    deadline_column: Label | None = None
    time_unit: TimeUnit = "auto"
    deadline_unit: TimeUnit = "auto"
    size_unit: Literal["auto", "bit", "kbit", "mbit", "byte", "kbyte", "mbyte"] = "auto"


class Grid(Settings):
    """The built-in street grid."""

    streets: int = Field(5, ge=1, le=100)
    lanes: int = Field(2, ge=1, le=4)
    speed_m_s: Range = (8.0, 15.0)
    turn_probability: float = Field(0.4, ge=0, le=1)
    signal_cycle_s: float = Field(40.0, ge=12)
    duration_s: float = Field(600.0, gt=0, le=86_400)


class Traffic(Settings):
    """Where the vehicles come from, and which of them are users."""

    trace: str | None = Field(None, min_length=1)
    reader: str | None = Field(None, pattern=r"^[\w.]+:[\w.]+$")  # module:name
    coordinates: Coordinates = "auto"
    table: TraceTable = TraceTable()
    vehicles: int = Field(30, ge=1, le=1000)
    area_side_m: float = Field(500.0, ge=10, le=100_000)
    area_centre: tuple[float, float] | None = None
    held_out_fraction: float = Field(0.3, gt=0, lt=1)
    grid: Grid = Grid()


class Radio(Settings):
    """Free space by default. The line-of-sight constants are Al-Hourani's, for an urban area."""

    carrier_hz: Positive = 5.9e9
    noise_dbm_per_hz: float = Field(-174.0, ge=-220, le=0)
    line_of_sight: Literal["always", "probabilistic"] = "always"
    sight_a: Positive = 9.61
    sight_b: Positive = 0.16
    clear_loss_db: NonNegative = 1.0
    blocked_loss_db: NonNegative = 20.0
    shadowing_db: float = Field(0.0, ge=0, le=30)
    coherence_s: Static[Positive] = 1.0
    fading: Literal["none", "rayleigh", "rician"] = "none"
    rician_k_db: float = Field(10.0, ge=-60, le=60)

    @derived
    def gain_at_1_m(self) -> float:
        """Friis's."""
        return (LIGHT_M_S / (4 * math.pi * self.carrier_hz)) ** 2

    @derived
    def shadowed(self) -> bool:
        return self.shadowing_db > 0


class Tasks(Settings):
    """Each quantity is uniform over its range."""

    size_bits: Range = (2e6, 4e6)
    cycles_per_bit: Range = (500.0, 1000.0)
    deadline_s: Static[Range] = (0.5, 1.0)  # decides how many tasks an episode can hold
    mean_gap_s: NonNegative = 0.75
