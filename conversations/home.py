"""A member's overview, for platforms that have a place for one: the results of a few verbs, side by side."""

from contextlib import suppress

from conversations.cards import Card
from conversations.channels import locale_at
from conversations.features import Repertoire, Scene
from conversations.port import Sender
from conversations.results import card_for
from engine.kernel import gate
from engine.kernel.refusals import Refusal
from engine.kernel.tx import Tx
from engine.kernel.verbs import Caller, Via
from engine.tools.members import admission
from engine.tools.members.roster import Person


def cards_for(tx: Tx, sender: Sender) -> list[Card]:
    person = Person(**vars(sender))
    member = admission.member_for(tx, person)
    if member is None:
        return [Card.saying(admission.locale_for(tx, person).say(admission.NOT_A_MEMBER))]
    caller, cards = Caller(member, Via.CHAT, sender.address), []
    scene = Scene(tx, locale_at(tx, member, sender.address), member, sender.address)
    for verb, args in tx.kernel.part(Repertoire).home:
        with suppress(Refusal):  # Their role does not reach this section.
            outcome = gate.submit(tx, caller, verb, args)
            assert isinstance(outcome, gate.Done)
            cards.append(card_for(scene, verb, args, outcome.result))
    return cards
