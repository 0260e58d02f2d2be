"""A dropped file may stand for a call, as a spreadsheet does for importing it."""

from dataclasses import dataclass

import orjson

from conversations import results
from conversations.features import DropCall, Dropped, Repertoire
from engine.kernel import gate, outbox
from engine.kernel.claims import Claim
from engine.kernel.refusals import Refusal
from engine.kernel.tx import Tx
from engine.kernel.verbs import Caller, Via
from storage import files
from storage.tables import Agent, Member, Receipt, Run


@dataclass(frozen=True)
class Taken:
    report: str
    """For the model."""
    instead: bool
    """The model is not given the file itself."""


async def offer(
    claim: Claim, key: str, name: str, media_type: str, data: bytes, asked: DropCall | None
) -> Taken | None:
    """`key` is the same when a turn that was cut short takes the same file again. `asked` is its caption's command."""

    def submit(tx: Tx, run: Run) -> tuple[str, bool, gate.Outcome | Refusal | None] | None:
        caller = Caller(tx.get(Member, run.requester_id), Via.CHAT, run.address, run.private)
        dropped = Dropped(name, media_type, tx.get(Agent, run.agent_id), data)
        offers = (drop(tx, caller, dropped) for drop in tx.kernel.part(Repertoire).drops)
        drop = asked or next(filter(None, offers), None)
        if drop is None:
            return None
        if begun := tx.find(Run, key=key):
            return drop.verb, drop.instead, gate.Started(begun.id)
        if tx.insert_new(Receipt, key=key, at=tx.now) is None:  # A call that ends as it begins leaves no run.
            return drop.verb, drop.instead, None
        args = {**drop.args, drop.file_as: f"F-{files.save(tx, name, media_type, data, run_id=run.id, now=tx.now).id}"}
        to = results.address_for(tx, caller, drop.verb)
        try:
            outcome = gate.submit(tx, caller, drop.verb, args, key=key)
        except Refusal as refusal:
            outbox.say(tx, to, refusal.phrase, reader_id=caller.member.id)
            return drop.verb, drop.instead, refusal
        results.show(tx, caller, drop.verb, args, outcome, to=to, pressed=None)
        return drop.verb, drop.instead, outcome

    submitted = await claim.write(submit) if asked or claim.kernel.part(Repertoire).drops else None
    if submitted is None:
        return None
    verb, instead, outcome = submitted
    if outcome is None:
        return Taken(f"It was passed to {verb}, and the sender was shown how that went.", instead)
    try:
        if isinstance(outcome, Refusal):
            raise outcome
        result = await gate.result_of(claim.kernel, outcome)
    except Refusal as refusal:
        return Taken(f"It was passed to {verb}, which refused it. The sender was told: {refusal}", instead)
    hidden = claim.kernel.catalog.verb(verb).private and not claim.run.private
    shown = "(private)" if hidden else orjson.dumps(result).decode()
    return Taken(f"It was passed to {verb}, and the sender was shown the result: {shown}", instead)
