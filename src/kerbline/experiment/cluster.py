"""Doing jobs on a Dask cluster. Setups, the user's modules and results all go over its links."""

import logging
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from kerbline import plugins
from kerbline.errors import FailedCellsError, InputError, missing_extra
from kerbline.experiment.jobs import Failure, Outcome
from kerbline.experiment.workers import Outcomes, Show, Work

try:
    import dask
    from distributed import Client, Future, KilledWorker, Security, UploadFile, as_completed
    from distributed.comm import resolve_address
except ImportError:
    raise missing_extra("cluster", "--scheduler") from None

PATIENCE_S = 5


@contextmanager
def connected(address: str, code: Iterable[str]) -> Iterator[Callable[[Work, Show], Outcomes]]:
    """Workers have the user's modules while this lasts, if each is a single file."""
    files = _single_files(code)
    if address.startswith("tls://") and not Security().get_connection_args("client")["ssl_context"]:
        raise InputError(f"{address} needs certificates: set distributed.comm.tls in Dask.")
    with ExitStack() as stack:
        # A setup travels in the graph, so that the scheduler still has it when a worker dies.
        stack.enter_context(
            dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"})
        )
        # The client logs a traceback for each failure that is reported in words below.
        log = logging.getLogger("distributed.client")
        stack.callback(log.setLevel, log.level)
        log.setLevel(logging.CRITICAL)
        try:
            resolve_address(address)  # a client that is given a malformed one hangs as it closes
            client = stack.enter_context(Client(address, timeout=PATIENCE_S, set_as_default=False))
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
        for file in files:
            plugin = f"{client.id}-{file.name}"
            stack.callback(_withdraw, client, plugin)
            try:
                client.register_plugin(UploadFile(str(file)), plugin)
            except Exception as error:
                cause = plugins.describe(error)
                raise InputError(f"The workers cannot import {file}: {cause}") from None
        yield partial(_outcomes, client)


def _single_files(code: Iterable[str]) -> set[Path]:
    """A package has to be installed on the workers instead."""
    files = set()
    for name in code:
        if (module := name.partition(":")[0]) == "__main__":
            raise InputError(f"A cluster cannot run {name}. Move it to a module of its own.")
        if (file := plugins.source(name)) and file.stem == module:
            files.add(file)
    return files


def _withdraw(client: Client, plugin: str) -> None:
    if client.status == "running":
        client.unregister_worker_plugin(plugin)


def _outcomes(client: Client, work: Work, show: Show) -> Outcomes:
    if work and not client.nthreads():
        logging.getLogger(__name__).warning("The cluster has no workers yet. Waiting for one.")
    setups = {id(setup): setup for _, setup in work.values()}
    sent = {key: client.submit(partial(_same, setup), pure=False) for key, setup in setups.items()}
    cells = {
        client.submit(job, sent[id(setup)], pure=False, priority=int(job.is_slow)): cell
        for cell, (job, setup) in work.items()
    }
    del sent  # workers drop a setup once its cells are done
    for future in as_completed(cells, loop=client.loop):
        yield cells.pop(future), _outcome(future)
        future.release()


def _same(setup: Any) -> Any:
    return setup


def _outcome(future: Future) -> Outcome:
    try:
        return future.result()
    except CancelledError:
        raise FailedCellsError(
            "The scheduler was lost. The same command resumes from the finished cells."
        ) from None
    except KilledWorker:
        return Failure("Each worker that tried it died, perhaps for lack of memory.")
    except Exception as error:
        return Failure.of(error)
