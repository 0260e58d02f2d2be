"""Answers a command or a press with the card for its verb's result."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import orjson

from conversations.cards import Card
from conversations.channels import traits_at
from conversations.document import Code
from conversations.features import ChatFeature, Repertoire, ResultCard, Scene
from engine.agents.model import Model
from engine.kernel import calls, gate, outbox
from engine.kernel.events import RunEnded
from engine.kernel.phrases import Phrase
from engine.kernel.refs import decision_ref
from engine.kernel.refusals import Refusal
from engine.kernel.tx import Tx
from engine.kernel.verbs import Caller, Via
from storage.tables import Decision, Notice

feature = ChatFeature()

RESULT = "result"


def card_for(scene: Scene, verb: str, args: Mapping[str, Any], result: Any) -> Card:
    """From the result's JSON."""
    kernel = scene.tx.kernel
    declared = kernel.part(Repertoire).results.get(verb)
    if declared is None:
        return Card(title=verb, text=(Code(orjson.dumps(result, option=orjson.OPT_INDENT_2).decode(), "json"),))
    typed = kernel.catalog.verb(verb).result.validate_python(result)
    return declared.render(replace(scene, verb=verb, args=args), typed)


def show(
    tx: Tx, caller: Caller, verb: str, args: Mapping[str, Any], outcome: gate.Outcome, *, to: str, pressed: str | None
) -> None:
    """`pressed` is the message whose button made the call."""
    if isinstance(outcome, gate.InReview) and tx.get(Decision, outcome.decision_id).admin_only:
        waits = Phrase(
            "It waits for an admin: {ref}.", "Espera a un administrador: {ref}.", ref=decision_ref(outcome.decision_id)
        )
        outbox.say(tx, to, waits, reader_id=caller.member.id)
    declared = _declared(tx, verb)
    shows_by_itself = pressed and declared.quiet == "after_press" and traits_at(tx, to).edits
    if not isinstance(outcome, gate.Done) or declared.quiet == "in_chat" or shows_by_itself:
        return
    payload = {"verb": verb, "args": args, "result": outcome.result}
    if tx.kernel.catalog.verb(verb).secret:
        payload = {"verb": verb, "sealed": tx.kernel.vault.seal(orjson.dumps(payload).decode()).decode()}
    if pressed and "cursor" in args and to == caller.address:
        payload["replaces"] = pressed
    subject = declared.subject(outcome.result) if declared.subject else None
    outbox.post(tx, to, RESULT, payload, subject=subject, reader_id=caller.member.id)


def address_for(tx: Tx, caller: Caller, verb: str) -> str:
    aside = tx.kernel.catalog.verb(verb).private and not caller.private
    return caller.member.address if aside or caller.address is None else caller.address


def _declared(tx: Tx, verb: str) -> ResultCard:
    return tx.kernel.part(Repertoire).results.get(verb) or ResultCard(lambda scene, result: Card())


def _is_noted(tx: Tx, notice: Notice) -> bool:
    return "sealed" not in notice.payload and _declared(tx, notice.payload["verb"]).noted


@feature.notice(RESULT, noted=_is_noted)
def _result(scene: Scene, notice: Notice) -> Card:
    call = notice.payload
    if "sealed" in call:
        call = orjson.loads(scene.tx.kernel.vault.open(call["sealed"].encode()))
    return card_for(scene, call["verb"], call["args"], call["result"])


@feature.notice(outbox.LINE, noted=lambda tx, notice: tx.kernel.part(Model).configured)
def line(scene: Scene, notice: Notice) -> Card:
    return Card.saying(scene.locale.say(Phrase.load(notice.payload["phrase"])))


@feature.on(RunEnded)
def _show_when_it_ends(tx: Tx, event: RunEnded) -> None:
    """An outside action that a person called from chat is answered once it is over."""
    run = event.run
    if run.kind != calls.CALL.name or run.input["via"] != Via.CHAT or run.address is None:
        return
    caller, verb = calls.caller_of(tx, run), run.input["verb"]
    to = address_for(tx, caller, verb)
    try:
        show(tx, caller, verb, run.input["args"], gate.Done(calls.result_of(run)), to=to, pressed=None)
    except Refusal as refusal:
        outbox.say(tx, to, refusal.phrase, reader_id=caller.member.id)
