"""The safety rules of two-chain HotStuff, in the form known as Jolteon. Safety rests here.

Suppose that a block of view v is committed. Then a quorum voted for its child in view v + 1, so
f + 1 honest replicas were locked on v or later before they gave up on any view from v + 1 on.
Every later timeout certificate includes one of them. So every block certified after v has a
parent of view v or later and, by induction, descends from the committed block.
"""

from kerbline.consensus.messages import Ballot, Block, Certificate, TimeoutCertificate


class Rules:
    def may_vote(self, block: Block, timeouts: TimeoutCertificate | None, voted_view: int) -> bool:
        """The block's certificate and `timeouts` must have been verified."""
        parent = block.certificate
        if not self.is_unvoted(block.view, voted_view) or parent.view >= block.view:
            return False
        if parent.view + 1 == block.view:
            return True
        if timeouts is None or timeouts.view + 1 != block.view:
            return False
        return self.respects_locks(parent, timeouts)

    def is_unvoted(self, view: int, voted_view: int) -> bool:
        """One vote a view. Giving up on a view counts as having voted in it."""
        return view > voted_view

    def lock(self, held: Certificate, seen: Certificate) -> Certificate:
        return seen if seen.view > held.view else held

    def respects_locks(self, parent: Certificate, timeouts: TimeoutCertificate) -> bool:
        return all(parent.view >= lock_view for _, lock_view, _ in timeouts.timeouts)

    def commits_parent(self, certified: Ballot) -> bool:
        return certified.view == certified.parent_view + 1
