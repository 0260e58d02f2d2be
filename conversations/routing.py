"""Decides what an inbound event is: whose, and whether a code, a command, an answer or talk for the agent."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import structlog

from conversations import buttons, moving, results, windows
from conversations.channels import locale_at
from conversations.chat import hearing
from conversations.features import DropCall, Repertoire
from conversations.floods import Floods
from conversations.port import Bounced, Inbound, Left, Message, Moved, Press
from engine.kernel import gate, members, outbox
from engine.kernel.addresses import place_of
from engine.kernel.phrases import Phrase
from engine.kernel.refusals import Code, Refusal, unexpected
from engine.kernel.tx import Tx
from engine.kernel.verbs import Call, Caller, Via
from engine.tools.members import admission, codes, roster
from engine.tools.members.roster import Person
from storage.tables import Account, Action, Member, Presence, Receipt

log = structlog.get_logger()

STALE_AFTER_S = 24 * 3600
MAX_MESSAGE_CHARS = 100_000
_COMMAND = re.compile(r"\s*/[\w@]+(\s|$)")  # Not a path such as /etc/hosts.


def route(tx: Tx, event: Inbound) -> str | None:
    """Take an event, once. For a press, this may return a text to show to the presser alone."""
    if tx.insert_new(Receipt, key=event.key, at=tx.now) is None:
        return None
    if isinstance(event, Moved):
        moving.move(tx, event.old, event.new)
        return None
    if isinstance(event, Left):
        if account := tx.find(Account, id=event.account):
            tx.delete(Presence, member_id=account.member_id, place=event.place)
        return None
    if isinstance(event, Bounced):
        windows.take_back(tx, event)
        return None
    person = Person(**vars(event.sender))
    member = admission.member_for(tx, person)
    if member and event.address == person.address != member.address:
        event = replace(event, address=roster.address_of(tx, person))
    windows.heard(tx, event.address, min(tx.now, event.sent_at or tx.now))
    if isinstance(event, Message) and (code := codes.code_in(event.text, anywhere=event.private and not member)):
        _redeem(tx, code, person, member)
    elif member:
        return _from_member(tx, member, event)
    elif isinstance(event, Press):
        return admission.locale_for(tx, person).say(admission.NOT_A_MEMBER)
    elif event.addressed and tx.kernel.part(Floods).answers_stranger(tx, person.account):
        admission.turn_away(tx, person)
    return None


def _redeem(tx: Tx, code: str, person: Person, member: Member | None) -> None:
    if member is None and not codes.may_guess(tx, person.account):
        return
    try:
        with tx.savepoint():
            admission.welcome(tx, codes.redeem(tx, code, person), person)
    except Refusal as refusal:
        admission.reply(tx, person, refusal.phrase)


def _from_member(tx: Tx, member: Member, event: Message | Press) -> str | None:
    if not event.private:
        tx.insert_new(Presence, member_id=member.id, place=place_of(event.address))
    caller, verb = Caller(member, Via.CHAT, event.address, event.private), None
    try:
        with tx.savepoint():
            call = _call_in(tx, caller, event)
            if call:
                _require_recent(tx, event)
            if call and isinstance(event, Message) and event.attachments and (name := _file_as(tx, event, *call)):
                hearing.hear(tx, member, event, DropCall(call[0], name, call[1]))
            elif call:
                verb = call[0]
                return _run(tx, caller, event, *call)
            elif isinstance(event, Message):
                hearing.hear(tx, member, event)
            return None
    except Refusal as error:
        refusal = error
    except Exception:
        # One event that we cannot handle must not hold up those behind it.
        log.exception("inbound.crashed", address=event.address)
        refusal = unexpected()
    if isinstance(event, Press):
        return locale_at(tx, member, event.address).say(refusal.phrase)
    in_private = refusal.code == Code.FORBIDDEN or (verb and tx.kernel.catalog.verb(verb).private)
    # Where there are asides, the rest of a group need not see anyone's slips.
    to = event.aside or (event.sender.address if in_private and not event.private else event.address)
    fold = f"flood:{member.id}" if refusal.code == Code.RATE_LIMITED else None  # Or our refusals would be one too.
    outbox.say(tx, to, refusal.phrase, reader_id=member.id, fold=fold)
    return None


def _call_in(tx: Tx, caller: Caller, event: Message | Press) -> tuple[str, Mapping[str, Any]] | None:
    if isinstance(event, Press) or (event.addressed and _COMMAND.match(event.text)):
        tx.kernel.part(Floods).count_command(caller)
    if isinstance(event, Press):
        return _action(tx, event.token, event.text)
    if len(event.text) > MAX_MESSAGE_CHARS:
        raise Refusal(
            Code.TOO_LARGE,
            "That message is too long: the limit is {most:number} characters. Send it as a file.",
            "Ese mensaje es demasiado largo: el límite es de {most:number} caracteres. Envíalo como archivo.",
            most=MAX_MESSAGE_CHARS,
        )
    if event.forwarded:
        return None
    if token := buttons.token_chosen(tx, event):
        return _action(tx, token)
    repertoire = tx.kernel.part(Repertoire)
    if event.addressed and _COMMAND.match(event.text):
        return repertoire.call_in(Call(tx, caller), tx.mask(event.text))
    return next(filter(None, (shortcut(tx, caller, event) for shortcut in repertoire.shortcuts)), None)


def _file_as(tx: Tx, message: Message, verb: str, args: Mapping[str, Any]) -> str | None:
    """The argument that is given the file whose caption is this command. The call is made once for each file."""
    lacking = tx.kernel.catalog.verb(verb).parameters.keys() - args.keys()
    if "files" in lacking and (message.album or len(message.attachments) > 1):
        raise Refusal(
            Code.INVALID,
            "Nothing was done: that command takes one file. Put them in a zip, or ask me in your own words.",
            "No se ha hecho nada: ese comando admite un solo archivo. Mételos en un zip o pídemelo con tus palabras.",
        )
    return next((name for name in ("path", "files") if name in lacking), None)


def _action(tx: Tx, token: str, note: str = "") -> tuple[str, Mapping[str, Any]]:
    action = tx.find(Action, token=tx.mask(token))
    if action is None:
        raise Refusal(
            Code.NOT_FOUND,
            "That button no longer works. Give the command again.",
            "Ese botón ya no funciona. Vuelve a escribir el comando.",
        )
    return action.verb, action.args | ({"note": tx.mask(note)} if note else {})


def _require_recent(tx: Tx, event: Message | Press) -> None:
    if event.sent_at is not None and tx.now - event.sent_at > STALE_AFTER_S:
        raise Refusal(
            Code.CONFLICT,
            "You sent that on {at:when}, more than a day ago, so I have not acted on it. Send it again if you "
            "still want it.",
            "Enviaste eso el {at:when}, hace más de un día, así que no lo he aplicado. Vuelve a enviarlo si aún "
            "lo quieres.",
            at=event.sent_at,
        )


def _run(tx: Tx, caller: Caller, event: Message | Press, verb: str, args: Mapping[str, Any]) -> str | None:
    outcome = gate.submit(tx, caller, verb, args)
    aside = tx.kernel.catalog.verb(verb).private and not event.private
    to = (event.aside or event.sender.address) if aside else event.address
    results.show(tx, caller, verb, args, outcome, to=to, pressed=event.message_id if isinstance(event, Press) else None)
    if event.aside or not aside:
        return None
    sent_aside = Phrase(
        "That is private, so I'm sending it to you directly. If it doesn't arrive, open a chat with me first.",
        "Eso es privado, así que te lo envío directamente. Si no te llega, abre antes un chat conmigo.",
    )
    if isinstance(event, Press):
        return members.locale_of(tx, caller.member).say(sent_aside)
    outbox.say(tx, event.address, sent_aside, reader_id=caller.member.id, reply_to=event.message_id)
    return None
