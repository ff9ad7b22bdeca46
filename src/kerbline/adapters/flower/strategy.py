"""Flower's FedAvg, with the reputation defence deciding whose updates count."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from logging import INFO
from typing import Any, cast

import numpy as np
from flwr.app import ArrayRecord, ConfigRecord, Message, MetricRecord, RecordDict
from flwr.common import log
from flwr.serverapp import Grid
from flwr.serverapp.strategy import FedAvg, Result
from numpy.typing import ArrayLike

from kerbline.adapters.flower.layout import Arrays, Layout, MisfitError
from kerbline.adapters.flower.metrics import claim, comparable
from kerbline.errors import InputError
from kerbline.federated.defence.peers import LIMITS, PeerReputation
from kerbline.federated.updates import Update, Verdict, Weights


class ReputationStrategy(FedAvg):
    """Averages the updates of the clients that it trusts, and shuts the others out.

    `loss` gives a model's loss on the server's own samples: one number or, better, one for each
    sample. An update counts against its sender if it is `longest` times as long as is usual, or
    raises that loss by `most_harm` standard errors more. Other keywords are `FedAvg`'s.

    `verdicts[round][node_id]` holds each update's weight, and the reason for it.
    """

    def __init__(
        self,
        loss: Callable[[ArrayRecord], ArrayLike],
        *,
        longest: float = LIMITS.longest,
        most_harm: float = LIMITS.most_harm,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        if not (longest > 1 and most_harm > 0):
            raise InputError("`longest` must be above 1, and `most_harm` above 0.")
        self.loss = loss
        self._limits = LIMITS.model_copy(update={"longest": longest, "most_harm": most_harm})
        self._forget()

    @property
    def shut_out(self) -> set[int]:
        """The nodes whose latest update was refused."""
        latest = {node: v for round_ in self.verdicts.values() for node, v in round_.items()}
        return {node for node, verdict in latest.items() if not verdict.weight}

    def start(self, *args: Any, **kwargs: Any) -> Result:
        """As `FedAvg.start`. Every node begins with no record."""
        self._forget()
        return super().start(*args, **kwargs)

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        self._layout = Layout(arrays)
        return super().configure_train(server_round, arrays, config, grid)

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord, MetricRecord]:
        """If no update is accepted, the model stays as it is."""
        if not hasattr(self, "_layout"):
            raise InputError("Call `configure_train` first: updates are judged against its arrays.")
        contents, weights = self._contents(replies, is_train=True), self._layout.weights
        verdicts: dict[int, Verdict] = {}
        buffers: dict[int, Arrays] = {}
        updates = []
        for node, content in contents.items():
            try:
                change, buffers[node] = self._layout.read(_arrays(content))
            except MisfitError as misfit:
                verdicts[node] = Verdict(0.0, 0.0, str(misfit))
            else:
                examples = claim(content, self.weighted_by_key)
                updates.append(Update(server_round, node, change, weights, cast(int, examples)))
        if updates:
            weights, judged = self._rule(weights, updates)
            verdicts.update(zip(buffers, judged, strict=True))
        self.verdicts[server_round] = verdicts

        accepted = [node for node, verdict in verdicts.items() if verdict.weight]
        for node, verdict in verdicts.items():
            if not verdict.weight:
                log(INFO, "\t> Refused the update of node %d: %s", node, verdict.reason)
        metrics = self._average(self.train_metrics_aggr_fn, [contents[n] for n in accepted])
        metrics.update(
            {"num-accepted": len(accepted), "num-refused": len(verdicts) - len(accepted)}
        )
        return self._layout.record(weights, [buffers[node] for node in accepted]), metrics

    def aggregate_evaluate(
        self, server_round: int, replies: Iterable[Message]
    ) -> MetricRecord | None:
        """Nodes that are shut out have no say."""
        contents, shut_out = self._contents(replies, is_train=False), self.shut_out
        trusted = [content for node, content in contents.items() if node not in shut_out]
        return self._average(self.evaluate_metrics_aggr_fn, trusted) or None

    def _forget(self) -> None:
        self.verdicts: dict[int, dict[int, Verdict]] = {}
        self._rule = PeerReputation(self._losses, self._limits)

    def _losses(self, weights: Weights) -> np.ndarray:
        losses = self.loss(self._layout.record(weights))
        if isinstance(losses, tuple | Mapping):  # such as a loss and an accuracy
            raise InputError(
                "`loss` must return one number, or an array with one for each sample, "
                f"and not a {type(losses).__name__}."
            )
        return np.asarray(losses).astype(float).ravel()

    def _contents(self, replies: Iterable[Message], is_train: bool) -> dict[int, RecordDict]:
        """In order of node, so that the order of arrival changes nothing."""
        # Flower's own validation would let one odd reply end the run.
        sound, _ = self._check_and_log_replies(replies, is_train, validate=False)
        sound.sort(key=lambda reply: reply.metadata.src_node_id)
        return {reply.metadata.src_node_id: reply.content for reply in sound}

    def _average(
        self,
        aggregate: Callable[[list[RecordDict], str], MetricRecord],
        contents: Sequence[RecordDict],
    ) -> MetricRecord:
        reports = comparable(contents, self.weighted_by_key) if contents else []
        return aggregate(reports, self.weighted_by_key) if reports else MetricRecord()


def _arrays(content: RecordDict) -> ArrayRecord:
    if len(content.array_records) != 1:
        raise MisfitError(f"it has {len(content.array_records)} ArrayRecords, and not one")
    return next(iter(content.array_records.values()))
