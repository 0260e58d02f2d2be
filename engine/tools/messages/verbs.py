from dataclasses import dataclass
from typing import Annotated

from pydantic import StringConstraints

from engine.kernel import outbox
from engine.kernel.catalog import Feature
from engine.kernel.phrases import Phrase
from engine.kernel.roles import Permission
from engine.kernel.values import Name
from engine.kernel.verbs import Call, Stakes
from engine.tools.messages.destinations import address_of, stakes_of

feature = Feature()

POST = "post"
"""The kind of notice that is somebody's Markdown."""


@dataclass(frozen=True)
class Posted:
    id: str
    to: str


def _stakes(call: Call, to: str) -> Stakes:
    return stakes_of(call, [address_of(call, to)], Phrase("Message to {to}", "Mensaje para {to}", to=to))


@feature.verb("messages.post", needs=Permission.TOOL_USE, effect=_stakes, featured=True)
def post(call: Call, to: Name, text: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]) -> Posted:
    """Post Markdown to a member, an address, `here` or `me` (who you work for). Not for your ordinary answer."""
    address, member = address_of(call, to), call.member
    notice = outbox.post(
        call.tx, address, POST, {"text": text}, priority=outbox.Priority.POST, reader_id=member.id, sender_id=member.id
    )
    return Posted(f"N-{notice.id}", address)
