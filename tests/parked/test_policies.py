from pathlib import Path

import jax
import numpy as np
import pytest
from helpers import key
from parked.worlds import episodes, pick, played, rule, setup
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.algorithms.soo.nonconvex.pso import PSO
from pymoo.core.problem import Problem
from pymoo.optimize import minimize
from scipy import optimize

from kerbline.errors import InputError
from kerbline.parked import (
    agent,
    baselines,
    cost,
    critic,
    env,
    evaluation,
    features,
    methods,
    search,
    storage,
)
from kerbline.parked.optimiser import best_splits

STORED = Path(__file__).parent / "stored" / "format-1.safetensors"


@jax.jit
def foreseen(scenario, seen, splits):
    def total(split):
        return cost.of_tasks(scenario, seen.scene.tasks, env.foresee(scenario, seen, split)).sum()

    return jax.vmap(total)(splits)


def busy_slot(tight=1.0):
    scenario, run = played()
    busiest = np.where(run.seen.plan.to_cars, run.seen.backlog.cpu_s.sum(axis=2), -1).argmax()
    seen = pick(run.seen, *divmod(busiest, scenario.slots))
    tasks = seen.scene.tasks._replace(deadline_s=tight * seen.scene.tasks.deadline_s)
    routes = seen.routes._replace(energy_j=seen.routes.energy_j / tight)
    return scenario, seen._replace(scene=seen.scene._replace(tasks=tasks), routes=routes)


@pytest.mark.parametrize("tight", [1.0, 0.1])
def test_no_search_finds_a_cheaper_split_than_the_linear_program(tight):
    scenario, seen = busy_slot(tight)
    exact = foreseen(scenario, seen, best_splits(scenario, seen)[None])[0]
    found = optimize.differential_evolution(
        lambda splits: foreseen(scenario, seen, splits.T),
        [(0, 1)] * 6,
        **{"vectorized": True, "updating": "deferred", "polish": False, "tol": 1e-5, "rng": 0},
    )
    assert exact == pytest.approx(found.fun, rel=1e-3)
    assert exact <= found.fun * (1 + 1e-5)


def test_our_searches_are_as_good_as_pymoos():
    scenario, seen = busy_slot()

    class Splits(Problem):
        def _evaluate(self, splits, out):
            out["F"] = np.array(foreseen(scenario, seen, np.resize(splits, (32, 6))))[: len(splits)]

    problem = Splits(n_var=6, xl=0, xu=1)
    theirs = min(minimize(problem, way(32), ("n_eval", 2000), seed=0).F[0] for way in (GA, PSO))
    for method in search.SEARCHES:
        policy = search.Search(rule(scenario), key(), method, 2000)
        split = jax.jit(search.Search.__call__)(policy, seen).split
        assert foreseen(scenario, seen, split[None])[0] <= theirs * 1.005, method


def test_the_fixed_ratio_is_the_best_one_unless_it_is_set():
    world = setup()
    scenario, trials = world.study.scenario, episodes(world)
    tuned = baselines.tuned(world.study, trials)
    others = [
        rule(scenario, split, tuned.report_every_s, tuned.epsilon) for split in np.arange(21) / 20
    ]
    lowest = min(evaluation.mean_cost(scenario, trials, other) for other in others)
    assert evaluation.mean_cost(scenario, trials, tuned) <= lowest * 1.002
    pinned = setup({"baselines.split": 0.9, "baselines.report_every_s": 3}).study
    assert jax.tree.leaves(baselines.tuned(pinned, trials))[:3] == pytest.approx([0.9, 3, 1])


def test_tolls_leave_the_total_reward_unchanged():
    scenario, seen = busy_slot()

    @jax.jit
    def tolls(seen, air_s):
        return critic.toll(scenario, features.view(scenario, seen), air_s)

    usual, slow = (tolls(seen, seen.routes.air_s * [[x, 1, 1, 1, 1, 1]]) for x in (1, 3))
    np.testing.assert_allclose([usual.sum(), slow.sum()], 0, atol=1e-6)
    assert slow[0] > usual[0]


def test_a_stored_policy_of_format_1_still_beats_a_fixed_ratio():
    policy, world = storage.load(STORED), setup()
    ours, fixed = (methods.judge(world, each, 0) for each in (policy, rule(world.study.scenario)))
    assert ours.metrics["cost"] < fixed.metrics["cost"]


def test_a_single_layer_needs_the_options_that_it_was_trained_on():
    study = setup().study
    policy = agent.skeleton(study.scenario, study.agent, alone=True)
    assert agent.moved(policy, study.changed("traffic", vehicles=9).scenario)
    with pytest.raises(InputError, match=r"consensus.committee_sizes = \[4, 7\]"):
        agent.moved(policy, study.changed("consensus", committee_sizes=(4,)).scenario)
