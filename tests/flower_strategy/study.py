"""Ten clients with unlike data train a small classifier, and three of them attack it.

The tables of docs/flower.md: PYTHONPATH=tests python -m flower_strategy.study
"""

import logging
import random
from functools import partial

import numpy as np
from flower_strategy.grid import LocalGrid, arrays_of, record, reply
from flwr.serverapp.strategy import FedAvg
from scipy.special import log_softmax, softmax

from kerbline.adapters.flower import ReputationStrategy

FEATURES, HIDDEN, CLASSES, BATCH, RATE = 20, 24, 10, 32, 0.2
CLIENTS, ATTACKERS = 10, 3
ATTACKS = ("none", "sign flip", "scaled", "noise", "label flip", "colluders")


def forward(model, inputs):
    hidden = np.maximum(inputs @ model["w1"] + model["b1"], 0)
    return hidden, hidden @ model["w2"] + model["b2"]


def losses(samples, arrays):
    inputs, labels = samples
    _, logits = forward(arrays_of(arrays), inputs)
    return -log_softmax(logits, axis=1)[np.arange(len(labels)), labels]


class Study:
    def __init__(self, seed, attack, alpha=0.5, spread=0.5):
        """Labels are shared out by Dirichlet(alpha), and the logarithms of sizes have `spread`."""
        self.attack, self.rng = attack, np.random.default_rng(seed)
        self.centres = 0.8 * self.rng.normal(size=(CLASSES, 2, FEATURES))
        sizes = np.ceil(128 * self.rng.lognormal(0, spread, CLIENTS)).astype(int)
        self.shards = [self.draw(size, self.rng.dirichlet([alpha] * CLASSES)) for size in sizes]
        self.verifier, self.held_out = self.draw(256), self.draw(2000)
        self.first = {
            "w1": self.rng.normal(size=(FEATURES, HIDDEN)) / FEATURES**0.5,
            "b1": np.zeros(HIDDEN),
            "w2": self.rng.normal(size=(HIDDEN, CLASSES)) / HIDDEN**0.5,
            "b2": np.zeros(CLASSES),
        }
        self.honest = range(CLIENTS - ATTACKERS * (attack != "none"))
        self.seen = {}  # the honest clients answer first, so colluders know their latest changes

    def draw(self, count, shares=None):
        labels = self.rng.choice(CLASSES, count, p=shares)
        centres = self.centres[labels, self.rng.integers(2, size=count)]
        return centres + self.rng.normal(size=centres.shape), labels

    def epoch(self, received, inputs, labels):
        model, order = {k: a.copy() for k, a in received.items()}, self.rng.permutation(len(labels))
        for batch in np.split(order, range(BATCH, len(order), BATCH)):
            hidden, logits = forward(model, inputs[batch])
            outer = (softmax(logits, axis=1) - np.eye(CLASSES)[labels[batch]]) * RATE / BATCH
            inner = outer @ model["w2"].T * (hidden > 0)
            for layer, entering, error in (("1", inputs[batch], inner), ("2", hidden, outer)):
                model["w" + layer] -= entering.T @ error
                model["b" + layer] -= error.sum(axis=0)
        return np.concatenate([(model[key] - received[key]).ravel() for key in model])

    def client(self, number, model):
        inputs, labels = self.shards[number]
        attack = "none" if number in self.honest else self.attack
        change = self.epoch(
            model, inputs, CLASSES - 1 - labels if attack == "label flip" else labels
        )
        match attack:
            case "none":
                self.seen[number] = change
            case "sign flip":
                change = -change
            case "scaled":
                change = 10 * change
            case "noise":
                change = 3 * np.sqrt(np.mean(change**2)) * self.rng.normal(size=change.size)
            case "colluders":
                seen = np.stack(list(self.seen.values()))
                change = seen.mean(axis=0) - 1.5 * seen.std(axis=0)
        parts = np.split(change, np.cumsum([array.size for array in model.values()])[:-1])
        sent = {k: a + p.reshape(a.shape) for (k, a), p in zip(model.items(), parts, strict=True)}
        return reply(sent, len(labels))

    def run(self, form, rounds=25, **options):
        """The final loss on held-out data, and the shares of attackers' and of honest updates
        that were refused."""
        each, options = partial(losses, self.verifier), {"fraction_evaluate": 0.0} | options
        if form in ("one number", "each sample"):
            loss = each if form == "each sample" else lambda arrays: each(arrays).mean()
            strategy = ReputationStrategy(loss, **options)
        else:
            strategy = FedAvg(**options)
        clients = self.honest if form == "honest alone" else range(CLIENTS)
        grid = LocalGrid(partial(self.client, number) for number in clients)
        random.seed(0)  # for Flower's sampling
        result = strategy.start(grid, record(self.first), rounds)
        refused = [], []
        for verdicts in getattr(strategy, "verdicts", {}).values():
            for node, verdict in verdicts.items():
                refused[node in self.honest].append(not verdict.weight)
        return losses(self.held_out, result.arrays).mean(), *(np.mean(r or [0]) for r in refused)


def row(attack, forms, data=None, **options):
    cells = []
    for form in forms:
        runs = [Study(seed, attack, **data or {}).run(form, **options) for seed in range(5)]
        cells.append("{}: {:.2f}, {:.0%}, {:.1%}".format(form, *np.mean(runs, axis=0)))
    print(attack, data or "", options or "", *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    logging.getLogger("flwr").setLevel(logging.ERROR)
    forms = "FedAvg", "one number", "each sample"
    row("sign flip", ["honest alone"])
    for attack in ATTACKS:
        row(attack, forms)
    row("none", forms, {"alpha": 0.1, "spread": 0.8})
    row("none", forms, {"alpha": 100, "spread": 1})
    row("sign flip", forms, fraction_train=0.5)
