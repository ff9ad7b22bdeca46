"""The commands that need no running replica."""

import json
import shutil
from pathlib import Path

import pytest

from kerbline.consensus import anchors, dual
from kerbline.consensus.durable import DurableChain
from kerbline.consensus.network.cluster import Cluster
from kerbline.consensus.network.lines import read_lines

STORED = Path(__file__).parent / "stored" / "format-1"


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    return Cluster.create(tmp_path_factory.mktemp("template")).folder


@pytest.fixture
def folder(template, tmp_path):
    return shutil.copytree(template, tmp_path / "a cluster")


def test_init_keeps_keys_private_and_hosts_on_loopback(ledger, tmp_path):
    assert ledger("init", tmp_path, "--replicas", 5, "--base-port", 9000)[0] == 0
    assert [path.stat().st_mode & 0o777 for path in tmp_path.rglob("key.pem")] == [0o600] * 6
    members = Cluster.open(tmp_path).layout.replicas
    assert [(each.host, each.port) for each in members] == [
        ("127.0.0.1", 9000 + n) for n in range(5)
    ]
    assert json.loads(ledger("verify", tmp_path, "--json")[1]) == {"blocks": 0, "transactions": 0}


def test_keys_are_never_overwritten(ledger, folder):
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    assert ledger("init", folder)[0] == ledger("register", folder, "client")[0] == 2
    assert before == {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("init NEW --replicas 3", "--replicas must be from 4"),
        ("init NEW --replicas 99999999999", "--replicas must be from 4"),
        ("init NEW --base-port 65534", "--base-port"),
        ("init NEW --replicas 4 --hosts a,b", "--hosts must be 4"),
        ("init NEW --hosts a:1,b:2,c:3,d:4", "without ports"),
        ("node DIR --id 4", "--id must be from 0 to 3"),
        ("node NEW --id 0", "has no cluster.toml"),
        ("register DIR ../out", "letters, digits"),
        ("status DIR --client clint", "Did you mean 'client'"),
        ("submit DIR NEW", "Cannot read"),
        ("verify NEW", "no ledger"),
    ],
)
def test_wrong_input_gets_one_line(ledger, folder, arguments, words):
    places = {"DIR": folder, "NEW": folder.with_name("new")}
    status, _, said = ledger(*(places.get(word, word) for word in arguments.split()))
    assert (status, said.count("\n"), places["NEW"].exists()) == (2, 1, False)
    assert words in said


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("format_version = 1", "format_version = 2", "newer Kerbline"),
        ("timeout_s = 0.5", "timeout_s = 0", "timeout_s"),
        ("timeout_s", "timeout", "timeout"),
        ('certificate = "', 'certificate = "AAAA', "replicas.0.certificate"),
        ("port = ", "port ", "Cannot read"),
    ],
)
def test_wrong_settings_are_named(ledger, folder, old, new, words):
    path = folder / "cluster.toml"
    path.write_text(path.read_text().replace(old, new))
    status, _, said = ledger("verify", folder)
    assert (status, words in said) == (2, True)


def test_an_exposed_or_wrong_key_is_refused(ledger, folder):
    key = folder / "replica-0" / "key.pem"
    key.chmod(0o644)
    assert "chmod 600" in ledger("node", folder, "--id", 0)[2]
    shutil.copy(folder / "replica-1" / "key.pem", key)
    assert "is not the key" in ledger("node", folder, "--id", 0)[2]


@pytest.mark.parametrize(
    "data", [b"a\n\nb c\na", b"\xef\xbb\xbfa\r\n \t\r\nb c\r\na\r\n\r\n", b"a\r\rb c\ra\r"]
)
def test_lines_are_the_same_however_they_were_saved(tmp_path, data):
    (path := tmp_path / "lines.txt").write_bytes(data)
    assert read_lines(path) == {1: b"a", 3: b"b c", 4: b"a"}


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"fine\n" + b"x" * 65_537, "line 2: longer than 65,536 bytes"),
        ("é".encode() * 40_000, "line 1: longer"),
        ("café".encode("cp1252"), "not UTF-8"),
        ("text".encode("utf-16"), "not UTF-8"),
        ("text".encode("utf-16-le"), "line 1: a NUL byte"),
        (b" \r\n", "no transactions"),
    ],
    ids=["long", "long in bytes", "cp1252", "utf-16", "utf-16 unmarked", "blank"],
)
def test_a_bad_file_is_refused_before_anything_is_sent(ledger, folder, data, words):
    (path := folder / "lines.txt").write_bytes(data)
    status, receipts, said = ledger("submit", folder, path)
    assert (status, receipts, words in said) == (2, "", True)


def test_verify_adds_up_the_ledgers_of_a_run(ledger, tmp_path):
    epoch = dual.Epoch(list("abcd"), [b"one", b"two"])
    for seed in range(2):
        dual.run([epoch], 4, tmp_path / "cells" / "point-0" / "pso" / f"seed-{seed}")
    assert json.loads(ledger("verify", tmp_path, "--json")[1]) == {"blocks": 4, "transactions": 4}


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda path: path.write_bytes(path.read_bytes().replace(b"second", b"sacond")), "block 3"),
        (lambda path: path.write_bytes(path.read_bytes()[:20_000]), "damaged"),
        (lambda path: path.write_text("not a database" * 100), "damaged"),
        (Path.unlink, "missing"),
    ],
)
def test_verify_fails_on_a_spoilt_store(ledger, tmp_path, spoil, words):
    shutil.copytree(STORED / "cluster", tmp_path, dirs_exist_ok=True)
    spoil(tmp_path / "replica-0" / "chain.sqlite")
    status, counts, said = ledger("verify", tmp_path)
    assert (status, counts, said.count("\n"), words in said) == (1, "", 1, True)


def test_what_format_1_stored_still_opens(ledger, tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    cluster = Cluster.open(tmp_path / "cluster")
    assert cluster.verify() == {"blocks": 3, "transactions": 2}
    assert ledger("show", cluster.folder)[1] == "1\tfirst\n3\tsecond\\n\\xff\n"
    with (chain := DurableChain(cluster.store_path(0), cluster.committee)).store:
        assert (chain.head.height, chain.voting.voted_view, len(chain.tree)) == (3, 4, 2)
    assert ledger("verify", tmp_path / "dual")[0] == 0
    assert list(anchors.payloads(tmp_path / "dual")) == [b"anchored", b"direct"]
