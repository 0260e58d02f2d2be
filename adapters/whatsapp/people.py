"""A person's two ids, as Relevo's accounts and as the API's parameters.

Meta names someone by their phone number, by a business-scoped user id such as `ES.1349120865`, or by both.
"""

import re

from conversations.port import Sender
from engine.kernel.phrases import Phrase
from engine.kernel.sending import Undeliverable

PHONE = re.compile(r"\+?([0-9]{1,20})")
USER_ID = re.compile(r"[A-Z]{2}\.[A-Za-z0-9.]{1,125}")


def sender_of(ids: list[str | None], name: str | None, username: str | None) -> Sender:
    """The phone number leads when there is one, because that is what an admin can write down."""
    phones = [found[1] for each in ids if (found := PHONE.fullmatch(each or ""))]
    user_ids = [each for each in ids if each and USER_ID.fullmatch(each)]
    first, *others = phones[:1] + user_ids[:1]  # With neither, the message is unreadable.
    account = f"whatsapp:{first}"
    aliases = tuple(f"whatsapp:{other}" for other in others)
    return Sender(account, name or username or (f"+{first}" if phones else first), account, username, aliases=aliases)


def recipient_at(address: str) -> dict[str, str]:
    channel, _, user = address.partition(":")
    if channel == "whatsapp" and (phone := PHONE.fullmatch(user)):
        # Without the plus, Meta may put our own country's code in front.
        return {"recipient_type": "individual", "to": f"+{phone[1]}"}
    if channel == "whatsapp" and USER_ID.fullmatch(user):
        return {"recipient_type": "individual", "recipient": user}
    raise Undeliverable(
        Phrase(
            "{address} is not a WhatsApp address. Use the number with its country code, as in whatsapp:34600111222.",
            "{address} no es un destino de WhatsApp. Usa el número con el prefijo del país, como whatsapp:34600111222.",
            address=address,
        )
    )
