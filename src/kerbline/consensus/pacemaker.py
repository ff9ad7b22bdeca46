"""When to give up on a leader, and the counting of votes and timeouts."""

from math import inf

from kerbline.consensus.committee import Committee
from kerbline.consensus.messages import Certificate, Timeout, TimeoutCertificate, Vote

BACK_OFF, MOST_BACK_OFFS = 1.5, 16


class Pacemaker:
    """Holds one vote and one timeout from each replica, whatever they send."""

    def __init__(self, committee: Committee, timeout_s: float) -> None:
        self._committee, self._timeout_s = committee, timeout_s
        self.deadline_s = inf
        self._watched_view = 0
        self._votes: dict[int, Vote] = {}
        self._timeouts: dict[int, Timeout] = {}

    def watch(self, now_s: float, view: int, has_work: bool, failed_terms: int) -> None:
        """Each view gets a fresh timer, which runs only while there is something to commit."""
        if not has_work and not self._is_abandoned(view):
            self.deadline_s = inf
        elif view != self._watched_view or self.deadline_s == inf:
            patience_s = self._timeout_s * BACK_OFF ** min(failed_terms, MOST_BACK_OFFS)
            self.deadline_s, self._watched_view = now_s + patience_s, view

    def has_expired(self, now_s: float) -> bool:
        expired = now_s >= self.deadline_s
        if expired:
            self.deadline_s = inf
        return expired

    def should_join(self, replica: int, view: int) -> bool:
        return self._is_abandoned(view) and replica not in self._timeouts_of(view)

    def count_vote(self, sender: int, vote: Vote) -> Certificate | None:
        self._votes[sender] = vote
        votes = [(by, sign) for by, (ballot, sign) in self._votes.items() if ballot == vote.ballot]
        if len(votes) < self._committee.quorum:
            return None
        return Certificate(vote.ballot, tuple(sorted(votes)))

    def count_timeout(self, sender: int, timeout: Timeout) -> TimeoutCertificate | None:
        self._timeouts[sender] = timeout
        alike = self._timeouts_of(timeout.view)
        if len(alike) < self._committee.quorum:
            return None
        entries = ((by, each.sync.lock.view, each.signature) for by, each in alike.items())
        return TimeoutCertificate(timeout.view, tuple(sorted(entries)))

    def _is_abandoned(self, view: int) -> bool:
        """Whether so many have given up on this view's term that one of them is honest."""
        return len(self._timeouts_of(view)) > self._committee.faults

    def _timeouts_of(self, view: int) -> dict[int, Timeout]:
        end = self._committee.term_end(view)
        return {by: each for by, each in self._timeouts.items() if each.view == end}
