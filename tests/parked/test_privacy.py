import jax
import numpy as np
from parked.worlds import episodes, played, rule, setup

from kerbline.parked import beliefs, evaluation, measures, records
from kerbline.parked.optimiser import Optimiser


def elsewhere(stretch):
    """The same vehicles and stays, all mirrored and drawn closer together."""
    fleet, district = stretch.fleet, stretch.district
    fleet = fleet._replace(xy_m=400 - fleet.xy_m / 2, velocity_m_s=-fleet.velocity_m_s / 2)
    return stretch._replace(
        fleet=fleet, district=district._replace(bays_m=400 - district.bays_m / 2)
    )


def public(scenario, run):
    """All that a policy sees and does, and all that the replicas are given."""
    turns = [
        vars(turn) | {"conditions": vars(turn.conditions)} for turn in records.turns(scenario, run)
    ]
    return jax.tree.leaves((run.seen, run.outcome.action, turns))


def same(first, second):
    return all(np.array_equal(a, b) for a, b in zip(first, second, strict=True))


def test_true_positions_reach_the_planner_and_the_ledger_only_through_reports(monkeypatch):
    """With a mechanism that sends noise alone, moving everyone must change nothing public."""
    # Work enough to leave a backlog. An integer that no other test uses gets the patch compiled in.
    world = setup({"tasks.size_bits": [6e6, 9e6], "consensus.record_bytes": 161})
    scenario, mechanism = world.study.scenario, beliefs.reported
    monkeypatch.setattr(
        beliefs,
        "reported",
        lambda scenario, before, true_m, *rest: mechanism(scenario, before, 250.0, *rest),
    )
    here, there = (
        evaluation.play(scenario, episodes(world, stretch), Optimiser(rule(scenario)))
        for stretch in (world.held_out, elsewhere(world.held_out))
    )
    assert same(public(scenario, here), public(scenario, there))
    assert here.seen.backlog.cpu_s.any()
    assert not np.allclose(here.outcome.offloading_s, there.outcome.offloading_s, rtol=0.01)
    assert not np.allclose(here.outcome.consensus.delay_s, there.outcome.consensus.delay_s)


def test_the_real_mechanism_does_carry_news_of_positions():
    (scenario, here), world = played(), setup()
    there = evaluation.play(scenario, episodes(world, elsewhere(world.held_out)), rule(scenario))
    assert not same(public(scenario, here), public(scenario, there))


def test_a_parked_car_keeps_its_one_report():
    cars = played()[1].seen.scene.cars
    moved = (cars.places.xy_m[:, 1:] != cars.places.xy_m[:, :-1]).any(axis=3)
    assert not moved[cars.stayed[:, 1:]].any()
    assert moved.any()


def test_a_spent_budget_refuses_reports():
    scenario, run = played()
    account, epsilon = run.episodes.account, run.outcome.action.epsilon
    stays = (account == account[:, :1]).all(axis=1)
    for asked in epsilon.transpose(0, 2, 1)[stays]:
        assert asked.tolist() == [1, 0, 1, 0, 0.5, *[0] * 7]
    assert stays.any()
    tables = measures.tasks(scenario, setup().city.names, run), measures.slots(scenario, run)
    assert measures.metrics(scenario, run, *tables)["epsilon_spent_max"] == 2.5


def test_a_vehicle_that_comes_back_has_no_new_budget():
    world = setup()
    scenario, fleet = world.study.scenario, world.held_out.fleet
    swapping = np.array(
        [np.roll(np.arange(6, dtype=np.int32), n) for n in range(len(fleet.occupant))]
    )
    stretch = world.held_out._replace(fleet=fleet._replace(occupant=swapping))
    run = evaluation.play(scenario, episodes(world, stretch), rule(scenario))
    assert run.outcome.action.epsilon.sum(axis=(1, 2)).tolist() == [6 * 2.5] * 4
