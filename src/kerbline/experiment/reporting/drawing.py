"""How figures look, and how they reach the page and the run's folder."""

import base64
import io
from itertools import cycle
from pathlib import Path
from typing import Any

from kerbline.experiment.plan import Part
from kerbline.findings import Exhibit

# Paul Tol's muted scheme, which colour-blind readers can tell apart, and a grey.
PALETTE = (
    *("#332288", "#88CCEE", "#AA4499", "#44AA99", "#882255"),
    *("#999933", "#CC6677", "#888888", "#DDCC77", "#117733"),
)
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.hashsalt": "kerbline",
}

Shown = list[tuple[Exhibit, str]]  # each with its image for the page


def colours(part: Part) -> dict[str, str]:
    """A method keeps its colour from run to run, where the palette has one for each."""
    known = part.system.config.METHODS
    kept = dict(zip(known, PALETTE, strict=False)) if len(known) <= len(PALETTE) else {}
    taken = {kept.get(method) for method in part.methods}
    spare = cycle([colour for colour in (*PALETTE, "#000000") if colour not in taken])
    return {method: kept.get(method) or next(spare) for method in part.methods}


def shown(exhibits: list[Exhibit], folder: Path | None, suffix: str) -> Shown:
    """A folder also gets each as PDF, with what it draws as CSV."""
    if folder:
        folder.mkdir(exist_ok=True)
        for name, _, _, figure, data in exhibits:
            figure.savefig(folder / f"{name}{suffix}.pdf")
            figure.set_layout_engine("none")  # the layout is the slow part, and it is done
            if data is not None:
                data.write_csv(folder / f"{name}{suffix}.csv")
    return [(exhibit, _svg(exhibit)) for exhibit in exhibits]


def _svg(exhibit: Exhibit) -> str:
    drawn = io.BytesIO()
    exhibit.figure.savefig(drawn, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Type"]))
    return f"data:image/svg+xml;base64,{base64.b64encode(drawn.getvalue()).decode()}"
