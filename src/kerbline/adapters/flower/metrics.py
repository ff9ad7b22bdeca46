"""Clients' metrics, made safe to average. They are reported, and never judge an update."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from flwr.app import MetricRecord, RecordDict

from kerbline.federated.defence.peers import capped


def claim(content: RecordDict, key: str) -> float:
    """The number of examples that a client claims, or 1 if it names no such number."""
    claimed = _metrics(content).get(key)
    return claimed if isinstance(claimed, int | float) and 1e-18 < claimed < 1e18 else 1


def comparable(contents: Sequence[RecordDict], key: str) -> list[RecordDict]:
    """The finite metrics of those that report what most do, with their claims capped."""
    reports = [
        {name: value for name, value in _metrics(content).items() if name != key}
        for content in contents
    ]
    forms = [frozenset((name, np.shape(value)) for name, value in r.items()) for r in reports]
    usual = Counter(forms).most_common(1)[0][0]
    claims = capped([claim(content, key) for content in contents]).tolist()
    return [
        RecordDict({"metrics": MetricRecord(report | {key: weight})})
        for report, form, weight in zip(reports, forms, claims, strict=True)
        if form == usual
        and all(np.isfinite(np.array(value, float)).all() for value in report.values())
    ]


def _metrics(content: RecordDict) -> MetricRecord:
    return next(iter(content.metric_records.values()), MetricRecord())
