"""Reading traces from files."""

from pathlib import Path

from kerbline.errors import InputError
from kerbline.world.config import Coordinates, Traffic
from kerbline.world.formats.fcd import read_fcd
from kerbline.world.trace import Trace


def read_trace(path: str | Path, coordinates: Coordinates = "auto") -> Trace:
    """Read SUMO floating-car data, plain or gzipped. Degrees become local metres."""
    path = Path(path).expanduser()
    if not path.exists():
        raise InputError(f"The trace {path} does not exist.")
    if path.is_dir():
        raise InputError(f"The trace {path} is a folder. Name a SUMO FCD file (.xml or .xml.gz).")
    try:
        return read_fcd(path, coordinates)
    except InputError as error:
        raise InputError(f"Cannot use the trace {path}: {error}") from None


def trace_of(traffic: Traffic) -> Trace | None:
    """The trace that the settings name, read as they say. None stands for built-in traffic."""
    return None if traffic.trace is None else read_trace(traffic.trace, traffic.coordinates)
