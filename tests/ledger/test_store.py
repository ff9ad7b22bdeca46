import sqlite3
from contextlib import closing, suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kerbline.errors import InputError
from kerbline.ledger.record import Record
from kerbline.ledger.signing import Signer, verify
from kerbline.ledger.store import AuditError, LedgerError, Store

ANN, BOB, STRANGER = (Signer(bytes([n]) * 32) for n in range(3))
ROOT = Record.create(ANN, [], b"root")
LEFT, RIGHT = Record.create(ANN, [ROOT.id], b"left"), Record.create(BOB, [ROOT.id], b"right")
DIAMOND = [ROOT, LEFT, RIGHT, Record.create(BOB, [LEFT.id, RIGHT.id], b"tip")]


def stored(folder, records=DIAMOND):
    path = folder / "a ledger #1?.sqlite"
    with Store(path, write=True) as store:
        store.register({ANN.public: "Ann", BOB.public: "Bob"})
        store.append(records)
    return path


def edited(path, statement):
    with closing(sqlite3.connect(path)) as sql, sql:
        sql.execute(statement)
    return path


def test_signatures_match_the_first_vector_of_rfc_8032():
    seed = "9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60"
    signer = Signer(bytes.fromhex(seed))
    assert signer.public.hex().startswith("d75a980182b10ab7d54bfed3c964073a")
    assert signer.sign(b"").hex().startswith("e5564300c360ac729086e2cc806e828a")
    assert verify(signer.public, b"", signer.sign(b""))
    assert not verify(signer.public, b"other", signer.sign(b""))


def test_a_key_of_small_order_signs_nothing():
    neutral = b"\1" + bytes(31)
    assert not verify(neutral, b"anything", neutral + bytes(32))


@given(st.lists(st.binary(min_size=32, max_size=32), max_size=3), st.binary())
def test_a_record_survives_encoding(parents, body):
    record = Record.create(ANN, parents, body)
    assert Record.decode(record.encode()) == record
    assert record.is_authentic()


def test_every_altered_byte_of_a_record_shows():
    data = DIAMOND[-1].encode()
    for at in range(len(data)):
        with suppress(ValueError):
            assert not Record.decode(
                data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]
            ).is_authentic()


def test_records_come_back_in_order(tmp_path):
    with Store(stored(tmp_path)) as store:
        assert list(store) == DIAMOND
        assert list(store.records(after=3)) == DIAMOND[3:]
        assert store.audit() == len(store) == 4
        assert store.identities()[BOB.public] == "Bob"


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (Record.create(STRANGER, [ROOT.id], b""), "block 2 has an author who is not registered"),
        (Record(ANN.public, (ROOT.id,), b"", LEFT.signature), "block 2 has a bad signature"),
        (DIAMOND[3], "block 2 has a parent that is missing"),
    ],
)
def test_the_audit_names_the_first_bad_record(tmp_path, bad, words):
    path = stored(tmp_path, [ROOT, bad, LEFT, RIGHT])
    with Store(path) as store, pytest.raises(AuditError, match=words):
        store.audit()


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("UPDATE records SET record = replace(record, 'right', 'wrong')", "block 3 has been alt"),
        ("UPDATE records SET record = NULL WHERE position = 2", "block 2 has been altered"),
        ("DELETE FROM records WHERE position = 2", "block 2 is missing"),
        ("DELETE FROM records WHERE position = 4", "block 4 is missing"),
        ("DROP TABLE identities", "damaged"),
    ],
)
def test_the_audit_finds_edits(tmp_path, statement, words):
    path = edited(stored(tmp_path), statement)
    with Store(path) as store, pytest.raises(AuditError, match=words):
        store.audit()


@pytest.mark.parametrize("kept", [0, 50, 5000])
def test_a_truncated_file_is_called_damaged(tmp_path, kept):
    path = stored(tmp_path)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(AuditError, match="damaged"), Store(path) as store:
        store.audit()


def test_a_failed_append_stores_nothing(tmp_path):
    with Store(stored(tmp_path, [ROOT]), write=True) as store:
        with pytest.raises(LedgerError):
            store.append([LEFT, ROOT])
        assert store.audit() == 1


def test_a_newer_format_is_refused(tmp_path):
    with pytest.raises(InputError, match="newer"):
        Store(edited(stored(tmp_path), "PRAGMA user_version = 2"))
