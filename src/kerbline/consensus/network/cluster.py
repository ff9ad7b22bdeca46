"""A cluster's folder: public settings in `cluster.toml`, and a folder for each private key."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Self

import tomli_w
from pydantic import AfterValidator, Field, ValidationError

from kerbline.consensus import audit, transactions, wire
from kerbline.consensus.committee import SMALLEST, Committee
from kerbline.consensus.durable import DurableChain
from kerbline.consensus.network import keys
from kerbline.consensus.pool import Limits
from kerbline.errors import InputError, suggest
from kerbline.ledger.signing import Signer
from kerbline.ledger.store import AuditError, Store
from kerbline.settings import Settings

FORMAT_VERSION = 1
SETTINGS, FIRST_CLIENT = "cluster.toml", "client"
LOOPBACK, BASE_PORT, LARGEST = "127.0.0.1", 7400, 200
HOST = r"^(([\w-]{1,63}\.)*[\w-]{1,63}\.?|\w*:\w*:[\w:.%]*)$"  # a name, IPv4 or IPv6


def _readable(certificate: str) -> str:
    keys.public_key(certificate)
    return certificate


class Identity(Settings):
    certificate: Annotated[str, AfterValidator(_readable)]


class Member(Identity):
    host: Annotated[str, Field(pattern=HOST)]
    port: Annotated[int, Field(ge=1, le=65535)]


class Layout(Settings):
    format_version: int = FORMAT_VERSION
    timeout_s: Annotated[float, Field(ge=0.01, le=3600)] = 0.5
    block_transactions: Annotated[int, Field(ge=1, le=10_000)] = Limits().block_transactions
    pool_transactions: Annotated[int, Field(ge=1)] = Limits().pool_transactions
    replicas: Annotated[list[Member], Field(min_length=SMALLEST, max_length=LARGEST)]
    clients: dict[str, Identity] = Field(default_factory=dict)


@dataclass(frozen=True)
class Cluster:
    folder: Path
    layout: Layout

    @classmethod
    def open(cls, folder: str | Path) -> Self:
        path = Path(folder).expanduser() / SETTINGS
        if not path.is_file():
            raise InputError(f"{folder} has no {SETTINGS}. Make one with `kerbline ledger init`.")
        try:
            table = tomllib.loads(path.read_text("utf-8-sig"))
            if table.get("format_version", 0) > FORMAT_VERSION:
                raise ValueError("it was written by a newer Kerbline")
            cluster = cls(path.parent, Layout(**table))
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(
                f"{path}: {'.'.join(map(str, first['loc']))}: {first['msg']}."
            ) from None
        except (OSError, TypeError, ValueError) as error:
            raise InputError(f"Cannot read {path}: {error}.") from None
        if len(set(cluster.committee.keys)) < len(cluster.layout.replicas):
            raise InputError(f"{path} gives two replicas the same certificate.")
        return cluster

    @classmethod
    def create(
        cls, folder: Path, replicas: int = 4, base_port: int = BASE_PORT, hosts: Sequence[str] = ()
    ) -> Self:
        """New keys and empty chains, in a folder that is missing or empty."""
        hosts = hosts or [LOOPBACK] * min(replicas, LARGEST)
        if not SMALLEST <= replicas <= LARGEST:
            raise InputError(f"--replicas must be from {SMALLEST} to {LARGEST}, not {replicas}.")
        if not 1 <= base_port <= 65536 - replicas:
            raise InputError(f"--base-port must be from 1 to {65536 - replicas}, not {base_port}.")
        if len(hosts) != replicas or not all(re.fullmatch(HOST, host) for host in hosts):
            raise InputError(f"--hosts must be {replicas} names or addresses, without ports.")
        try:
            if folder.exists() and any(folder.iterdir()):
                raise InputError(f"{folder} is not empty. Keys are never overwritten.")
            folder.mkdir(parents=True, exist_ok=True)
            members = [
                Member(certificate=keys.create(_key(folder, i)), host=host, port=base_port + i)
                for i, host in enumerate(hosts)
            ]
            settings = Layout(replicas=members).model_dump(exclude={"clients"})
            (folder / SETTINGS).write_text(tomli_w.dumps(settings), "utf-8")
        except OSError as error:
            raise InputError(f"Cannot write to {folder}: {error.strerror}.") from None
        cluster = cls.open(folder)
        for index in range(replicas):
            DurableChain(cluster.store_path(index), cluster.committee).store.close()
        return cluster.register(FIRST_CLIENT)

    def register(self, name: str) -> Self:
        """Make a key for a new client. Replicas let it in once they have been restarted."""
        if not re.fullmatch(r"[A-Za-z0-9][\w-]{0,63}", name):
            raise InputError(f"A client's name takes letters, digits, - and _, unlike '{name}'.")
        if name in self.layout.clients:
            raise InputError(f"There is a client '{name}' already. Keys are never overwritten.")
        try:
            table = {"clients": {name: {"certificate": keys.create(self.key_path(name))}}}
            with (self.folder / SETTINGS).open("a", encoding="utf-8") as file:
                file.write(f"\n{tomli_w.dumps(table)}")
        except OSError as error:
            raise InputError(f"Cannot write {error.filename}: {error.strerror}.") from None
        return self.open(self.folder)

    @cached_property
    def committee(self) -> Committee:
        return Committee(tuple(keys.public_key(each.certificate) for each in self.layout.replicas))

    def signer(self, who: int | str) -> Signer:
        """The private key of a replica, by its index, or of a client, by its name."""
        known: dict[int | str, Identity] = dict(
            [*enumerate(self.layout.replicas), *self.layout.clients.items()]
        )
        if who in known:
            return keys.load(self.key_path(who), known[who].certificate)
        if isinstance(who, int):
            raise InputError(f"--id must be from 0 to {len(self.layout.replicas) - 1}, not {who}.")
        raise InputError(f"There is no client '{who}'. {suggest(who, self.layout.clients)}")

    def key_path(self, who: int | str) -> Path:
        return _key(self.folder, who)

    def store_path(self, index: int) -> Path:
        return self.key_path(index).with_name("chain.sqlite")

    def stores(self) -> list[Path]:
        """The chains of the replicas whose folders are on this host."""
        paths = map(self.store_path, range(len(self.layout.replicas)))
        if not (here := [path for path in paths if path.parent.is_dir()]):
            raise InputError(f"{self.folder} holds no replica's folder, so there is no chain here.")
        return here

    def verify(self) -> dict[str, int]:
        if missing := [path for path in self.stores() if not path.is_file()]:
            raise AuditError(f"{missing[0]} is missing, and with it every block from block 1.")
        return audit.replicas(self.committee, self.stores())

    def read(self) -> Iterator[tuple[int, bytes]]:
        """The height and payload of each transaction on the longest chain here, unverified."""
        with Store(max(self.stores(), key=_height)) as store:
            for block in map(wire.block_of, store):
                for transaction in block.transactions:
                    yield block.height, transactions.payload(transaction)


def _key(folder: Path, who: int | str) -> Path:
    return folder / (f"replica-{who}" if isinstance(who, int) else f"clients/{who}") / "key.pem"


def _height(path: Path) -> int:
    with Store(path) as store:
        return len(store)
