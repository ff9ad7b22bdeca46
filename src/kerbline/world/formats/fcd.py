"""SUMO's floating-car data (`--fcd-output`), streamed."""

import gzip
import math
import re
import zlib
from array import array
from pathlib import Path
from xml.parsers import expat

import numpy as np

from kerbline.errors import InputError
from kerbline.world.config import Coordinates
from kerbline.world.formats import degrees
from kerbline.world.trace import Trace

MOST_SAMPLES = 50_000_000
FARTHEST_M = 1e8
# SUMO repeats its options in a comment, which is the only place that says x and y are degrees.
GEO_OPTION = re.compile(r'<fcd-output\.geo\s+value="(true|1|yes|on|x|t)"', re.IGNORECASE)
ENDS_EARLY = {
    expat.errors.codes[message]
    for message in (
        expat.errors.XML_ERROR_NO_ELEMENTS,
        expat.errors.XML_ERROR_UNCLOSED_TOKEN,
        expat.errors.XML_ERROR_PARTIAL_CHAR,
    )
}


def read_fcd(path: Path, coordinates: Coordinates) -> Trace:
    """Vehicles only: persons and containers are passed over."""
    reader = _Reader()
    reader.read(path)
    if not reader.vehicle:
        found = "vehicle" if reader.time_s is not None else "timestep"
        raise InputError(
            f"it has no <{found}> element, so it holds no vehicles (its root is <{reader.root}>; "
            "SUMO's --fcd-output writes <fcd-export>)."
        )
    samples = np.frombuffer(reader.samples).reshape(-1, 3)
    names, vehicle = list(reader.numbers), np.frombuffer(reader.vehicle, np.intc)
    trace = Trace.from_samples(names, vehicle, samples[:, 0], samples[:, 1:])
    if (wild := np.flatnonzero(~(np.abs(trace.xy_m) <= FARTHEST_M).all(axis=1))).size:
        raise InputError(f"{trace.describe(wild[0])}.")
    in_degrees = coordinates == "degrees" or (
        coordinates == "auto"
        and degrees.holds_degrees(trace, reader.mean_speed_m_s, reader.declares_degrees)
    )
    return degrees.project(trace) if in_degrees else trace


def _seconds(text: str) -> float:
    """Plain seconds, or [days:]hours:minutes:seconds from `--human-readable-time`."""
    parts = reversed(text.split(":"))
    seconds = sum(
        float(part) * unit for part, unit in zip(parts, (1, 60, 3600, 86_400), strict=False)
    )
    if not math.isfinite(seconds):
        raise ValueError(f"'{text}' is not a time")
    return seconds


class _Reader:
    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        self.vehicle, self.samples = array("i"), array("d")
        self.root: str | None = None
        self.time_s: float | None = None
        self.speeds_m_s = 0.0
        self.declares_degrees = False
        self.parser = expat.ParserCreate()
        self.parser.StartElementHandler = self._root
        self.parser.CommentHandler = self._comment
        self.parser.EntityDeclHandler = self._entity

    @property
    def mean_speed_m_s(self) -> float:
        return self.speeds_m_s / len(self.vehicle)

    def read(self, path: Path) -> None:
        try:
            with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
                if not (block := file.read(1 << 20).lstrip()):
                    raise InputError("it is empty.")
                while block:
                    self.parser.Parse(block)
                    block = file.read(1 << 20)
                self.parser.Parse(b"", True)
        except EOFError:
            raise InputError("it is cut off: the compressed data ends early.") from None
        except InputError:
            raise
        except (OSError, zlib.error, LookupError, ValueError) as error:
            raise InputError(f"it cannot be read ({error}).") from None
        except expat.ExpatError as error:
            if error.code in ENDS_EARLY:
                raise InputError(
                    f"it is cut off at line {error.lineno}. Did SUMO finish writing it?"
                ) from None
            raise InputError(f"it is not well-formed SUMO FCD XML ({error}).") from None

    def _root(self, name: str, _: dict[str, str]) -> None:
        self.root = name
        self.parser.StartElementHandler = self._element

    def _element(self, name: str, fields: dict[str, str]) -> None:
        try:
            if name == "vehicle" and self.time_s is not None:
                self.samples.extend((self.time_s, float(fields["x"]), float(fields["y"])))
                self.vehicle.append(self.numbers.setdefault(fields["id"], len(self.numbers)))
                self.speeds_m_s += float(fields.get("speed", 0))
            elif name == "timestep":
                self.time_s = _seconds(fields["time"])
                if len(self.vehicle) > MOST_SAMPLES:
                    raise ValueError(f"the limit is {MOST_SAMPLES:,} samples")
        except (KeyError, ValueError) as error:
            cause = f"it has no {error} attribute" if isinstance(error, KeyError) else error
            raise InputError(
                f"<{name}> at line {self.parser.CurrentLineNumber}: {cause}."
            ) from None

    def _comment(self, text: str) -> None:
        self.declares_degrees |= bool(GEO_OPTION.search(text))

    def _entity(self, name: str, *_: object) -> None:
        raise InputError(f"it declares the XML entity '{name}', which SUMO never does.")
