import pytest

from kerbline.consensus.rules import Rules
from kerbline.consensus.twins import violation


class VotesTwice(Rules):
    def is_unvoted(self, view, voted_view):
        return view >= voted_view


class LockMovesBack(Rules):
    def lock(self, held, seen):
        return seen


class IgnoresLocks(Rules):
    def respects_locks(self, parent, timeouts):
        return True


class CommitsOverGaps(Rules):
    def commits_parent(self, certified):
        return True


def test_a_quick_set_is_safe_and_live():
    assert {seed: what for seed in range(400) if (what := violation(seed))} == {}


# The first seed that shows each fault. A change in the replica's timing can move them.
@pytest.mark.parametrize(
    ("broken", "seed"),
    [(VotesTwice, 54), (LockMovesBack, 12), (IgnoresLocks, 1471), (CommitsOverGaps, 1894)],
)
def test_a_broken_rule_forks_the_chain_where_the_real_one_holds(broken, seed):
    assert violation(seed, broken()) == "safety: honest replicas committed different blocks"
    assert violation(seed) is None


def test_a_chain_that_never_commits_is_called_stuck():
    class NeverCommits(Rules):
        def commits_parent(self, certified):
            return False

    assert violation(0, NeverCommits()).startswith("liveness")
