"""Vehicles' identities, and their updates as signed uploads."""

from hashlib import sha256

import msgspec
import numpy as np

from kerbline.federated.defence.structure import PROBES
from kerbline.federated.updates import WIRE, Update, Weights
from kerbline.ledger.dag_records import Upload
from kerbline.ledger.record import Record
from kerbline.ledger.signing import Signer


def name_of(vehicle: int) -> str:
    return f"vehicle {vehicle}"


def pack(update: Update) -> bytes:
    with np.errstate(over="ignore"):
        return np.append(update.change, update.structure).astype(WIRE).tobytes()


def unpack(weights: bytes, size: int) -> tuple[Weights, np.ndarray]:
    change, structure = np.split(np.frombuffer(weights, WIRE).astype(np.float32), [size])
    return change, structure.reshape(PROBES, -1)


class Senders:
    """The keys are random and never stored, so nobody can sign for a finished run."""

    def __init__(self, vehicles: int, work_bits: int) -> None:
        self.signers, self.work_bits = [Signer() for _ in range(vehicles)], work_bits
        self.names = {signer.public: name_of(i) for i, signer in enumerate(self.signers)}
        self.last_sound: tuple[Record, bytes] | None = None

    def upload(
        self, update: Update, parents: list[bytes], now_s: float, fault: str
    ) -> tuple[Record, bytes]:
        """`fault` is one of the attackers' `FAULTS`, or empty."""
        if fault == "replay" and self.last_sound:
            return self.last_sound
        signer = Signer() if fault in ("identity", "replay") else self.signers[update.vehicle]
        weights = pack(update)
        body = Upload(
            update.number, now_s, update.training_s, update.windows, sha256(weights).digest()
        )
        record = body.with_work(signer.public, parents, self.work_bits).signed(signer, parents)
        if fault == "signature":
            record = msgspec.structs.replace(record, signature=Signer().sign(record.id))
        if not fault:
            self.last_sound = record, weights
        return record, weights
