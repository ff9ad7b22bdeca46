"""One cell's work. It reads and writes no file of the run, so any machine can do it."""

import platform
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from kerbline import plugins
from kerbline.errors import InputError
from kerbline.experiment import provenance
from kerbline.experiment.compilation import cache_compilations, call_directly
from kerbline.experiment.systems import System

if TYPE_CHECKING:
    from kerbline.findings import Result


class Done(NamedTuple):
    result: "Result"
    seconds: float
    device: str


class Failure(NamedTuple):
    cause: str  # on one line
    traceback: str = ""
    wrong_input: bool = False

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        wrong_input = isinstance(error, InputError)
        cause = str(error) if wrong_input else plugins.describe(error)
        return cls(cause, "".join(traceback.format_exception(error)), wrong_input)


Outcome = Done | Failure


@dataclass(frozen=True)
class Job:
    system: System
    method: str
    seed: int
    versions: dict[str, str]
    code_sha256: dict[str, str | None]

    @property
    def is_slow(self) -> bool:
        return self.method in self.system.config.SLOW_METHODS or plugins.is_name(self.method)

    def __call__(self, setup: Any, advance: Callable[[float], None] = lambda _: None) -> Outcome:
        """`advance` hears the fraction that is done."""
        import jax

        cache_compilations()
        call_directly()
        started = time.perf_counter()
        try:
            self._check_software()
            result = self.system.methods.run(setup, self.method, self.seed, advance)
        except (Exception, SystemExit) as error:
            return Failure.of(error)
        device = f"{jax.devices()[0].device_kind} ({platform.machine()})"
        return Done(
            result._replace(files=dict(result.files)), time.perf_counter() - started, device
        )

    def _check_software(self) -> None:
        """The manifest speaks for every cell, wherever it ran."""
        for name, found in provenance.versions().items():
            if found != (wanted := self.versions[name]):
                raise InputError(f"Its worker has {name} {found}. Install {name} {wanted} there.")
        for name, digest in provenance.code_sha256(self.code_sha256).items():
            if digest != self.code_sha256[name]:
                raise InputError(f"The file of {name} is not the one that the run began with.")
