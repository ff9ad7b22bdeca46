import sys

import pytest

from kerbline.cli import main


@pytest.fixture
def ledger(monkeypatch, capsys):
    """Runs `kerbline ledger ...` in this process. Gives its status, stdout and stderr."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["kerbline", "ledger", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run
