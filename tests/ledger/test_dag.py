import math
from hashlib import sha256
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kerbline.ledger import dag_audit
from kerbline.ledger.dag import DEPTH, Dag, Site
from kerbline.ledger.dag_records import Upload
from kerbline.ledger.dag_store import FILE, DagStore
from kerbline.ledger.signing import Signer
from kerbline.ledger.store import AuditError


def new_dag(lag_s=0.0, bias=1.0, seed=0):
    return Dag([Site(bytes([i]), None, -lag_s, 1.0) for i in range(2)], lag_s, bias, Random(seed))


def attach(dag, author, parents, weight=1.0, time_s=0.0):
    site = Site(b"", author, time_s, weight, list(parents))
    dag.attach(site)
    return site


def test_weight_grows_once_for_each_other_identity_and_revoking_withdraws_it():
    dag = new_dag()
    first = attach(dag, 0, dag.roots, 0.5)
    second = attach(dag, 1, [first], 2.0)
    again = attach(dag, 1, [first, second], 7.0)
    last = attach(dag, 2, [attach(dag, 0, [again], 9.0)], 3.0)
    assert first.cumulative_weight == 0.5 + 2 + 3
    assert dag.path_weights()[first] == 5.5 + (2 + 9 + 3) + (7 + 9 + 3) + (9 + 3) + 3
    dag.revoke(last)
    assert first.cumulative_weight == 0.5 + 2


def test_nobody_confirms_their_own_transactions():
    dag = new_dag()
    tip = first = attach(dag, 0, dag.roots, 100.0)
    for author in (0, 0, 0, 1, 1):
        tip = attach(dag, author, [tip], 100.0)
        assert first not in dag.confirmed(4.0, 2)
    attach(dag, 2, [tip], 0.1)
    assert first in dag.confirmed(4.0, 2)
    assert first not in dag.confirmed(1e6, 2)


def test_the_walk_follows_eq_19():
    dag = new_dag(bias=0.7)
    light, heavy = (attach(dag, author, dag.roots, weight) for author, weight in ((0, 1), (1, 3)))
    ends = [dag.walk(list(dag.recent)) for _ in range(4000)]
    assert set(ends) == {light, heavy}
    assert ends.count(heavy) / 4000 == pytest.approx(1 / (1 + math.exp(-0.7 * 2)), abs=0.02)


@given(st.integers(0, 999), st.floats(0, 5))
def test_parents_are_two_that_were_seen_and_verified_and_little_is_held(seed, lag_s):
    dag, rng = new_dag(lag_s, seed=seed), Random(seed)
    for now_s in range(80):
        author = rng.randrange(6)
        parents = dag.choose_parents(author, now_s, lambda site: site.author != 5)
        assert len(set(parents)) == 2
        for parent in parents:
            assert parent.author != 5
            assert not parent.revoked
            assert parent.author == author or parent.time_s + lag_s <= now_s
        site = attach(dag, author, parents, time_s=now_s)
        if rng.random() < 0.2:
            dag.revoke(site)
        assert len(dag.recent) <= DEPTH + 1 + lag_s


def test_the_door_refuses_what_is_unsound_and_the_audit_checks_the_model(tmp_path):
    member = Signer(bytes(32))
    store = DagStore(tmp_path, {member.public: "car"}, 12, keep_weights=True)
    roots = [store.head, store.checkpoint(0, 0.0, b"model", [])]
    unworked = Upload(0, 0.0, 1.0, 5, sha256(b"change").digest(), nonce=-1)

    def upload(signer=member, parents=roots):
        return unworked.with_work(signer.public, parents, 12).signed(signer, parents)

    assert "proof of work" in store.admit(unworked.signed(member, [b"a", b"b"]), b"change")
    assert "not registered" in store.admit(upload(Signer()), b"change")
    assert "signature" in store.admit(upload(), b"another change")
    assert "two records" in store.admit(upload(parents=[roots[0], b"unknown"]), b"change")
    assert store.admit(upload(), b"change") == ""
    assert "replay" in store.admit(upload(), b"change")
    assert store.read(upload().id)[1] == b"change"
    store.close({"model.bin": b"trained"})
    (tmp_path / "model.bin").write_bytes(b"trained")
    assert dag_audit.audit(tmp_path / FILE)["blocks"] == 1
    (tmp_path / "model.bin").write_bytes(b"trainee")
    with pytest.raises(AuditError, match="not the file that the ledger signed"):
        dag_audit.audit(tmp_path / FILE)
