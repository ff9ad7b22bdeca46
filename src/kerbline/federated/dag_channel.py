"""Updates that travel through the DAG ledger: approved by peers, and read back by the RSU."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from statistics import fmean

import numpy as np

from kerbline.federated.attacks import Attackers
from kerbline.federated.channel import Channel
from kerbline.federated.config import Study
from kerbline.federated.defence.verifier import Verifier
from kerbline.federated.transactions import Senders, name_of, unpack
from kerbline.federated.updates import Update, Verdict, Weights, flaw
from kerbline.ledger.dag import Dag, Site
from kerbline.ledger.dag_records import Ruling
from kerbline.ledger.dag_store import DagStore

FORGED = "the structure that it reports is not the one that its weights give"
TOLERANCE = 0.01
PENALTY, RECOVERY = 0.5, 0.1  # of standing, for a revoked and for an accepted transaction
TRUSTED = 0.5


@dataclass
class Entry:
    """An upload that the RSU has not yet ruled on."""

    site: Site
    parents: list[Site]  # which an old site forgets
    update: Update
    genuine: bool | None = None  # whether its structure is, once someone has checked
    collected: bool = False
    repaired: bool = False

    def row(self) -> dict:
        site = self.site
        return {
            "number": self.update.number,
            "weight": site.weight,
            "cumulative_weight": site.cumulative_weight,
            "approvers": len(site.approvers),
            "repaired": self.repaired,
            "parent_s": [parent.time_s for parent in self.parents],
            "parent_vehicle": [parent.author for parent in self.parents],
        }


class DagChannel(Channel):
    def __init__(
        self,
        study: Study,
        folder: Path,
        model: Weights,
        verifier: Verifier | None,
        attackers: Attackers,
        seed: int,
    ) -> None:
        """With no `verifier`, reported structures are believed."""
        super().__init__()
        vehicles, ledger = study.traffic.vehicles, study.ledger
        self.study, self.verifier, self.attackers = study, verifier, attackers
        self.senders = Senders(vehicles, ledger.work_bits)
        self.store = DagStore(folder, self.senders.names, ledger.work_bits, ledger.keep_weights)
        roots = self.store.head, self.store.checkpoint(0, 0.0, model.tobytes(), [])
        sites = [Site(root, None, -ledger.lag_s, 1.0) for root in roots]
        self.dag = Dag(sites, ledger.lag_s, ledger.walk_bias, Random(seed))
        self.reputation, self.standing = np.ones((2, vehicles))
        self.efforts: deque[float] = deque(maxlen=study.per_round)
        self.pending: dict[bytes, Entry] = {}
        self.ids: dict[int, bytes] = {}  # by the update's number
        self.version, self.usual_norm, self.usual_share = 0, 0.0, 0.0
        self.rows: list[dict] = []  # for the report

    def start_from(self, vehicle: int, model: Weights, near: np.ndarray, now_s: float) -> Weights:
        """Local aggregation (eq. 6): add what trusted neighbours have sent since the last model."""
        if not self.study.federation.local_aggregation:
            return model
        for entry in self.pending.values():
            sender, change = entry.update.vehicle, entry.update.change
            heard = near[sender] and self.dag.sees(vehicle, entry.site, now_s)
            if heard and self.standing[sender] > TRUSTED and self._is_genuine(entry.site):
                clipping = min(self.usual_norm / (float(np.linalg.norm(change)) or 1.0), 1.0)
                model = model + change * float(clipping * self.usual_share)
        return model

    def send(self, update: Update, now_s: float, malicious: bool) -> None:
        verify = (lambda _: True) if malicious else self._is_genuine
        parents = self.dag.choose_parents(update.vehicle, now_s, verify)
        fault = self.attackers.fault(update) if malicious else ""
        record, weights = self.senders.upload(update, [site.id for site in parents], now_s, fault)
        self.ids[update.number] = record.id
        update.fault = flaw(update.change, update.base) or self.store.admit(record, weights)
        if update.fault:
            self.arrived.append(update)
            return
        site = Site(record.id, update.vehicle, now_s, self._weight(update), parents)
        self.dag.attach(site)
        self.pending[record.id] = Entry(site, parents, update)

    def collect(self, now_s: float, everything: bool) -> list[Update]:
        ledger = self.study.ledger
        confirmed = self.dag.confirmed(ledger.confirming_weight, ledger.confirming_approvers)
        repaired = []
        for entry in self.pending.values():
            site = entry.site
            orphaned = site not in confirmed and (
                everything or now_s - site.time_s >= ledger.patience_s
            )
            if not entry.collected and (orphaned or site in confirmed):
                entry.collected = True
                self.arrived.append(self._read(entry))
                entry.repaired = orphaned and self._is_genuine(site)
                repaired += [site] * entry.repaired
        if repaired:
            repair = self.store.repair([site.id for site in repaired], now_s)
            self.dag.attach(Site(repair, None, now_s, 1.0, repaired))
        return super().collect(now_s, everything)

    def publish(
        self, updates: Sequence[Update], verdicts: Sequence[Verdict], model: Weights, now_s: float
    ) -> None:
        rulings, norms = [], []
        for update, (credit, trust, reason, measures) in zip(updates, verdicts, strict=True):
            sender, upload = update.vehicle, self.ids.pop(update.number)
            rulings.append(Ruling(upload, name_of(sender), credit, reason, dict(measures)))
            # What was refused at the door may not be its named sender's doing, so it costs nothing.
            if (entry := self.pending.get(upload)) and entry.update.number == update.number:
                self.rows.append(self.pending.pop(upload).row())
                self.reputation[sender] = trust
                if credit:
                    self.standing[sender] = min(self.standing[sender] + RECOVERY, 1.0)
                    norms.append(np.linalg.norm(update.change))
                else:
                    self.standing[sender] *= PENALTY
                    self.dag.revoke(entry.site)
        self.version += 1
        self.usual_norm = float(np.median(norms)) if norms else 0.0
        self.usual_share = fmean([verdict.weight for verdict in verdicts if verdict.weight] or [0])
        self.store.checkpoint(self.version, now_s, model.tobytes(), rulings)

    def _weight(self, update: Update) -> float:
        """Eq. 15, scaled to a mean of 1. No claim counts for more than the slowest CPU's time."""
        vehicles, sender = self.study.vehicles, update.vehicle
        slowest_s = self.study.cycles_per_update / (vehicles.cpu_hz[0] * vehicles.least_free_cpu)
        effort = self.reputation[sender] * self.standing[sender] * min(update.training_s, slowest_s)
        self.efforts.append(float(effort))
        return self.efforts[-1] / (fmean(self.efforts) or 1.0)

    def _is_genuine(self, site: Site) -> bool:
        """Every checker would get the same answer, so it is worked out once."""
        if not (entry := self.pending.get(site.id)):
            return not site.revoked
        if entry.genuine is None:
            update = entry.update
            entry.genuine = self.verifier is None or np.allclose(
                update.structure, self.verifier.structure(update.base + update.change), 0, TOLERANCE
            )
        return entry.genuine

    def _read(self, entry: Entry) -> Update:
        upload, weights = self.store.read(entry.site.id)
        change, structure = unpack(weights, len(entry.update.base))
        fault = "" if self._is_genuine(entry.site) else FORGED
        return replace(
            entry.update, change=change, structure=structure, windows=upload.windows, fault=fault
        )
