"""Doing cells of work, in this process or in several."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.queues import SimpleQueue
from typing import Any

import jax
from platformdirs import user_cache_path

from kerbline.experiment.folder import Run
from kerbline.experiment.progress import Bars
from kerbline.experiment.spec import Cell

MOST_DEFAULT_JOBS = 4  # each holds a replay in memory
REFRESH_S = 0.2

_news: "SimpleQueue[tuple[Cell, float]]"


def _default_jobs(run: Run, cells: list[Cell]) -> int:
    """Networks this small gain more from a process a core than from threads. A GPU takes one."""
    if jax.default_backend() != "cpu":
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    slow = sum(cell.method in run.experiment.system.config.SLOW_METHODS for cell in cells)
    return max(min(cores or 1, slow, MOST_DEFAULT_JOBS), 1)


def work(run: Run, setups: dict[Cell, Any], jobs: int | None, bars: Bars) -> None:
    jobs = jobs or _default_jobs(run, list(setups))
    if jobs == 1:
        for cell, setup in setups.items():
            _do(run, cell, setup, bars.show)
            bars.finish(cell, run.result(cell))
        return
    context = multiprocessing.get_context("spawn")
    news = context.SimpleQueue()
    lifeline, held_end = context.Pipe(duplex=False)
    with ProcessPoolExecutor(jobs, context, _start_worker, (news, lifeline)) as pool:
        try:
            pending = {pool.submit(_do, run, *job, _send): job[0] for job in setups.items()}
            while pending:
                done, _ = wait(pending, REFRESH_S, FIRST_COMPLETED)
                while not news.empty():
                    bars.show(*news.get())
                for future in done:
                    future.result()
                    cell = pending.pop(future)
                    bars.finish(cell, run.result(cell))
        except BaseException:
            held_end.close()
            raise


def cache_compilations() -> None:
    """Keep compiled code between runs, unless the user has told JAX where to."""
    if jax.config.jax_compilation_cache_dir is None:  # type: ignore[attr-defined]
        jax.config.update("jax_compilation_cache_dir", str(user_cache_path("kerbline") / "jax"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def _do(run: Run, cell: Cell, setup: Any, advance: Callable[[Cell, float], None]) -> None:
    cache_compilations()
    started = time.perf_counter()
    advance(cell, 0.0)
    methods = run.experiment.system.methods
    result = methods.run(setup, cell.method, cell.seed, lambda done: advance(cell, done))
    run.save(cell, result, time.perf_counter() - started)


def _send(cell: Cell, done: float) -> None:
    _news.put((cell, done))


def _start_worker(news: "SimpleQueue[tuple[Cell, float]]", lifeline: Connection) -> None:
    global _news
    _news = news
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def end_with_parent() -> None:
        """The pipe closes when the parent gives up or is killed."""
        with suppress(EOFError):
            lifeline.recv()
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
