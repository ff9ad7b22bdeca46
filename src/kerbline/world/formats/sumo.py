"""Running a SUMO scenario for its floating-car data, without writing beside it."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from kerbline.errors import InputError, missing_extra
from kerbline.world.formats import markup
from kerbline.world.formats.samples import MOST_SAMPLES

MOST_BYTES = 80 * MOST_SAMPLES
OTHER_INPUTS = ("load-state", "net", "routes", "additional", "weights", "n", "r", "a", "w")
OUTPUT = "kerbline*.xml"  # a scenario may put a suffix in its name
OPTIONS = {
    "--fcd-output": "kerbline.fcd.xml",
    "--output.format": "xml",
    "--fcd-output.attributes": "x,y,speed",
    "--remote-port": "0",  # or SUMO would wait for a TraCI client
    "--no-step-log": "true",
    "--no-warnings": "true",
    "--xml-validation": "never",
}


def is_scenario(path: Path) -> bool:
    return path.name.lower().endswith((".sumocfg", ".sumo.cfg"))


def inputs_of(scenario: Path) -> list[Path]:
    """Every file that bears on the result: those that it names, those they include, and SUMO."""
    found = [scenario.resolve()]
    for file in found:
        if file == found[0] or (markup.is_xml(file) and markup.mentions(file, b"<include")):
            paths = ((file.parent / name.strip()).resolve() for name in _named_in(file))
            found += [path for path in dict.fromkeys(paths) if path.is_file() and path not in found]
    return [*found, _home() / "bin" / "sumo"]


@contextmanager
def simulated(scenario: Path, in_degrees: bool) -> Iterator[Path]:
    """A file of floating-car data, which lasts as long as the context."""
    with TemporaryDirectory(prefix="kerbline-") as name:
        folder = Path(name).resolve()
        # SUMO puts this before the name of every output, even a detector's. It climbs from
        # wherever that output would go to the root, and then down to our folder.
        prefix = "../" * 64 + folder.relative_to(folder.anchor).as_posix() + "/"
        options = OPTIONS | {"-c": str(scenario.resolve()), "--output-prefix": prefix}
        options |= {"--fcd-output.geo": "true"} if in_degrees else {}
        errors = folder / "kerbline.errors"
        if _run([word for option in options.items() for word in option], folder, errors):
            said = errors.read_text(errors="replace").partition("Error:")[2]
            raise InputError(f"SUMO stopped: {' '.join(said.split())[:300] or 'it gave no cause.'}")
        yield next(folder.glob(OUTPUT))


def _named_in(file: Path) -> list[str]:
    named: list[str] = []

    def element(name: str, fields: dict[str, str]) -> None:
        if name == "include":
            named.append(fields.get("href", ""))
        elif name.endswith(("-file", "-files")) or name in OTHER_INPUTS:
            named.extend(fields.get("value", fields.get("v", "")).split(","))

    markup.parse(file, element)
    return named


def _run(arguments: list[str], folder: Path, errors: Path) -> int:
    home = _home()
    with (
        errors.open("wb") as stderr,
        subprocess.Popen(
            [home / "bin" / "sumo", *arguments],
            cwd=folder,
            env=os.environ | {"SUMO_HOME": str(home), "PROJ_LIB": str(home / "data" / "proj")},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=stderr,
        ) as process,
    ):
        try:
            while sum(output.stat().st_size for output in folder.glob(OUTPUT)) <= MOST_BYTES:
                with suppress(subprocess.TimeoutExpired):
                    return process.wait(1)
            raise InputError(f"it makes over {MOST_SAMPLES:,} samples. Give it an earlier <end>.")
        finally:
            process.kill()


def _home() -> Path:
    if not (spec := find_spec("sumo")) or not spec.origin:
        raise missing_extra("sumo", "running it")
    return Path(spec.origin).parent
