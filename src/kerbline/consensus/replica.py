"""One HotStuff replica, with no I/O, clock or randomness inside.

A driver calls `submit`, `receive`, `greet`, and `tick` once `deadline_s` has come. After each
call it stores what changed in `chain`, and only then sends what is in `outbox`.
"""

from kerbline.consensus import wire
from kerbline.consensus.catchup import CatchUp
from kerbline.consensus.chain import Chain
from kerbline.consensus.committee import Committee
from kerbline.consensus.messages import (
    Ballot,
    Block,
    Fetch,
    Forward,
    Message,
    Page,
    Proposal,
    Sync,
    Timeout,
    Vote,
)
from kerbline.consensus.pacemaker import Pacemaker
from kerbline.consensus.pool import Admission, Pool
from kerbline.consensus.progress import Progress
from kerbline.consensus.rules import Rules
from kerbline.ledger.signing import Signer

EVERYONE = -1


class Replica:
    def __init__(
        self,
        committee: Committee,
        signer: Signer,
        chain: Chain,
        pool: Pool,
        timeout_s: float,
        rules: Rules | None = None,
    ) -> None:
        self.committee, self.chain, self.pool = committee, chain, pool
        self.index = committee.keys.index(signer.public)
        self.outbox: list[tuple[int, Message]] = []
        self._signer, self._rules = signer, rules or Rules()
        self._pacemaker = Pacemaker(committee, timeout_s)
        self._progress = Progress(committee, chain, pool, self._rules)
        self._catch_up = CatchUp(committee, self.index, chain, timeout_s / 2)
        self._orphan: Proposal | None = None  # waits for its parent
        self._has_news = False  # a certificate that nobody else has yet

    @property
    def view(self) -> int:
        return self.chain.voting.view

    @property
    def deadline_s(self) -> float:
        return min(self._pacemaker.deadline_s, self._catch_up.deadline_s)

    def submit(self, now_s: float, transactions: list[bytes]) -> Admission:
        admission = self.pool.admit(transactions)
        self._proceed(now_s)
        return admission

    def greet(self, peer: int) -> None:
        self.outbox.append((peer, self._progress.reached))

    def tick(self, now_s: float) -> None:
        if self._pacemaker.has_expired(now_s):
            leader = self.committee.leader(self.view)
            if overdue := list(self.pool.choose().values()):
                self.outbox.append((EVERYONE if leader == self.index else leader, Forward(overdue)))
            self._give_up()
        self._proceed(now_s)

    def receive(self, now_s: float, sender: int, message: Message) -> None:
        match message:
            case Proposal():
                self._on_proposal(message)
            case Vote():
                self._on_vote(sender, message)
            case Timeout():
                self._on_timeout(sender, message)
            case Sync(lock, timeouts):
                self._progress.learn(lock, timeouts)
            case Fetch(after_height, lock):
                if self._progress.learn(lock) and (page := self._catch_up.page(after_height)):
                    self.outbox.append((sender, page))
            case Page():
                self._on_page(sender, message)
            case Forward(transactions):
                self.pool.admit(transactions)
        self._proceed(now_s, sender)

    def _on_proposal(self, proposal: Proposal) -> None:
        block, timeouts = proposal
        committee = self.committee
        if not (
            block.view >= self.view
            and block.record.author == committee.keys[committee.leader(block.view)]
            and block.record.is_authentic(committee.verify)
            and (timeouts in (None, self.chain.voting.timeouts) or committee.gave_up(timeouts))
            and self._progress.learn(block.certificate, timeouts)
            and block.view == self.view
        ):
            return
        tree = self.chain.tree
        if block.parent not in tree:
            self._orphan = proposal
            return
        votes = self._rules.may_vote(block, timeouts, self.chain.voting.voted_view)
        is_first = all(held.view != block.view for held in tree.values())
        fits = block.height == tree[block.parent].height + 1
        if (votes or is_first) and fits and self.pool.approves(block):
            self.chain.graft(block)
            if votes:
                self._vote(block)

    def _vote(self, block: Block) -> None:
        self.chain.remember(voted_view=block.view)
        ballot = Ballot(block.view, block.id, block.certificate.view, block.parent)
        vote = Vote(ballot, self._signer.sign(self.committee.vote_text(ballot)))
        if (leader := self.committee.leader(block.view + 1)) == self.index:
            self._count_vote(leader, vote)
        else:
            self.outbox.append((leader, vote))

    def _on_vote(self, sender: int, vote: Vote) -> None:
        committee = self.committee
        is_near = self.view <= vote.ballot.view <= self.view + committee.views_per_term
        if is_near and committee.signed(sender, committee.vote_text(vote.ballot), vote.signature):
            self._count_vote(sender, vote)

    def _count_vote(self, sender: int, vote: Vote) -> None:
        if certificate := self._pacemaker.count_vote(sender, vote):
            self._progress.adopt(certificate)
            self._has_news = True

    def _give_up(self) -> None:
        end, reached = self.committee.term_end(self.view), self._progress.reached
        self.chain.remember(voted_view=end)
        signature = self._signer.sign(self.committee.timeout_text(end, reached.lock.view))
        timeout = Timeout(end, signature, reached)
        self.outbox.append((EVERYONE, timeout))
        self._count_timeout(self.index, timeout)

    def _on_timeout(self, sender: int, timeout: Timeout) -> None:
        lock = timeout.sync.lock
        text = self.committee.timeout_text(timeout.view, lock.view)
        is_signed = self.committee.signed(sender, text, timeout.signature)
        if not (is_signed and self._progress.learn(*timeout.sync)):
            return
        if timeout.view < self.view or lock.view < self.chain.voting.lock.view:
            self.greet(sender)
        if timeout.view == self.committee.term_end(self.view):
            self._count_timeout(sender, timeout)

    def _count_timeout(self, sender: int, timeout: Timeout) -> None:
        if timeouts := self._pacemaker.count_timeout(sender, timeout):
            self._progress.change_term(timeouts)
            if (leader := self.committee.leader(self.view)) != self.index:
                self.greet(leader)
        elif self._pacemaker.should_join(self.index, self.view):
            self._give_up()

    def _on_page(self, sender: int, page: Page) -> None:
        for certificate in self._catch_up.graft(sender, page):
            self._progress.adopt(certificate)
        orphan, self._orphan = self._orphan, None
        if orphan:
            self._on_proposal(orphan)

    def _proceed(self, now_s: float, informant: int | None = None) -> None:
        if request := self._catch_up.request(now_s, informant):
            self.outbox.append(request)
        has_work, has_news = self._progress.has_work(), self._has_news
        self._has_news = False
        leads = self.committee.leader(self.view) == self.index
        if has_work and leads and self.chain.voting.voted_view < self.view:
            self._propose()
        elif has_news:
            self.greet(EVERYONE)
        self._pacemaker.watch(now_s, self.view, has_work, self._progress.failed_terms)

    def _propose(self) -> None:
        view, _, lock, timeouts = self.chain.voting
        parent = self.chain.tree[lock.ballot.block]
        chosen = self.pool.choose(self.chain.branch(parent.id))
        block = wire.create_block(self._signer, parent.height + 1, view, lock, chosen)
        self.outbox.append((EVERYONE, Proposal(block, timeouts)))
        self.chain.graft(block)
        self._vote(block)
