"""The report: one offline page, with its figures and tables also as files."""

from pathlib import Path

from kerbline.errors import InputError
from kerbline.experiment.folder import Run, open_run
from kerbline.experiment.reporting import page, tables


def report(*runs: str | Path | Run, out: str | Path | None = None) -> Path:
    """Rebuild one run's report in its folder, or put several runs side by side on one page."""
    opened = [open_run(run) for run in runs]
    if not opened:
        raise InputError("Name at least one run.")
    for run in opened:
        if missing := sum(
            not (run.has(cell) or run.failure(cell)) for cell in run.experiment.cells
        ):
            raise InputError(f"{run.path} lacks {missing} cells. Its `kerbline run` resumes it.")
    try:
        if len(opened) == 1 and out is None:
            return rebuild(opened[0])
        path = Path(out or "comparison.html")
        if path.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"--out names the page, such as comparison.html, and not '{path}'.")
        path.write_text(page.render(opened, save_figures=False), "utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {error.filename}: {error.strerror}.") from None
    return path


def rebuild(run: Run) -> Path:
    """Write `metrics.csv`, the figures, the tables and the page from the run's cells."""
    run.metrics.write_csv(run.path / "metrics.csv", null_value="NaN")
    tables.save(run)
    path = run.path / "report.html"
    path.write_text(page.render([run], save_figures=True), "utf-8")
    return path


def in_words(run: Run) -> str:
    lines = []
    for number, point in enumerate(run.experiment.points):
        lines += [f"[{point.label}]"] if point.label else []
        lines += page.verdict(point, run.comparison(number))
    return "\n".join(lines)
