"""Answering: by a person, with a button or in words."""

import re
from difflib import get_close_matches
from typing import Annotated

from pydantic import StringConstraints

from engine.kernel import audiences, decisions, outbox
from engine.kernel.briefs import APPROVE, REJECT, Brief, Option
from engine.kernel.catalog import Feature
from engine.kernel.phrases import LANGUAGES, Locale, Phrase, folded, joined
from engine.kernel.refs import decision_ref
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission, is_admin
from engine.kernel.tx import Tx
from engine.kernel.values import Names, Page
from engine.kernel.verbs import IN_PERSON, Call, Effect, Via
from engine.tools.decisions.asking import QUESTION
from engine.tools.decisions.views import DecisionView, not_yours, view_of, visible
from storage.tables import Decision, Member

feature = Feature()

PROMPT = "decision_prompt"
"""The kind of notice that asks for the text that goes with an answer."""
Words = Annotated[str, StringConstraints(strip_whitespace=True, max_length=4000)]
_ALSO = {
    APPROVE.key: ("yes", "si", "ok", "vale", "approved", "aprobado", "apruebo", "adelante", "👍"),
    REJECT.key: ("no", "rejected", "rechazado", "rechazo", "👎"),
}


@feature.verb("decisions.answer", needs=Permission.DECISION_ANSWER, effect=Effect.REVERSIBLE, callers=IN_PERSON)
def answer(call: Call, decision: str, choice: Words, note: Words = "") -> DecisionView:
    """Answer a decision. `choice` is an option's key, label or number; other words request changes, if offered."""
    tx, found = call.tx, _answerable(call, decision)
    option, note = _chosen(found, choice, note)
    if option.admin_only and not is_admin(call.member):
        raise Refusal(
            Code.FORBIDDEN,
            "Only an admin can choose “{label}”. The other options are yours.",
            "Solo un administrador puede elegir «{label}». Las demás opciones sí puedes usarlas.",
            label=option.label,
        )
    if option.takes_text and not note:
        _ask_for_text(call, found)
    elif decisions.settle(
        tx,
        found,
        decisions.State.ANSWERED,
        choice=option.key,
        by=call.member,
        note=note or None,
        at=call.caller.address,
    ):
        _tell_the_asker(tx, tx.get(Decision, found.id))
    return view_of(call, tx.get(Decision, found.id))


@feature.verb("decisions.answer_all", needs=Permission.DECISION_ANSWER, effect=Effect.REVERSIBLE, callers=IN_PERSON)
def answer_all(call: Call, ids: Names, choice: Words) -> Page[DecisionView]:
    """Give the same answer to those of these decisions that are still open."""
    still_open = [ref for ref in ids if decisions.state_of(call.tx, visible(call, ref)) == decisions.State.OPEN]
    return Page([answer(call, ref, choice) for ref in still_open or ids])


def outcome_of(tx: Tx, decision: Decision) -> Phrase:
    """Who chose what and when, or why nobody can any more."""
    option = Brief.load(decision.brief).option(decision.choice)
    if option:
        return Phrase(
            "{name} chose “{label}” on {at:when}.",
            "{name} eligió «{label}» el {at:when}.",
            name=tx.get(Member, decision.answered_by).name,
            label=option.label,
            at=decision.settled_at,
        )
    if decision.state == decisions.State.WITHDRAWN:
        return Phrase("It was withdrawn on {at:when}.", "Se retiró el {at:when}.", at=decision.settled_at)
    return Phrase("It expired unanswered on {at:when}.", "Caducó sin respuesta el {at:when}.", at=decision.deadline)


def _answerable(call: Call, ref: str) -> Decision:
    found = visible(call, ref)
    if decisions.state_of(call.tx, found) != decisions.State.OPEN:
        raise Refusal(
            Code.CONFLICT,
            "{ref} is closed. {outcome}",
            "{ref} ya está cerrada. {outcome}",
            ref=decision_ref(found.id),
            outcome=outcome_of(call.tx, found),
        )
    if not audiences.may_answer(call.tx, found, call.member):
        raise not_yours(found)
    if found.held:
        raise Refusal(
            Code.CONFLICT,
            "{ref} is held: Relevo was restored from a backup, and it may have been answered since. An owner can "
            "release it: /held",
            "{ref} está retenida: Relevo se restauró desde una copia y puede que ya se respondiera. Un propietario "
            "puede liberarla: /retenido",
            ref=decision_ref(found.id),
        )
    return found


def option_named(decision: Decision, words: str) -> Option | None:
    """Only words that are an option and nothing more choose it: “yes, but…” approves nothing."""
    return Brief.load(decision.brief).option(words) or _by_word(decision).get(_bare(words))


def _by_word(decision: Decision) -> dict[str, Option]:
    options = Brief.load(decision.brief).options
    by_word = {str(n): option for n, option in enumerate(options, 1)}
    by_word |= {word: option for option in options for word in _ALSO.get(option.key, ())}
    by_word |= {_bare(Locale(tongue).say(option.label)): option for option in options for tongue in LANGUAGES}
    return by_word | {_bare(option.key): option for option in options}


def _chosen(decision: Decision, choice: str, note: str) -> tuple[Option, str]:
    if option := option_named(decision, choice):
        return option, note
    options = Brief.load(decision.brief).options
    free_text = next((option for option in options if option.takes_text), None)
    misspelt = get_close_matches(_bare(choice), _by_word(decision), cutoff=0.8)
    if free_text and _bare(choice) and not misspelt:
        return free_text, f"{choice} {note}".strip()
    raise Refusal(
        Code.INVALID,
        "{ref} is still open. Answer with one of: {options}.",
        "{ref} sigue abierta. Responde con una de estas opciones: {options}.",
        ref=decision_ref(decision.id),
        options=joined([option.label for option in options], ", "),
    )


def _bare(words: str) -> str:
    return re.sub(r"^[\s¡\"“«]+|[\s.!\"”»]+$", "", folded(words))


def _ask_for_text(call: Call, decision: Decision) -> None:
    if call.caller.via != Via.CHAT or call.caller.address is None:
        raise Refusal(Code.INVALID, "Say what to change, in “note”.", "Indica qué hay que cambiar, en «note».")
    subject = decisions.subject_alone(decision.id)
    outbox.post(
        call.tx, call.caller.address, PROMPT, {"decision": decision.id}, subject=subject, reader_id=call.member.id
    )


def _tell_the_asker(tx: Tx, decision: Decision) -> None:
    """An edited card makes no sound, so a person who asked from chat gets a line too."""
    by_person = decision.kind == QUESTION and decision.run_id is None
    if by_person and decision.origin and decision.answered_by != decision.requester_id:
        line = joined([Phrase.literal(decision_ref(decision.id)), outcome_of(tx, decision)], " · ")
        outbox.say(tx, decision.origin, line, reader_id=decision.requester_id)
