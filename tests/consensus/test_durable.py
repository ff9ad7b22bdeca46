import sqlite3
from contextlib import closing
from random import Random

import pytest
from consensus.stage import (
    COMMITTEE,
    certify,
    child,
    line,
    replica,
    transaction,
    votes_for,
)

from kerbline.consensus import audit, durable
from kerbline.consensus.committee import Committee
from kerbline.consensus.durable import DurableChain
from kerbline.errors import InputError
from kerbline.ledger.store import AuditError, LedgerError, Store

BLOCKS = line(12)
IDS = [block.transaction_ids[0] for block in BLOCKS]


@pytest.fixture(autouse=True)
def _small_index(monkeypatch):
    monkeypatch.setattr(durable, "INDEX_BATCH", 7)
    monkeypatch.setattr(durable, "_INDEX_STEP", 0)


def stored(path, blocks=BLOCKS):
    """Commits all but the last block, whatever they hold."""
    chain = DurableChain(path, COMMITTEE, durable=False)
    with chain.store:
        for block in blocks:
            chain.graft(block)
            chain.commit(certify(block))
            chain.save()
    return path


@pytest.mark.parametrize("every", [1, 4, 9])
def test_a_restart_at_any_block_resumes_exactly(tmp_path, every):
    for start in range(0, len(BLOCKS), every):
        chain = DurableChain(tmp_path / "chain", COMMITTEE, durable=False)
        with chain.store:
            for block in BLOCKS[start : start + every]:
                assert votes_for(replica(chain=chain), block)
                chain.save()
                height = max(block.height - 2, 0)
                assert chain.heights(IDS) == dict(zip(IDS, range(1, height + 1), strict=False))
                assert list(chain.committed()) == BLOCKS[:height]
                assert chain.transaction_count == height
        assert audit.replicas(COMMITTEE, [tmp_path / "chain"])["transactions"] == height


def test_memory_keeps_only_the_newest_ids(tmp_path):
    chain = DurableChain(stored(tmp_path / "chain", line(60)), COMMITTEE)
    with chain.store:
        assert len(chain._heights) < 10
        assert replica(chain=chain).submit(0, [transaction("block 1")]).committed == {IDS[0]: 1}


def test_a_full_disk_is_explained_and_leaves_the_store_sound(tmp_path):
    chain = DurableChain(path := stored(tmp_path / "chain"), COMMITTEE)
    with chain.store:
        chain.store.sql.execute("PRAGMA max_page_count = 1")
        chain.graft(child(BLOCKS[-1], "x" * 60_000))
        with pytest.raises(LedgerError, match="disk is full"):
            chain.save()
    assert audit.replicas(COMMITTEE, [path]) == {"blocks": 11, "transactions": 11}


def test_the_longest_of_agreeing_chains_is_counted(tmp_path):
    paths = [stored(tmp_path / str(length), BLOCKS[:length]) for length in (3, 9, 0)]
    assert audit.replicas(COMMITTEE, paths) == {"blocks": 8, "transactions": 8}


def extended(blocks, *held, **options):
    odd = child(blocks[-1], *held, **options)
    return [*blocks, odd, child(odd)]


@pytest.mark.parametrize(
    ("blocks", "words"),
    [
        (extended(BLOCKS[:2], "rival"), "block 3 conflicts with"),
        (extended(BLOCKS, "block 1"), "block 13 repeats a transaction"),
        (extended(BLOCKS, "block 12"), "block 13 repeats a transaction"),
        (extended(BLOCKS, transaction("a") + b"b"), "block 13 holds a transaction with a bad sig"),
        (extended(BLOCKS, certificate=certify(BLOCKS[-1], (0, 1))), "block 13 carries a bad cert"),
        ([*BLOCKS, child(BLOCKS[-1], view=20)], "block 13 is missing, or the proof"),
    ],
)
def test_well_signed_but_wrong_chains_are_named(tmp_path, blocks, words):
    with pytest.raises(AuditError, match=words):
        audit.replicas(COMMITTEE, [stored(tmp_path / "good"), stored(tmp_path / "bad", blocks)])


def test_a_chain_cut_short_shows_even_with_its_seal_mended(tmp_path):
    with Store(stored(tmp_path / "short", BLOCKS[:-1])) as short:
        seal = short.note("seal")
    with Store(path := stored(tmp_path / "chain"), write=True) as store:
        store.sql.execute("DELETE FROM records WHERE position = 11")
        store.set_note("seal", seal)
    with pytest.raises(AuditError, match="block 11 is missing"):
        audit.replicas(COMMITTEE, [path])


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM transactions WHERE height = 2",
        "UPDATE transactions SET height = 1",
        "INSERT INTO transactions VALUES (x'00', 1)",
        "UPDATE uncommitted SET record = replace(record, 'block', 'other')",
        *(
            f"DELETE FROM notes WHERE name = '{n}'"
            for n in ("voting", "proof", "indexed", "charter")
        ),
    ],
)
def test_edits_beside_the_blocks_are_found(tmp_path, statement):
    with closing(sqlite3.connect(path := stored(tmp_path / "chain"))) as sql, sql:
        sql.execute(statement)
    with pytest.raises(AuditError):
        audit.replicas(COMMITTEE, [path])


def test_random_damage_is_reported_or_touches_no_block(tmp_path):
    data, random, found = (path := stored(tmp_path / "chain")).read_bytes(), Random(0), 0
    for at in random.sample([at for at, byte in enumerate(data) if byte], 150):
        path.write_bytes(data[:at] + bytes([data[at] ^ 1 << random.randrange(8)]) + data[at + 1 :])
        try:
            audit.replicas(COMMITTEE, [path])
        except (AuditError, InputError):
            found += 1
        else:
            with Store(path) as store:
                assert list(store) == [block.record for block in BLOCKS[:-1]]
    assert found > 120


def test_another_clusters_chain_is_refused(tmp_path):
    with pytest.raises(InputError, match="another cluster"):
        DurableChain(stored(tmp_path / "chain"), Committee(COMMITTEE.keys, "other"))
