"""Doing jobs on this machine, in this process or in several."""

import ctypes
import multiprocessing
import os
import signal
import threading
from collections import Counter
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from kerbline.experiment.jobs import Failure, Job, Outcome
from kerbline.experiment.plan import Cell

MOST_DEFAULT_JOBS = 4  # each holds a replay in memory
REFRESH_S = 0.2
KILLED = Failure("Its process was killed, perhaps for lack of memory. Fewer --jobs need less.")

Work = Mapping[Cell, tuple[Job, Any]]  # each job with its setup
Outcomes = Generator[tuple[Cell, Outcome], None, None]
Show = Callable[[Cell, float], None]

_fraction: ctypes.c_double  # in a worker: how much of its job is done


def outcomes(work: Work, show: Show, *, processes: int | None) -> Outcomes:
    processes = min(processes or _default_processes(work), len(work))
    if processes > 1:
        yield from _in_processes(work, show, processes)
        return
    for cell, (job, setup) in work.items():
        show(cell, 0.0)
        yield cell, job(setup, partial(show, cell))


def _default_processes(work: Work) -> int:
    """Networks this small gain more from a process a core than from threads. A GPU takes one."""
    slow = sum(job.is_slow for job, _ in work.values())
    if (wanted := min(len(_cores()), slow, MOST_DEFAULT_JOBS)) <= 1:
        return 1
    import jax

    return wanted if jax.default_backend() == "cpu" else 1


def _cores() -> list[int]:
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


class _Worker:
    """A pool of one process, so that its death costs one job, and on cores of its own."""

    def __init__(self, cores: list[int], lifeline: Connection) -> None:
        context = multiprocessing.get_context("spawn")
        self.fraction = context.RawValue(ctypes.c_double)
        self.start = partial(
            ProcessPoolExecutor, 1, context, _start, (cores, self.fraction, lifeline)
        )
        self.pool = self.start()
        self.method: str | None = None

    def submit(self, job: Job, setup: Any) -> Future[Outcome]:
        self.fraction.value, self.method = 0.0, job.method
        try:
            return self.pool.submit(job, setup, _advance)
        except BrokenProcessPool:
            self.pool = self.start()
            return self.pool.submit(job, setup, _advance)


def _in_processes(work: Work, show: Show, count: int) -> Outcomes:
    lifeline, held_end = multiprocessing.Pipe(duplex=False)
    cores, waiting = _cores(), dict(work)
    shares = [cores[n::count] if count <= len(cores) else cores for n in range(count)]
    workers = [_Worker(share, lifeline) for share in shares]
    busy: dict[Future[Outcome], tuple[_Worker, Cell]] = {}

    def hand_out(worker: _Worker) -> None:
        if waiting:
            cell = _next_for(worker, workers, waiting)
            busy[worker.submit(*waiting.pop(cell))] = worker, cell

    try:
        for worker in workers:
            hand_out(worker)
        while busy:
            for worker, cell in busy.values():
                show(cell, worker.fraction.value)
            for future in wait(busy, REFRESH_S, FIRST_COMPLETED).done:
                worker, cell = busy.pop(future)
                hand_out(worker)
                yield cell, _outcome(future)
    finally:
        if busy:
            held_end.close()
        for worker in workers:
            worker.pool.shutdown()


def _next_for(worker: _Worker, workers: list[_Worker], waiting: Work) -> Cell:
    """Slow jobs first. A method stays with the worker that compiled it, while others have work."""
    holders = Counter(other.method for other in workers if other is not worker)

    def order(cell: Cell) -> tuple[bool, bool, int]:
        return not waiting[cell][0].is_slow, cell.method != worker.method, holders[cell.method]

    return min(waiting, key=order)


def _outcome(future: Future[Outcome]) -> Outcome:
    try:
        return future.result()
    except BrokenProcessPool:
        return KILLED


def _advance(fraction: float) -> None:
    _fraction.value = fraction


def _start(cores: list[int], fraction: ctypes.c_double, lifeline: Connection) -> None:
    global _fraction
    _fraction = fraction
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, cores)

    def end_with_parent() -> None:
        """The pipe closes when the parent gives up or is killed."""
        with suppress(EOFError):
            lifeline.recv()
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
