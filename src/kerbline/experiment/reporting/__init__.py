"""The report: one offline page, with its figures and tables also as files."""

import base64
import io
from functools import cache, partial
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib as mpl
from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from kerbline.errors import InputError
from kerbline.experiment.folder import Run, open_run
from kerbline.experiment.reporting import tables
from kerbline.findings import Evidence, Exhibit, Sweep, Swept
from kerbline.findings.comparison import Comparison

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
    run.metrics.write_csv(run.path / "metrics.csv", null_value="NaN")
    page = run.path / "report.html"
    page.write_text(_page([run], save_files=True), "utf-8")
    return page


def in_words(run: Run) -> str:
    lines = []
    for number, point in enumerate(run.experiment.points):
        lines += [f"[{point.label}]"] if point.label else []
        lines += run.experiment.system.reading.verdict(run.comparison(number))
    return "\n".join(lines)


def _page(runs: list[Run], save_files: bool) -> str:
    names = [run.path.resolve().name for run in runs]
    sections: list[dict[str, Any]] = []
    overview = []
    with mpl.rc_context(STYLE):
        for run, name in zip(runs, names, strict=True):
            name = name if names.count(name) == 1 else f"{name} ({run.path})"
            for number, point in enumerate(run.experiment.points):
                title = ", ".join(filter(None, [name if len(runs) > 1 else "", point.label]))
                sections.append(_section(run, number, save_files) | {"title": title})
            if run.experiment.sweep:
                points = [
                    Swept(*at, _evidence(run, n)) for n, at in enumerate(run.experiment.points)
                ]
                exhibits = run.experiment.system.figures.overview(
                    Sweep(run.metrics, _colours(run), points)
                )
                overview += _shown(exhibits, run.path / "figures" if save_files else None)
    by_headline: dict[str, dict[str, Comparison]] = {}
    for section in sections:
        comparisons = by_headline.setdefault(section["reading"].HEADLINE, {})
        comparisons[section["title"]] = section["comparison"]
    return TEMPLATES.get_template("report.html").render(
        title=runs[0].experiment.plan.name if len(runs) == 1 else "Runs side by side",
        sections=sections,
        overview=overview,
        side_by_side={
            headline: tables.side_by_side(comparisons)
            for headline, comparisons in by_headline.items()
            if len(comparisons) > 1
        },
        purposes={
            method: run.experiment.system.reading.PURPOSES.get(method, "Your own code.")
            for run in runs
            for method in run.experiment.plan.methods
        },
    )


def _section(run: Run, point: int, save_files: bool) -> dict[str, Any]:
    experiment, comparison = run.experiment, run.comparison(point)
    system, study = experiment.system, experiment.points[point].study
    evidence = _evidence(run, point)
    formatted = {"summary": tables.summary(comparison), "paired": tables.differences(comparison)}
    suffix = f"-point-{point}" if experiment.sweep else ""
    if save_files:
        _save_tables(comparison, formatted, run.path / "tables", suffix)
    exhibits = system.figures.exhibits(study, evidence)
    return formatted | {
        "comparison": comparison,
        "reading": system.reading,
        "verdict": system.reading.verdict(comparison),
        "seeds": len(experiment.seeds),
        "facts": system.reading.facts(study, evidence),
        "exhibits": _shown(exhibits, run.path / "figures" if save_files else None, suffix),
        "playback": system.figures.animation(study, evidence),
        "settings": experiment.to_toml(),
    }


def _evidence(run: Run, point: int) -> Evidence:
    table = cache(partial(run.table, point=point))
    return Evidence(table, run.comparison(point), _colours(run), len(run.experiment.points))


def _colours(run: Run) -> dict[str, str]:
    """A method keeps its colour from run to run, where the palette has one for each."""
    methods, known = run.experiment.plan.methods, run.experiment.system.config.METHODS
    colours = dict(zip(known if len(known) <= len(PALETTE) else methods, cycle(PALETTE)))
    return {method: colours.get(method, "#000000") for method in methods}


def _save_tables(
    comparison: Comparison, formatted: dict[str, tables.Table], folder: Path, suffix: str
) -> None:
    folder.mkdir(exist_ok=True)
    frames = {"summary": comparison.summary(), "paired": comparison.differences()}
    for name, frame in frames.items():
        frame.write_csv(folder / f"{name}{suffix}.csv")
        latex = TEMPLATES.get_template("table.tex").render(table=formatted[name])
        (folder / f"{name}{suffix}.tex").write_text(latex, "utf-8")


def _shown(
    exhibits: list[Exhibit], folder: Path | None, suffix: str = ""
) -> list[tuple[Exhibit, str]]:
    """Each exhibit with its image for the page. A folder also gets them as PDF."""
    if folder:
        folder.mkdir(exist_ok=True)
        for exhibit in exhibits:
            exhibit.figure.savefig(folder / f"{exhibit.name}{suffix}.pdf")
    return [(exhibit, _svg(exhibit)) for exhibit in exhibits]


def _svg(exhibit: Exhibit) -> str:
    drawn = io.BytesIO()
    exhibit.figure.savefig(drawn, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Type"]))
    return f"data:image/svg+xml;base64,{base64.b64encode(drawn.getvalue()).decode()}"
