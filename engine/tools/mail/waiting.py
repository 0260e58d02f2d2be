"""A short wait for one mail, such as a sign-in code, by a run that has something open and cannot be parked."""

from dataclasses import replace

from engine.kernel.claims import Claim
from engine.kernel.refusals import Code, Refusal
from engine.kernel.tx import Tx
from engine.tools.mail import uses
from engine.tools.mail.mailbox import opened
from engine.tools.mail.messages import Mail, Match
from engine.tools.mail.servers import MailServers
from storage.tables import Run

_ANY_WAITER = "wait"


async def wait_for(
    claim: Claim,
    *,
    since: float,
    sender: str | None = None,
    subject: str | None = None,
    containing: str | None = None,
    timeout_s: float = 300,
    every_s: float = 10,
) -> Mail | None:
    """The newest match that came after `since` and that no run has had, or None if none comes in time.

    It refuses at once if the mailbox is not set up right. An outage is waited out, and refused if it lasts to the end.
    """
    clock, match = claim.kernel.clock, Match(sender, subject, containing)
    deadline, since = clock.now() + timeout_s, max(since, clock.now() - uses.LOOK_BACK_S)
    passed_over: dict[str, set[int]] = {}
    while True:
        is_last = clock.now() >= deadline
        try:
            if mail := await _look(claim, match, since, passed_over):
                return mail
        except Refusal as refusal:
            if is_last or refusal.code != Code.UNAVAILABLE:
                raise
        if is_last:
            return None
        await clock.sleep(max(0, min(every_s, deadline - clock.now())))


async def _look(claim: Claim, match: Match, since: float, passed_over: dict[str, set[int]]) -> Mail | None:
    async with opened(claim.kernel.part(MailServers)) as mailbox:
        passed = passed_over.setdefault(mailbox.numbering, set())
        envelopes = await mailbox.envelopes(await mailbox.since(since) - passed)
        for envelope in sorted(envelopes, key=lambda envelope: (envelope.arrived_at, envelope.uid), reverse=True):
            mail = await mailbox.mail(envelope) if envelope.came_after(since) and match.may_fit(envelope) else None
            if mail and match.fits(mail) and (taken := await claim.write(_take, mail)):
                return taken
            passed.add(envelope.uid)
    return None


def _take(tx: Tx, run: Run, mail: Mail) -> Mail | None:
    if uses.take(tx, mail, _ANY_WAITER) is None:
        return None
    return replace(mail, subject=tx.mask(mail.subject), text=tx.mask(mail.text), links=tuple(map(tx.mask, mail.links)))
