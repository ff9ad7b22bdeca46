"""The report: one offline page, with its figures and tables also as files."""

import base64
import io
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib as mpl
from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from kerbline.errors import InputError
from kerbline.experiment.folder import Run, open_run
from kerbline.experiment.reporting import tables
from kerbline.experiment.reporting.comparison import Comparison
from kerbline.experiment.reporting.verdict import verdict
from kerbline.findings import Evidence, Exhibit
from kerbline.uav import figures, reading
from kerbline.uav.animation import animation
from kerbline.uav.config import METHODS

# Paul Tol's muted scheme, which colour-blind readers can tell apart, and a grey.
PALETTE = "#332288 #88CCEE #AA4499 #44AA99 #882255 #999933 #CC6677 #888888 #DDCC77 #117733"
COLOURS = dict(zip(METHODS, PALETTE.split(), strict=True))
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.hashsalt": "kerbline",
}

TEMPLATES = Environment(
    loader=PackageLoader("kerbline.experiment.reporting"),
    autoescape=select_autoescape(["html"]),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def report(*runs: str | Path | Run, out: str | Path | None = None) -> Path:
    """Rebuild one run's report in its folder, or put several runs side by side on one page."""
    opened = [open_run(run) for run in runs]
    if not opened:
        raise InputError("Name at least one run.")
    for run in opened:
        if missing := sum(not run.has(cell) for cell in run.experiment.cells):
            raise InputError(f"{run.path} lacks {missing} cells. Its `kerbline run` resumes it.")
    try:
        if len(opened) == 1 and out is None:
            return rebuild(opened[0])
        page = Path(out or "comparison.html")
        if page.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"--out names the page, such as comparison.html, and not '{page}'.")
        page.write_text(_page(opened, save_files=False), "utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {error.filename}: {error.strerror}.") from None
    return page


def rebuild(run: Run) -> Path:
    """Write `metrics.csv`, the figures, the tables and the page from the run's cells."""
    run.metrics.write_csv(run.path / "metrics.csv")
    page = run.path / "report.html"
    page.write_text(_page([run], save_files=True), "utf-8")
    return page


def in_words(run: Run) -> str:
    return "\n".join(
        "\n".join(
            filter(None, [comparison.label and f"[{comparison.label}]", *verdict(comparison)])
        )
        for comparison in _comparisons(run)
    )


def _comparisons(run: Run) -> list[Comparison]:
    return [Comparison(run, point) for point in range(len(run.experiment.points))]


def _page(runs: list[Run], save_files: bool) -> str:
    names = [run.path.resolve().name for run in runs]
    sections = []
    for run, name in zip(runs, names, strict=True):
        name = name if names.count(name) == 1 else f"{name} ({run.path})"
        for comparison in _comparisons(run):
            title = ", ".join(filter(None, [name if len(runs) > 1 else "", comparison.label]))
            with mpl.rc_context(STYLE):
                sections.append(_section(comparison, save_files) | {"title": title})
    return TEMPLATES.get_template("report.html").render(
        title=runs[0].experiment.plan.name if len(runs) == 1 else "Runs side by side",
        sections=sections,
        methods=list(dict.fromkeys(m for run in runs for m in run.experiment.plan.methods)),
        purposes=reading.PURPOSES,
    )


def _section(comparison: Comparison, save_files: bool) -> dict[str, Any]:
    run, point = comparison.run, comparison.point
    study = run.experiment.points[point].study
    evidence = Evidence(
        partial(run.table, point=point),
        {m: [cell["notes"] for cell in cells.values()] for m, cells in comparison.results.items()},
        {method: COLOURS[method] for method in comparison.methods},
    )
    exhibits = figures.exhibits(study, evidence)
    formatted = {"summary": tables.summary(comparison), "paired": tables.differences(comparison)}
    if save_files:
        _save_files(comparison, exhibits, formatted)
    return formatted | {
        "verdict": verdict(comparison),
        "on_time": {
            method: tables.entry(comparison.estimate(method, reading.ON_TIME), ".3f")
            for method in comparison.methods
        },
        "seeds": len(run.experiment.seeds),
        "facts": reading.facts(study, evidence),
        "exhibits": [(exhibit, _svg(exhibit)) for exhibit in exhibits],
        "playback": animation(study, evidence),
        "settings": run.experiment.to_toml(),
    }


def _save_files(
    comparison: Comparison, exhibits: list[Exhibit], formatted: dict[str, tables.Table]
) -> None:
    run = comparison.run
    suffix = f"-point-{comparison.point}" if run.experiment.sweep else ""
    for folder in ("figures", "tables"):
        (run.path / folder).mkdir(exist_ok=True)
    for exhibit in exhibits:
        exhibit.figure.savefig(run.path / "figures" / f"{exhibit.name}{suffix}.pdf")
    for name, frame in {
        "summary": comparison.summary(),
        "paired": comparison.differences(),
    }.items():
        frame.write_csv(run.path / "tables" / f"{name}{suffix}.csv")
        latex = TEMPLATES.get_template("table.tex").render(table=formatted[name])
        (run.path / "tables" / f"{name}{suffix}.tex").write_text(latex, "utf-8")


def _svg(exhibit: Exhibit) -> str:
    drawn = io.BytesIO()
    exhibit.figure.savefig(drawn, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Type"]))
    return f"data:image/svg+xml;base64,{base64.b64encode(drawn.getvalue()).decode()}"
