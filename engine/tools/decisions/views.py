"""Decisions as callers see them."""

from dataclasses import dataclass
from datetime import datetime

from engine.kernel import audiences, decisions, members
from engine.kernel.briefs import Brief
from engine.kernel.phrases import shortened
from engine.kernel.refs import decision_ref, number_in
from engine.kernel.refusals import Code, Refusal
from engine.kernel.values import local_time
from engine.kernel.verbs import Call
from storage.tables import Decision, Member


@dataclass(frozen=True)
class DecisionView:
    id: str
    state: decisions.State
    title: str | None
    question: str
    options: list[str]
    deadline: datetime
    choice: str | None
    by: str | None
    """The handle of whoever answered."""
    note: str | None


def view_of(call: Call, decision: Decision) -> DecisionView:
    tx, brief, locale = call.tx, Brief.load(decision.brief), members.locale_of(call.tx, call.member)
    return DecisionView(
        id=decision_ref(decision.id),
        state=decisions.state_of(tx, decision),
        title=locale.say(brief.title) if brief.title else None,
        question=locale.say(brief.question),
        options=[option.key for option in brief.options],
        deadline=local_time(decision.deadline, locale.zone),
        choice=decision.choice,
        by=tx.get(Member, decision.answered_by).handle if decision.answered_by else None,
        note=decision.note,
    )


def visible(call: Call, ref: str) -> Decision:
    decision = call.tx.find(Decision, id=number_in(ref, "D"))
    if decision is None:
        raise Refusal(
            Code.NOT_FOUND,
            "There is no decision {ref}. /review lists yours.",
            "No existe la decisión {ref}. Con /revisar ves las tuyas.",
            ref=shortened(ref, 30),
        )
    if not audiences.may_see(call.tx, decision, call.member):
        raise not_yours(decision)
    return decision


def not_yours(decision: Decision) -> Refusal:
    return Refusal(
        Code.FORBIDDEN,
        "{ref} is for someone else to decide, so nothing was changed. /review lists yours.",
        "{ref} le toca decidirla a otra persona, así que no ha cambiado nada. Con /revisar ves las tuyas.",
        ref=decision_ref(decision.id),
    )
