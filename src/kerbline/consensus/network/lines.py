"""A text file of transactions, one a line."""

from functools import partial
from pathlib import Path

from kerbline.consensus.network.requests import PAYLOAD_BYTES
from kerbline.errors import InputError


def read_lines(path: Path) -> dict[int, bytes]:
    """Each line that is not blank, by its number. The whole file is checked before any is sent."""
    payloads = {}
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(partial(file.readline, PAYLOAD_BYTES + 2), ""), 1):
                payload = line.removesuffix("\n").encode()
                if len(payload) > PAYLOAD_BYTES:
                    raise InputError(f"{path}, line {number}: longer than {PAYLOAD_BYTES:,} bytes.")
                if "\0" in line:
                    raise InputError(f"{path}, line {number}: a NUL byte. Save it as UTF-8 text.")
                if not line.isspace():
                    payloads[number] = payload
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if not payloads:
        raise InputError(f"{path} holds no transactions: it is empty, or every line is blank.")
    return payloads
