"""How certificates move a replica on: its lock, its view and its commits."""

from kerbline.consensus.chain import Chain
from kerbline.consensus.committee import Committee
from kerbline.consensus.messages import Certificate, Sync, TimeoutCertificate
from kerbline.consensus.pool import Pool
from kerbline.consensus.rules import Rules


class Progress:
    def __init__(self, committee: Committee, chain: Chain, pool: Pool, rules: Rules) -> None:
        self._committee, self._chain, self._pool, self._rules = committee, chain, pool, rules
        self.failed_terms = 0  # since the last commit

    @property
    def reached(self) -> Sync:
        return Sync(self._chain.voting.lock, self._chain.voting.timeouts)

    def learn(self, certificate: Certificate, timeouts: TimeoutCertificate | None = None) -> bool:
        """Take in another replica's certificates. False if the first is forged."""
        if certificate != self._chain.voting.lock and not self._committee.certifies(certificate):
            return False
        self.adopt(certificate)
        if (
            timeouts
            and timeouts.view >= self._chain.voting.view
            # Timeouts that claim a lock which nobody can show would leave the leader stuck.
            and self._rules.respects_locks(self._chain.voting.lock, timeouts)
            and self._committee.gave_up(timeouts)
        ):
            self.change_term(timeouts)
        return True

    def adopt(self, certificate: Certificate) -> None:
        """Act on a certificate that is known to be sound."""
        chain, ballot = self._chain, certificate.ballot
        if (lock := self._rules.lock(chain.voting.lock, certificate)) is not chain.voting.lock:
            chain.remember(lock=lock)
        if ballot.view >= chain.voting.view:
            chain.remember(view=ballot.view + 1, timeouts=None)
        is_final = self._rules.commits_parent(ballot) and ballot.parent in chain.tree
        if is_final and (blocks := chain.commit(certificate)):
            self._pool.release(blocks)
            self.failed_terms = 0

    def change_term(self, timeouts: TimeoutCertificate) -> None:
        self._chain.remember(view=timeouts.view + 1, timeouts=timeouts)
        self.failed_terms += 1

    def has_work(self) -> bool:
        """The chain rests once its highest certificate has committed every transaction."""
        if self._chain.is_behind:
            return False  # it can neither lead nor judge the leader yet
        locked = self._chain.voting.lock.ballot
        if self._pool or (locked.view and not self._rules.commits_parent(locked)):
            return True
        return any(block.transactions for block in self._chain.branch(locked.block))
