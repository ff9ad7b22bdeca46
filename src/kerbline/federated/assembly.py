"""Putting a federation together for one method and one seed."""

from functools import partial
from pathlib import Path

from kerbline import plugins
from kerbline.federated import baselines, examples
from kerbline.federated.agent import Learned
from kerbline.federated.attacks import Attackers
from kerbline.federated.channel import Channel
from kerbline.federated.clients import Clients
from kerbline.federated.config import FEDERATED, Design, Study
from kerbline.federated.coverage import coverage
from kerbline.federated.dag_channel import DagChannel
from kerbline.federated.defence import robust
from kerbline.federated.defence.reputation import Reputation, as_printed
from kerbline.federated.defence.verifier import Verifier
from kerbline.federated.local import Learner
from kerbline.federated.own_code import OwnRule
from kerbline.federated.preparation import Setup
from kerbline.federated.selection import Greedy, Random, Selector
from kerbline.federated.simulation import Federation
from kerbline.federated.updates import WIRE, Rule
from kerbline.world.streams import Purpose, stream


def assemble(setup: Setup, method: str, seed: int, folder: Path) -> Federation:
    """All methods share a seed's first model, vehicles and attackers. A ledger goes in `folder`."""
    study, design, fleet = setup.study, FEDERATED.get(method, Design(method)), setup.fleet
    assert fleet is not None
    windows, learner = examples.training(setup), Learner(study.network, study.local)
    model = learner.untrained(stream(seed, Purpose.POLICY))
    verifier = Verifier(learner, windows.take(setup.rsu_windows), study.privacy, seed)
    attackers = Attackers(study, learner.layer_starts[-1], seed)
    shards = [examples.with_copies(setup, own) for own in setup.shards]
    clients = Clients(study, design, windows, shards, verifier, attackers, seed)
    channel = Channel()
    if design.ledger:
        # The paper believes a reported structure, and one with noise on it cannot be checked.
        believed = design.rule == "reputation-paper" or study.privacy.attention_noise
        checker = None if believed or study.defence.without == "structure" else verifier
        channel = DagChannel(study, folder, model, checker, attackers, seed)
    covered = coverage(study, fleet, 8 * WIRE.itemsize * model.size, seed)
    rule, selector = _rule(clients, seed), _selector(study, design, seed)
    return Federation(model, clients, channel, rule, selector, covered, fleet.frame_s)


def _selector(study: Study, design: Design, seed: int) -> Selector:
    match design.selection or study.selection.kind:
        case "ddpg":
            return Learned(study.selection, study.federation.rounds * study.per_round, seed)
        case "greedy":
            return Greedy(study.selection)
    return Random(seed)


def _rule(clients: Clients, seed: int) -> Rule:
    study, verifier = clients.study, clients.verifier
    tuned = study.baselines
    malicious = max(tuned.assumed_malicious, study.attackers / study.traffic.vehicles)
    if plugins.is_name(clients.design.rule):
        return OwnRule(clients.design.rule, verifier.losses, seed)
    if clients.design.rule == "i-mmd":
        steps_m = (clients.windows.steps_m[own] for own in clients.shards)
        likeness = baselines.likeness_of([own.reshape(len(own), -1) for own in steps_m])
        return partial(baselines.i_mmd, likeness)
    rules: dict[str, Rule] = {
        "reputation": Reputation(study.defence, verifier),
        "reputation-paper": partial(as_printed, verifier),
        "fedavg": baselines.fedavg,
        "fedadam": baselines.FedAdam(tuned.adam_rate),
        "fedasync": partial(baselines.fedasync, tuned.async_mixing),
        "fedbuff": partial(baselines.fedbuff, tuned.buffer_rate),
        "kafl": baselines.kafl,
        "dbafl": partial(robust.dbafl, verifier, tuned.least_quality),
        "foolsgold": robust.FoolsGold(),
        "fltrust": partial(robust.fltrust, verifier),
        "median": partial(robust.trimmed_mean, 0.5),
        "trimmed-mean": partial(robust.trimmed_mean, malicious),
        "multi-krum": partial(robust.multi_krum, malicious),
    }
    return rules[clients.design.rule]
