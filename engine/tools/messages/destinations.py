"""An agent may post to its own chat and to its requester. Naming anywhere else needs a yes."""

from collections.abc import Iterable

from sqlmodel import col

from engine.kernel import members
from engine.kernel.addresses import channel_of, is_address
from engine.kernel.phrases import Phrase, folded
from engine.kernel.refusals import Code, Refusal
from engine.kernel.verbs import Call, Effect, Scope, Stakes, Via
from storage.tables import Account

_HERE, _ME = ("here", "aqui"), ("me", "yo", "mi", "requester")


def spelt_out(call: Call, to: str) -> str:
    """`here` and `me` as the address and the handle that they stand for."""
    if folded(to) in _HERE and call.caller.address:
        return call.caller.address
    if folded(to) in (*_HERE, *_ME):
        return call.member.handle
    if is_address(to) and not call.tx.count(Account, col(Account.id).startswith(f"{channel_of(to)}:")):
        raise Refusal(
            Code.NOT_FOUND,
            "Nobody here uses a channel called “{channel}”. An address looks like telegram:-1001234.",
            "Aquí nadie usa un canal llamado «{channel}». Un destino tiene la forma telegram:-1001234.",
            channel=channel_of(to),
        )
    return to


def address_of(call: Call, to: str) -> str:
    to = spelt_out(call, to)
    return to if is_address(to) else members.named(call.tx, to).address


def default_for(call: Call) -> str:
    """Where work that is set up now will post. The terminal is seldom open by then, so it stands for its member."""
    caller = call.caller
    return caller.address if caller.address and caller.via != Via.CLI else members.chat_of(call.tx, call.member)


def stakes_of(call: Call, destinations: Iterable[str], summary: Phrase) -> Stakes:
    free = {call.caller.address, *members.addresses_of(call.tx, call.member)}
    elsewhere = ", ".join(sorted(set(destinations) - free))
    if not (elsewhere and call.caller.is_model):
        return Stakes(Effect.REVERSIBLE)
    label = Phrase("writing to {where}", "los envíos a {where}", where=elsewhere)
    return Stakes(Effect.IRREVERSIBLE, summary, Scope(f"address:{elsewhere}", label))
