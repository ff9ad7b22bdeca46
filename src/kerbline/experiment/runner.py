"""`kerbline.run`. A wrong setting is refused here, before any large library is imported."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kerbline import plugins
from kerbline.errors import InputError
from kerbline.experiment import spec

if TYPE_CHECKING:
    from kerbline.experiment.folder import Run


def run(
    experiment: str | Path = "uav",
    *,
    trace: str | Path | None = None,
    methods: Sequence[str] | None = None,
    seeds: int | None = None,
    settings: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    jobs: int | None = 1,
    scheduler: str | None = None,
    overwrite: bool = False,
    quiet: bool = False,
) -> "Run":
    """Run a preset or a TOML file, or resume it, and write its report.

    `settings` takes dotted keys. `jobs=None` chooses a number of processes to suit the machine,
    and `scheduler` is the address of a Dask cluster to use instead. All input is checked before
    anything is written or trained. If cells fail, the error comes after the rest are done.
    """
    named = {"traffic.trace": trace, "methods": methods, "seeds": seeds}
    changes = dict(settings or {}) | {
        key: value for key, value in named.items() if value is not None
    }
    resolved = spec.load(experiment, changes)
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs = {jobs}: should be at least 1.")
    if scheduler is not None and jobs not in (None, 1):
        raise InputError("Give --jobs or --scheduler, not both: a cluster has its own workers.")
    if overwrite and out is None:
        raise InputError("--overwrite needs --out, to name the run that it replaces.")
    from kerbline.experiment.execution import execute

    with plugins.looking_in(resolved.outline.code_folder):
        return execute(resolved, out, jobs, scheduler, overwrite, quiet)
