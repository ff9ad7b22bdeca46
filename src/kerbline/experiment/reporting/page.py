"""The page: a section for each point of each run, under an overview of them all."""

from functools import cache, partial
from pathlib import Path
from typing import Any

import matplotlib as mpl

from kerbline import plugins
from kerbline.experiment.dotted import names_a_file
from kerbline.experiment.folder import Run
from kerbline.experiment.plan import Part, Point
from kerbline.experiment.reporting import drawing, tables
from kerbline.experiment.reporting.templating import TEMPLATES
from kerbline.findings import Evidence, Sweep, Swept
from kerbline.findings.comparison import Comparison

Section = dict[str, Any]


def render(runs: list[Run], save_figures: bool) -> str:
    sections: list[Section] = []
    overview: drawing.Shown = []
    names = _names(runs)
    with mpl.rc_context(drawing.STYLE):
        for run, name in zip(runs, names, strict=True):
            folder = run.path / "figures" if save_figures else None
            for part in run.experiment.parts:
                evidence = _evidence(run, part)
                sections += [_section(run, name, *each, folder) for each in evidence.items()]
                overview += _overview(run, part, evidence, folder)
    return TEMPLATES.get_template("report.html").render(
        title=runs[0].experiment.outline.name if len(runs) == 1 else "Runs side by side",
        sections=sections,
        overview=overview,
        side_by_side=_side_by_side(sections),
        purposes={
            method: _purpose(part, method)
            for run in runs
            for part in run.experiment.parts
            for method in part.methods
        },
        settings={name: run.experiment.to_toml() for run, name in zip(runs, names, strict=True)},
    )


def verdict(point: Point, comparison: Comparison) -> list[str]:
    return [*point.part.system.reading.verdict(comparison), *comparison.failed_in_words()]


def _names(runs: list[Run]) -> list[str]:
    """A lone run needs none."""
    if len(runs) == 1:
        return [""]
    names = [run.path.resolve().name for run in runs]
    both = zip(runs, names, strict=True)
    return [name if names.count(name) == 1 else f"{name} ({run.path})" for run, name in both]


def _evidence(run: Run, part: Part) -> dict[int, Evidence]:
    numbers, colours = run.experiment.points_of(part), drawing.colours(part)
    return {
        n: Evidence(cache(partial(run.table, point=n)), run.comparison(n), colours, len(numbers))
        for n in numbers
    }


def _section(run: Run, name: str, number: int, evidence: Evidence, folder: Path | None) -> Section:
    point, comparison = run.experiment.points[number], evidence.comparison
    system = point.part.system
    section = {
        "title": ", ".join(filter(None, [name, point.label])),
        "comparison": comparison,
        "reading": system.reading,
        "verdict": verdict(point, comparison),
        "summary": tables.summary(comparison),
        "paired": tables.differences(comparison),
        "seeds": len(run.experiment.seeds),
    }
    if not evidence.notes:  # every cell failed
        return section | {"facts": {}, "exhibits": [], "playback": None}
    exhibits = system.figures.exhibits(point.study, evidence)
    return section | {
        "facts": system.reading.facts(point.study, evidence),
        "exhibits": drawing.shown(exhibits, folder, point.part.suffix(number)),
        "playback": system.figures.animation(point.study, evidence),
    }


def _overview(
    run: Run, part: Part, evidence: dict[int, Evidence], folder: Path | None
) -> drawing.Shown:
    points = run.experiment.points
    swept = {n: Swept(points[n].shown, points[n].study, e) for n, e in evidence.items() if e.notes}
    if not (part.sweep and swept):
        return []
    metrics = run.metrics_at(swept).drop("part", strict=False)
    for key in filter(names_a_file, part.sweep):
        short = {points[n].swept[key]: points[n].shown[key] for n in swept}
        metrics = metrics.with_columns(metrics[key].replace(short))
    sweep = Sweep(metrics, drawing.colours(part), list(swept.values()))
    return drawing.shown(part.system.figures.overview(sweep), folder, part.suffix())


def _side_by_side(sections: list[Section]) -> dict[str, tables.Table]:
    by_headline: dict[str, dict[str, Comparison]] = {}
    for section in sections:
        comparisons = by_headline.setdefault(section["reading"].HEADLINE, {})
        comparisons[section["title"]] = section["comparison"]
    return {
        headline: tables.side_by_side(comparisons, next(iter(comparisons.values())).headline)
        for headline, comparisons in by_headline.items()
        if len(comparisons) > 1
    }


def _purpose(part: Part, method: str) -> str:
    if plugins.is_name(method):
        module, _, function = method.partition(":")
        return f"Not part of Kerbline: {function}, from the module {module}."
    return part.system.reading.PURPOSES[method]
