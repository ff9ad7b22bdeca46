"""How long cars stay parked: from a table of stays, a log of events or SUMO's stop output."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float

from kerbline.errors import InputError
from kerbline.world.config import StayTable
from kerbline.world.formats import markup
from kerbline.world.formats.bays import OCCUPIED, Found
from kerbline.world.formats.fields import key
from kerbline.world.formats.files import blaming, existing
from kerbline.world.formats.stay_tables import stays_in_table

LONGEST_S = 366 * 86_400  # databases write dates such as 9999-12-31 for "not yet"


@dataclass(frozen=True)
class Stays:
    duration_s: Float[np.ndarray, "stays"]  # sorted, so that the order of rows changes nothing
    reasons: dict[str, int]  # why rows gave no stay

    @property
    def dropped(self) -> int:
        return sum(self.reasons.values())

    def summary(self) -> dict[str, float]:
        return {
            "stays": len(self.duration_s),
            "median_stay_s": round(float(np.median(self.duration_s)), 3),
            "dropped": self.dropped,
        }


def read_stays(path: str | Path, table: StayTable | None = None) -> Stays:
    """Vacancies and bus stops are never stays."""
    path = existing("parking file", path)
    with blaming(f"Cannot use the parking file {path}"):
        if path.is_file() and markup.is_xml(path):
            duration_s, reasons = _from_stops(path)
        else:
            duration_s, reasons = stays_in_table(path, table or StayTable())
        reasons["without a length"] = int((~(duration_s > 0)).sum())
        reasons["longer than a year"] = int((duration_s > LONGEST_S).sum())
        reasons = {reason: count for reason, count in reasons.items() if count}
        duration_s = duration_s[(duration_s > 0) & (duration_s <= LONGEST_S)]
        if not duration_s.size:
            found = ", ".join(f"{reason}: {count:,}" for reason, count in reasons.items()) or 0
            raise InputError(f"it holds no parking stays (rows dropped: {found}).")
    return Stays(np.sort(duration_s.round(3)), reasons)


def _from_stops(path: Path) -> Found:
    durations_s: list[float] = []
    reasons: Counter[str] = Counter()

    def element(name: str, stop: dict[str, str]) -> None:
        if name != "stopinfo":
            return
        if "busStop" in stop or "trainStop" in stop:
            reasons["bus stops"] += 1
        elif "parkingArea" not in stop and key(stop["parking"]) not in OCCUPIED:
            reasons["halts on the road"] += 1
        elif (ended_s := markup.seconds(stop["ended"])) < 0:
            reasons["unfinished"] += 1
        else:
            durations_s.append(ended_s - markup.seconds(stop["started"]))

    root = markup.parse(path, element)
    if not durations_s and not reasons:
        raise InputError(
            f"it has no <stopinfo> element, so it holds no stays (its root is <{root}>; SUMO's "
            "--stop-output writes <stops>)."
        )
    return np.array(durations_s), dict(reasons)
