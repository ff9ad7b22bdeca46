import msgspec
import pytest
from consensus.stage import CLIENT, COMMITTEE, certify, line

from kerbline.consensus import anchors, audit, dual, transactions, wire
from kerbline.consensus.anchors import Anchor
from kerbline.consensus.dual import Epoch
from kerbline.consensus.simulator import Conditions
from kerbline.errors import InputError
from kerbline.ledger.store import AuditError

CARS = [f"car {n}" for n in range(9)]
WORK = [b"task %d" % n for n in range(30)]


def run(folder, *epochs):
    outcome = dual.run(epochs, 4, folder)
    assert list(anchors.payloads(folder)) == [each for e in epochs for each in e.transactions]
    assert audit.dual(folder / anchors.FILE) == {
        "blocks": outcome.sub.blocks + outcome.main.blocks,
        "transactions": outcome.transactions,
    }
    return outcome


def test_the_record_outlives_every_car(tmp_path):
    everyone_leaves = dict.fromkeys(CARS, 1.0)
    epochs = [Epoch(CARS[n : n + 5], WORK, everyone_leaves, block_transactions=10) for n in (0, 4)]
    outcome = run(tmp_path, *epochs)
    assert (outcome.transactions, outcome.direct_transactions, outcome.stalls) == (60, 0, 0)
    assert len(outcome.sub.latencies_s) == len(outcome.main.latencies_s) == 6
    assert [path.name for path in tmp_path.iterdir()] == [anchors.FILE]


def test_a_leader_that_drives_off_is_replaced(tmp_path):
    outcome = run(tmp_path, Epoch(CARS[:4], WORK, {CARS[0]: 0.008}, block_transactions=5))
    assert (outcome.direct_transactions, outcome.stalls) == (0, 0)
    assert outcome.sub.latencies_s[-1] > 0.1


@pytest.mark.parametrize("leaves_s", [0.0, 0.004, 0.008, 0.012])
def test_a_stalled_epoch_passes_its_work_on(tmp_path, leaves_s):
    stalled = Epoch(CARS[:4], WORK, dict.fromkeys(CARS[:2], leaves_s), block_transactions=5)
    passed_on = run(tmp_path / "a", stalled, Epoch(CARS[4:], [b"later"]))
    assert (passed_on.stalls, passed_on.direct_transactions) == (1, 0)
    assert run(tmp_path / "b", stalled).direct_transactions > 0


def test_too_few_cars_leave_the_work_to_the_rsus(tmp_path):
    assert run(tmp_path, Epoch(CARS[:3], WORK), Epoch([], [])).direct_transactions == 30


def test_measurements_repeat_although_the_keys_differ(tmp_path):
    epoch = Epoch(CARS, WORK, conditions=Conditions(1e5, loss=0.1), block_transactions=7)
    assert run(tmp_path / "a", epoch) == run(tmp_path / "b", epoch)


def test_an_altered_task_is_found(tmp_path):
    run(tmp_path, Epoch(CARS, WORK))
    path = tmp_path / anchors.FILE
    path.write_bytes(path.read_bytes().replace(b"task 17", b"task 71"))
    with pytest.raises(AuditError, match="block 1 has been altered"):
        audit.dual(path)


def test_an_anchor_needs_registered_cars_and_proof_of_commit():
    first, second, third = line(3)

    def is_sound(blocks, certified, cars=COMMITTEE.keys):
        records = [block.record for block in blocks]
        anchor = Anchor(COMMITTEE.genesis.record.body, records, wire.certificate(certified))
        return anchors.is_sound(
            transactions.create(CLIENT, 0, msgspec.msgpack.encode(anchor)), cars
        )

    assert is_sound([first, second], certify(third))
    assert not is_sound([first, second], certify(third), COMMITTEE.keys[1:])
    assert not is_sound([first, second], certify(second))
    assert not is_sound([first, second], certify(third, (0, 1)))
    assert not is_sound([line(1, "planted")[0], second], certify(third))
    assert not is_sound([], certify(third))


def test_a_stored_chain_is_never_overwritten(tmp_path):
    run(tmp_path, Epoch(CARS, WORK))
    with pytest.raises(InputError, match="already"):
        dual.run([], 4, tmp_path)
