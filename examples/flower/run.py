"""The reputation defence on a real Flower server, with four client processes, one malicious.

Install the `flower` extra, then: python examples/flower/run.py
Everything listens on loopback, and is gone when this ends. It needs Linux or macOS.
"""

import os
import signal
import socket
import subprocess
import sys
import sysconfig
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from shutil import which
from tempfile import TemporaryDirectory

from kerbline.errors import missing_extra

HOST, CLIENTS, MALICIOUS = "127.0.0.1", 4, 3
PATH = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
SETTINGS = {
    "FLWR_TELEMETRY_ENABLED": "0",
    "FLWR_DISABLE_UPDATE_CHECK": "1",
    "FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION": "1",
    "no_proxy": HOST,
    "PATH": PATH,
}


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in held]


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def start(stack: ExitStack, home: Path, command: list[str], quiet: bool = True) -> subprocess.Popen:
    """In a process group of its own, which ends with `stack`: Flower's programs start others."""
    home.mkdir(exist_ok=True)
    environment = os.environ | SETTINGS | {"FLWR_HOME": str(home), "TMPDIR": str(home)}
    log = stack.enter_context((home / "log").open("w")) if quiet else None
    process = subprocess.Popen(
        command, env=environment, cwd=home, stdout=log, stderr=log, start_new_session=True
    )
    stack.callback(stop, process)
    return process


def stop(process: subprocess.Popen) -> None:
    with suppress(ProcessLookupError, PermissionError):  # Linux and macOS, if it has ended
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def federate(stack: ExitStack, folder: Path) -> int:
    port, *client_ports = free_ports(1 + CLIENTS)
    address, services = f"{HOST}:{port}", {}

    def serve(name: str, command: str, *more: str) -> None:
        services[name] = start(stack, folder / name, [*command.split(), "--insecure", *more])

    def pause() -> None:
        time.sleep(0.1)
        for name, process in services.items():
            if process.poll() is not None:
                sys.exit(f"The {name} stopped:\n{(folder / name / 'log').read_text()}")

    serve("server", f"flower-superlink --host {HOST} --port {port} --isolation process")
    while not listening(port):
        pause()
    serve("executor", f"flower-superexec --runtime-api-address {address}")
    for client, own in enumerate(client_ports):
        command = f"flower-supernode --superlink {address} --host {HOST} --port {own}"
        config = f"client={client} malicious={str(client == MALICIOUS).lower()}"
        serve(f"client {client}", command, "--node-config", config)

    (folder / "config.toml").write_text(f'[superlink.own]\naddress = "{address}"\ninsecure = true')
    app = str(Path(__file__).resolve().parent)
    run = start(stack, folder, ["flwr", "run", app, "own", "--stream"], quiet=False)
    while run.poll() is None:
        pause()
    return run.returncode


if __name__ == "__main__":
    if not which("flower-superlink", path=PATH):
        sys.exit(str(missing_extra("flower", "This example")))
    for ending in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    print(f"Starting a server and {CLIENTS} clients. Client {MALICIOUS} is malicious.", flush=True)
    with TemporaryDirectory() as folder, ExitStack() as stack:
        sys.exit(federate(stack, Path(folder)))
