"""Replicas as processes forked from one that has imported Kerbline, which is most of their cost."""

import multiprocessing
import os
import sys

from kerbline.cli import main

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["kerbline.cli", "kerbline.consensus.network.node"])


class Forked:
    """As much of `Popen([python, "-m", "kerbline", ...])` as `LocalCluster` uses."""

    def __init__(self, command, **_):
        heard, said = CONTEXT.Pipe(duplex=False)
        with heard, said:
            self._process = CONTEXT.Process(target=_run, args=(command[2:], said))
            self._process.start()
            self.stderr = os.fdopen(os.dup(heard.fileno()))
        self.kill, self.terminate = self._process.kill, self._process.terminate
        self.wait = self._process.join

    def communicate(self):
        self.wait()
        with self.stderr:
            return None, self.stderr.read()


def _run(arguments, stderr):
    os.dup2(stderr.fileno(), sys.stderr.fileno())
    sys.argv = arguments
    main()
