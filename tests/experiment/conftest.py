import pytest
from helpers import SMALL, circling, fcd

import kerbline


@pytest.fixture(scope="session")
def trace(tmp_path_factory):
    """Its name would run as HTML if the report did not escape it."""
    path = tmp_path_factory.mktemp("trace") / "<img src=x onerror=alert(1)> & città.xml"
    path.write_text(fcd(circling(cars=8)), "utf-8")
    return path


@pytest.fixture(scope="session")
def finished(tmp_path_factory, trace):
    out = tmp_path_factory.mktemp("runs") / "small [1]"
    methods = ["gat-ctd3", "hgra", "equal", "deadline"]
    return kerbline.run("uav", trace=trace, methods=methods, seeds=2, settings=SMALL, out=out)
