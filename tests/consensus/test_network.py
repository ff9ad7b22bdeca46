"""Real replicas in processes of their own, on loopback."""

import json
import resource
import runpy
import shutil
import socket
import ssl
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from consensus.forked import Forked

from kerbline.consensus import transactions, wire
from kerbline.consensus.durable import stored_voting, uncommitted_blocks
from kerbline.consensus.messages import Certificate, Proposal, Vote
from kerbline.consensus.network import keys, link
from kerbline.consensus.network.client import BusyError, Client
from kerbline.consensus.network.cluster import Cluster
from kerbline.consensus.network.local import LocalCluster
from kerbline.consensus.network.requests import Submit
from kerbline.ledger.signing import Signer
from kerbline.ledger.store import Store

PROOFS = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "ledger.py"))

POPEN = "kerbline.consensus.network.local.Popen"


@pytest.fixture(scope="module", autouse=True)
def _forked_replicas():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(POPEN, Forked)
        yield


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with LocalCluster(tmp_path_factory.mktemp("cluster")) as local:
        local.cluster = local.cluster.register("rsu-7")
        local.start()
        yield local.cluster
        assert local.stop() == ""


def connect(cluster, key, replica=0):
    member = cluster.layout.replicas[replica]
    plain = socket.create_connection((member.host, member.port), timeout=20)
    return keys.tls(key, [member.certificate]).wrap_socket(plain)


def settle(cluster):
    """A receipt needs only two replicas. This waits for the others."""
    with Client(cluster.folder) as client:
        for _ in range(1000):
            if len({each and each.transactions for each in client.status()}) == 1:
                return
            time.sleep(0.01)


def frame(data):
    return wire.LENGTH.pack(len(data)) + data


def heard_until_dropped(connection):
    heard = b""
    with connection, suppress(ConnectionError, ssl.SSLError):
        while more := connection.recv(4096):
            heard += more
    return heard


def test_a_file_commits_each_line_once_however_often_it_is_submitted(ledger, running, tmp_path):
    (path := tmp_path / "lines.txt").write_text("same\nsame\n\nother\n")
    first = ledger("submit", running.folder, path)
    settle(running)
    again = ledger("submit", running.folder, path)
    anew = ledger("submit", running.folder, path, "--label", "2")
    rows = [line.split("\t") for line in first[1].splitlines()]
    assert [(row[0], row[3]) for row in rows] == [(f"line {n}", "new") for n in (1, 2, 4)]
    assert again[:2] == (0, first[1].replace("new", "earlier"))
    assert "3 of 3 lines were in the ledger already" in again[2]
    assert anew[1].count("new") == 3
    assert [payload for _, payload in running.read()].count(b"same") == 4


def test_many_and_large_payloads_flow_under_back_pressure(running):
    payloads = [b"%d" % n for n in range(2000)] + [bytes(2**16)] * 80
    with Client(running.folder, "rsu-7") as client:
        receipts = client.submit_all(payloads)
        assert client.submit("again").id != client.submit("again").id
    assert [receipt.number for receipt in receipts] == list(range(len(payloads)))
    assert {(each.block, payloads[each.number]) for each in receipts} <= set(running.read())


def test_threads_can_share_a_client(running):
    with Client(running.folder) as client, ThreadPoolExecutor(4) as pool:
        receipts = list(pool.map(client.submit, ["shared"] * 12))
        repeats = list(pool.map(lambda _: client.submit("once", label="job"), range(8)))
    assert len({each.id for each in receipts}) == 12
    assert len({(each.id, each.block) for each in repeats}) == 1


def test_status_and_verify_work_on_a_running_cluster(ledger, running):
    with Client(running.folder) as client:
        block = client.submit("one").block
    settle(running)
    status, facts, _ = ledger("status", running.folder, "--json")
    counts = json.loads(ledger("verify", running.folder, "--json")[1])
    assert (status, counts["blocks"] >= block) == (0, True)
    reported = [each["transactions"] for each in json.loads(facts)["replicas"]]
    assert reported == [counts["transactions"]] * 4
    assert "cannot listen" in ledger("node", running.folder, "--id", 0)[2]


def test_strangers_and_old_tls_do_not_get_in(running, tmp_path):
    keys.create(stranger := tmp_path / "key.pem")
    assert heard_until_dropped(connect(running, stranger)) == b""
    member = running.layout.replicas[0]
    old = keys.tls(running.key_path("client"), [member.certificate])
    old.minimum_version = old.maximum_version = ssl.TLSVersion.TLSv1_2
    with pytest.raises((ssl.SSLError, ConnectionError)):
        old.wrap_socket(socket.create_connection((member.host, member.port)))
    with pytest.raises(ssl.SSLCertVerificationError):
        keys.tls(running.key_path("client"), [running.layout.replicas[1].certificate]).wrap_socket(
            socket.create_connection((member.host, member.port))
        )


@pytest.mark.parametrize("who", ["client", 3])
@pytest.mark.parametrize(
    "data",
    [
        frame(b"garbage"),
        frame(b""),
        b"\xff" * 4,
        frame(Submit([transactions.create(Signer(), 0, b"")]).encode()),
    ],
    ids=["garbage", "empty", "oversized", "unregistered"],
)
def test_a_bad_frame_drops_the_link_and_nothing_else(running, who, data):
    connection = connect(running, running.key_path(who))
    connection.sendall(data)
    heard_until_dropped(connection)
    with Client(running.folder) as client:
        assert client.submit("still here").is_new


def test_idle_connections_give_way(running):
    member = running.layout.replicas[0]
    with ExitStack() as stack:
        idle = [
            stack.enter_context(socket.create_connection((member.host, member.port), timeout=20))
            for _ in range(3 * link.MOST_HANDSHAKES)
        ]
        with Client(running.folder) as client:
            assert all(client.status(patience_s=20))
        assert all(heard_until_dropped(each) == b"" for each in idle[: -link.MOST_HANDSHAKES])


def test_without_a_quorum_submit_times_out_and_can_be_repeated(ledger, tmp_path):
    (path := tmp_path / "lines.txt").write_text("\n".join(map(str, range(30))))
    with LocalCluster(folder := tmp_path / "cluster") as local:
        settings = folder / "cluster.toml"
        settings.write_text(settings.read_text().replace("= 20000", "= 30"))
        local.start([0, 1])
        status, receipts, said = ledger("submit", folder, path, "--timeout", 1)
        assert (status, receipts) == (1, "")
        assert "no quorum. 2 of 4 replicas answer" in said
        assert ledger("status", folder)[0] == 1
        with Client(folder, timeout_s=1) as client, pytest.raises(BusyError, match="busy"):
            client.submit("one too many")

        elsewhere = tmp_path / "another host"
        shutil.copytree(folder / "replica-2", elsewhere / "replica-2")
        shutil.copy(settings, elsewhere)
        local.cluster = Cluster.open(elsewhere)
        local.start([2])
        assert ledger("submit", folder, path)[1].count("\n") == 30
        with Client(folder) as client:
            client.submit_all(["more than the pool holds"] * 70)
    assert Cluster.open(folder).verify()["transactions"] == 100


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_full_disk_stops_the_replica_before_it_votes(tmp_path, monkeypatch):
    """The test plays the leader, and so sees every vote that leaves."""
    monkeypatch.setattr(POPEN, subprocess.Popen)  # started as a user would start it
    with LocalCluster(tmp_path) as local:
        cluster, committee = local.cluster, local.cluster.committee
        local.start([1])
        process, lock, votes = local.processes[1], committee.genesis.certificate, []
        with connect(cluster, cluster.key_path(0), 1) as leader, leader.makefile("rb") as replies:
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (400_000, 400_000))
            for view in range(1, 20):
                signed = transactions.create(cluster.signer("client"), view, bytes(30_000))
                block = wire.create_block(cluster.signer(0), view, view, lock, {b"": signed})
                leader.sendall(frame(wire.encode(Proposal(block, None))))
                if not (vote := next_vote(replies)):
                    break
                votes.append(vote.ballot.block)
                text = committee.vote_text(vote.ballot)
                lock = Certificate(
                    vote.ballot, tuple((i, cluster.signer(i).sign(text)) for i in range(3))
                )
        assert process.wait(20) == 1
        said = local.kill(1)
    assert (said.count("\n"), "Cannot write" in said, "disk has room" in said) == (1, True, True)
    with Store(cluster.store_path(1)) as store:
        assert 0 < len(votes) == stored_voting(store).voted_view
        assert votes == [each.id for each in (*store, *uncommitted_blocks(store))]


def next_vote(replies):
    with suppress(OSError):
        while header := replies.read(wire.LENGTH.size):
            if isinstance(message := wire.decode(replies.read(*wire.LENGTH.unpack(header))), Vote):
                return message
    return None


def test_sigkill_loses_and_repeats_nothing(capsys):
    PROOFS["crashes"](cycles=4)
    assert "'leader'" in capsys.readouterr().out


def test_bench_reports_its_figures(ledger):
    figures = json.loads(ledger("bench", "--transactions", 300, "--json")[1])
    assert figures["tx_per_s"] > 0
    assert 0 < figures["latency_p50_s"] <= figures["latency_p99_s"]
