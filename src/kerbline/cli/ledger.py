"""`kerbline ledger`: run, use and check a HotStuff ledger."""

import json
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kerbline.cli.printing import CHECK_FAILED, AsJson, in_a_line, print_facts
from kerbline.errors import InputError

if TYPE_CHECKING:
    from kerbline.consensus.network.cluster import Cluster

app = typer.Typer(no_args_is_help=True, help="Run, use and check a HotStuff ledger.")

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The cluster's folder.")]
ClientName = Annotated[str, typer.Option("--client", metavar="NAME", help="Whose key to use.")]


@app.command()
def init(
    folder: Folder,
    replicas: Annotated[int | None, typer.Option(metavar="N", help="Default: 4.")] = None,
    base_port: Annotated[int, typer.Option(metavar="P", help="Replica I takes P + I.")] = 7400,
    hosts: Annotated[
        str, typer.Option(metavar="A,B", help="One for each replica. Default: loopback.")
    ] = "",
) -> None:
    """Make keys and settings for a cluster and one client."""
    from kerbline.consensus.network.cluster import Cluster

    names = hosts.replace(",", " ").split()
    size = (len(names) or 4) if replicas is None else replicas
    with _failures():
        Cluster.create(folder, size, base_port, names)
    print(f"Start replicas 0 to {size - 1} with: kerbline ledger node {folder} --id I")


@app.command()
def register(
    folder: Folder, name: Annotated[str, typer.Argument(help="The client's name.")]
) -> None:
    """Make a key for another client."""
    cluster = _open(folder).register(name)
    print(f"The key is {cluster.key_path(name)}. Restart each replica with the new cluster.toml.")


@app.command()
def node(
    folder: Folder,
    index: Annotated[int, typer.Option("--id", metavar="I", help="Counted from 0.")],
    listen: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Default: its host in cluster.toml.")
    ] = None,
) -> None:
    """Run one replica until it is stopped."""
    from kerbline.consensus.network.node import run

    with _failures():
        run(_open(folder), index, listen, _say)


@app.command()
def submit(
    folder: Folder,
    file: Annotated[Path, typer.Argument(help="UTF-8 text, a transaction a line.")],
    label: Annotated[
        str, typer.Option(metavar="TEXT", help="A new label commits earlier lines anew.")
    ] = "",
    timeout: Annotated[float, typer.Option(metavar="S", help="For each next receipt.")] = 15.0,
    name: ClientName = "client",
) -> None:
    """Commit a file's lines, and print a receipt for each. Running it again commits none twice."""
    from kerbline.consensus.network.client import Client
    from kerbline.consensus.network.lines import read_lines

    lines = read_lines(file)
    numbers, earlier = list(lines), 0
    advice = " Submit the file again to finish: no line commits twice."
    with _failures(advice), Client(folder, name, timeout) as client:
        for receipt in client.send(client.sign(lines.values(), label)):
            when = "new" if receipt.is_new else "earlier"
            where = f"line {numbers[receipt.number]}\tblock {receipt.block}"
            print(f"{where}\t{receipt.id.hex()}\t{when}", flush=True)
            earlier += not receipt.is_new
    if earlier:
        _say(
            f"{earlier:,} of {len(lines):,} lines were in the ledger already, and were not added "
            "again. To commit them anew, give a new --label."
        )


@app.command()
def status(folder: Folder, name: ClientName = "client", as_json: AsJson = False) -> None:
    """Ask each replica where it stands. Fails if too few answer for a commit."""
    from msgspec.structs import asdict

    from kerbline.consensus.network.client import Client, NoQuorumError

    with _failures(), Client(folder, name) as client:
        answers = [each and asdict(each) for each in client.status()]
        if as_json:
            print(json.dumps({"replicas": answers}))
        else:
            for index, facts in enumerate(answers):
                print(f"replica {index}: {in_a_line(facts) if facts else 'no answer'}")
        answering, quorum = len(answers) - answers.count(None), client.cluster.committee.quorum
        if answering < quorum:
            raise NoQuorumError(
                f"No quorum: {answering} replicas answer, and a commit needs {quorum}."
            )


@app.command()
def show(folder: Folder) -> None:
    """Print the block and text of each committed transaction, from the chains on this host."""
    with _failures():
        for height, payload in _open(folder).read():
            print(height, _on_one_line(payload), sep="\t")


@app.command()
def verify(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A cluster's folder or a run's.")],
    as_json: AsJson = False,
) -> None:
    """Check the stored ledgers offline, and name the first bad block."""
    from kerbline.consensus.network.cluster import SETTINGS

    with _failures():
        counts = _open(folder).verify() if (folder / SETTINGS).exists() else _verify_run(folder)
    print_facts(counts, as_json)


@app.command()
def bench(
    transactions: Annotated[int, typer.Option(metavar="N", min=2)] = 50_000,
    size: Annotated[int, typer.Option(metavar="BYTES", min=0, help="Of each payload.")] = 1024,
    replicas: Annotated[int, typer.Option(metavar="N")] = 4,
    window: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Transactions on their way at once.")
    ] = None,
    disk: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", exists=True, file_okay=False, help="Default: the temporary folder."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Measure a new cluster on this host, with TLS and fsync on."""
    from kerbline.consensus.network.bench import measure
    from kerbline.consensus.network.client import WINDOW

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the replicas end too
    with _failures():
        print_facts(measure(transactions, size, replicas, window or WINDOW, disk), as_json)


def _verify_run(folder: Path) -> dict[str, int]:
    from kerbline.consensus import audit
    from kerbline.experiment.folder import MANIFEST, altered_files
    from kerbline.ledger.store import AuditError

    counts = audit.ledgers_under(folder)
    if (folder / MANIFEST).is_file() and (altered := altered_files(folder)):
        raise AuditError(f"{altered[0]} is missing, or differs from what the run stored.")
    if counts is None:
        raise InputError(
            f"There is no ledger in {folder}: no cluster.toml, and no run that kept one."
        )
    return counts


def _open(folder: Path) -> "Cluster":
    from kerbline.consensus.network.cluster import Cluster

    return Cluster.open(folder)


@contextmanager
def _failures(advice: str = "") -> Iterator[None]:
    from kerbline.ledger.store import LedgerError

    try:
        yield
    except LedgerError as error:
        _say(f"kerbline: {error}{advice}")
        raise typer.Exit(CHECK_FAILED) from None


def _on_one_line(payload: bytes) -> str:
    """Escapes what could pass for another row, or steer a terminal."""
    text = payload.decode(errors="backslashreplace")
    return "".join(c if c.isprintable() or c == "\t" else ascii(c)[1:-1] for c in text)


def _say(words: str) -> None:
    print(words, file=sys.stderr, flush=True)
