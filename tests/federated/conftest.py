import pytest
from recordings import QUICK, wandering, write

import kerbline
from kerbline.experiment import spec
from kerbline.federated.preparation import set_up


@pytest.fixture(scope="session")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("apolloscape")
    for number in range(10):
        write(folder / f"<i>take {number}.txt", wandering(number))
    return folder


@pytest.fixture(scope="session")
def setup_with(recordings):
    def setup(seed=0, **changes):
        named = {key.replace("__", "."): value for key, value in changes.items()}
        (point,) = spec.load("federated", QUICK | {"traffic.trace": recordings} | named).points
        return set_up(point.study, ("fedavg",), [seed])[seed]

    return setup


@pytest.fixture(scope="session")
def attacked(tmp_path_factory, recordings):
    return kerbline.run(
        "federated",
        trace=recordings,
        methods=["reputation", "fedavg", "centralised", "constant-velocity"],
        seeds=1,
        settings=QUICK | {"attack.kind": "sign-flip-3", "ledger.keep_weights": True},
        out=tmp_path_factory.mktemp("runs") / "attacked",
    )
