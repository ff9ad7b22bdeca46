"""The Python client: it signs payloads, sends them to every replica, and returns receipts."""

import secrets
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from hashlib import sha256
from itertools import count, islice
from pathlib import Path
from time import monotonic
from typing import NamedTuple, Self

from kerbline.consensus import transactions
from kerbline.consensus.network.cluster import FIRST_CLIENT, Cluster
from kerbline.consensus.network.requests import BATCH_TRANSACTIONS, PAYLOAD_BYTES, Status
from kerbline.consensus.network.session import Pending, Session
from kerbline.consensus.transactions import NONCE_BYTES
from kerbline.errors import InputError
from kerbline.ledger.store import LedgerError

TIMEOUT_S = 15.0
WINDOW, WINDOW_BYTES = 560, 2**21  # what may be on its way at once


class NoQuorumError(LedgerError):
    """No receipt came in time. What was sent may still commit."""


class BusyError(LedgerError):
    """No receipt came in time, and the replicas said that they had no room."""


class Receipt(NamedTuple):
    """f + 1 replicas, so at least one honest one, have the transaction on disk in this block."""

    number: int  # its place among the payloads given, from 0
    id: bytes
    block: int
    is_new: bool  # false if it had been committed before this call
    latency_s: float


class Client:
    def __init__(
        self, folder: str | Path, name: str = FIRST_CLIENT, timeout_s: float = TIMEOUT_S
    ) -> None:
        if not 0 < timeout_s <= 1e6:
            raise InputError(f"The timeout must be above 0 s and at most 1e6 s, not {timeout_s}.")
        self.cluster, self._timeout_s = Cluster.open(folder), timeout_s
        self._signer = self.cluster.signer(name)
        self._session = Session(self.cluster, name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._session.close()

    def submit(self, payload: str | bytes, label: str | None = None) -> Receipt:
        return self.submit_all([payload], label)[0]

    def submit_all(
        self, payloads: Iterable[str | bytes], label: str | None = None
    ) -> list[Receipt]:
        """`sign` and `send` in one. Nothing is sent unless every payload fits."""
        return list(self.send(list(self.sign(payloads, label))))

    def sign(self, payloads: Iterable[str | bytes], label: str | None = None) -> Iterator[bytes]:
        """Transactions for `send`. Each commits once, however often it is sent.

        With no label, every one is new. Under a label, the same payloads make the same
        transactions again, so a job that crashed can simply be repeated.
        """
        if isinstance(payloads, str | bytes):
            raise InputError("Give a list of payloads, or use `submit` for one.")
        copies: Counter[bytes] = Counter()
        fresh = count(secrets.randbits(8 * NONCE_BYTES - 1))
        for given in payloads:
            payload = given.encode() if isinstance(given, str) else given
            if (size := len(payload)) > PAYLOAD_BYTES:
                raise InputError(
                    f"A payload has {size:,} bytes, and the most is {PAYLOAD_BYTES:,}."
                )
            if label is None:
                nonce = next(fresh)
            else:
                copies[digest := sha256(payload).digest()] += 1
                seed = f"{copies[digest]} {label}".encode(errors="surrogateescape")
                nonce = int.from_bytes(sha256(seed).digest()[:NONCE_BYTES])
            yield transactions.create(self._signer, nonce, payload)

    def send(self, signed: Iterable[bytes], window: int = WINDOW) -> Iterator[Receipt]:
        """Receipts in the transactions' order. More are sent only as the receipts are read."""
        unsent, numbers, flight_bytes = iter(signed), count(), 0
        flight: deque[Pending] = deque()
        try:
            while True:
                batch = _take(unsent, window - len(flight), WINDOW_BYTES - flight_bytes)
                if batch:
                    flight += self._session.send(batch)
                    flight_bytes += sum(map(len, batch))
                elif not flight:
                    return
                elif error := self._wait_for(flight[0]):
                    numbered = zip(numbers, flight, strict=False)
                    yield from (_receipt(number, each) for number, each in numbered if each.height)
                    raise error
                while flight and flight[0].height:
                    flight_bytes -= len(flight[0].transaction)
                    yield _receipt(next(numbers), flight.popleft())
        finally:
            self._session.forget(flight)

    def status(self, patience_s: float = 3.0) -> list[Status | None]:
        """Each replica's own account of itself, or None if it does not answer."""
        session, replicas = self._session, range(len(self.cluster.layout.replicas))
        with session.news:
            session.ask()
            session.news.wait_for(lambda: len(session.statuses) == len(replicas), patience_s)
            return [session.statuses.get(index) for index in replicas]

    def _wait_for(self, pending: Pending) -> LedgerError | None:
        session, start_s, committee = self._session, monotonic(), self.cluster.committee
        with session.news:
            if session.news.wait_for(lambda: pending.height, self._timeout_s):
                return None
        answers = self.status(patience_s=1.0)
        late = f"No receipt came within {self._timeout_s:g} s"
        facts = (
            f"{len(answers) - answers.count(None)} of {len(answers)} replicas answer, "
            f"and a commit needs {committee.quorum} that can reach each other."
        )
        if session.busy_s > start_s:
            return BusyError(f"{late}: the cluster is busy. {facts}")
        return NoQuorumError(f"{late}: no quorum. {facts}")


def _take(unsent: Iterator[bytes], room: int, room_bytes: int) -> list[bytes]:
    batch = []
    for each in islice(unsent, min(room, BATCH_TRANSACTIONS) if room_bytes > 0 else 0):
        batch.append(each)
        if (room_bytes := room_bytes - len(each)) <= 0:
            break
    return batch


def _receipt(number: int, done: Pending) -> Receipt:
    return Receipt(number, done.id, done.height, done.height > done.known_height, done.latency_s)
