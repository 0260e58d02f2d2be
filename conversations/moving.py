"""A group that gets a new address keeps its conversation, its agent and what was on its way to it."""

from sqlmodel import col

from engine.kernel import decisions
from engine.kernel.events import AddressMoved
from engine.kernel.tx import Tx
from storage.tables import Addressee, Binding, Conversation, Copy, Decision, Notice, Presence, Run


def move(tx: Tx, old: str, new: str) -> None:
    tx.emit(AddressMoved(old, new))
    if binding := tx.find(Binding, address=old):
        tx.insert_new(Binding, address=new, agent_id=binding.agent_id)
    for presence in tx.find_all(Presence, place=old):
        tx.insert_new(Presence, member_id=presence.member_id, place=new)
    if tx.find(Conversation, open_at=old):
        tx.update_where(Conversation, {"open_at": new}, open_at=None)
        tx.update_where(Conversation, {"open_at": old}, open_at=new)
    for model in (Conversation, Notice, Run):
        tx.update_where(model, {"address": old}, address=new)
    tx.update_where(Decision, {"origin": old}, origin=new)
    tx.update_where(Addressee, {"who": f"at:{old}"}, who=f"at:{new}")
    # Messages do not move with it, so the cards that can still be answered are posted again.
    stranded = {copy.subject: copy for copy in tx.find_all(Copy, address=old)}
    tx.delete(Copy, address=old)
    for decision in tx.select(Decision, col(Decision.state) == decisions.State.OPEN):
        if copy := stranded.pop(decisions.subject_of(decision), None):
            decisions.show(tx, decision, new, copy.reader_id)
    tx.after_commit(tx.kernel.courier.wake, new)
