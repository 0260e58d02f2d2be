"""People who use WhatsApp, and the webhooks that what they do produces."""

from datetime import datetime
from typing import NamedTuple
from uuid import uuid4

from tests.standins.server import PATIENCE_SECONDS, until
from tests.standins.whatsapp_webhooks import Delivery

WINDOW_SECONDS = 24 * 3600
MEDIA_KINDS = {"image/jpeg": "image", "image/png": "image", "audio/ogg": "audio", "video/mp4": "video"}


def new_message_id():
    return f"wamid.HBg{uuid4().hex}/A=="


class Said(NamedTuple):
    """A message or a press of theirs. `update` is the POST that carries it."""

    id: str
    raw: dict
    update: Delivery


class Person:
    def __init__(self, whatsapp, person_id, name, username, started):
        given = str(person_id)
        self.whatsapp = whatsapp
        self.id = person_id
        self.name = name
        self.username = username
        self.phone = given if given.isdecimal() else None
        self.user_id = f"ES.77{given}" if self.phone else given
        self.shares_phone = self.phone is not None  # Whether Meta tells us the number. A test may change it.
        self.account = self.address = f"whatsapp:{given}"
        self.last_wrote = whatsapp.now() if started else None
        self.reachable = True
        self.said = set()  # Message ids.
        self.shown = []
        self.unread = []
        self.typing = []  # The id of the message that each typing indicator answered.

    @property
    def window_is_open(self):
        return self.last_wrote is not None and self.whatsapp.now() - self.last_wrote < WINDOW_SECONDS

    @property
    def contact(self):
        profile = {"name": self.name} | ({"username": self.username} if self.username else {})
        return {"profile": profile, "user_id": self.user_id} | ({"wa_id": self.phone} if self.shares_phone else {})

    async def says(self, text, reply_to=None, sent_at=None, forwarded=False):
        context = {"forwarded": True} if forwarded else self._about(reply_to)
        return self.posts("text", {"body": text}, context, sent_at)

    async def sends(self, name, data, media_type, caption=""):
        """A photo loses its name on the way, and `audio/ogg` is a voice note."""
        kind = MEDIA_KINDS.get(media_type, "document")
        media = {"id": self.whatsapp.keep(name, data, media_type), "mime_type": media_type, "sha256": "c3RhbmQtaW4="}
        if kind == "audio":
            media |= {"mime_type": "audio/ogg; codecs=opus", "voice": True}
        elif caption:
            media["caption"] = caption
        return self.posts(kind, media | ({"filename": name} if kind == "document" else {}))

    async def sends_album(self, files, caption=""):
        """One message for each file, in one POST, with the caption only on the first. Returns them all."""
        with self.whatsapp.batch():
            return [await self.sends(*file, "" if at else caption) for at, file in enumerate(files)]

    async def presses(self, shown, label, wait=True, sent_at=None):
        """Press a button or pick a row, and wait until the webhook is confirmed. See `told` for any answer."""
        choice = shown.button(label)
        if shown.kind == "template":
            kind, content = "button", {"payload": choice["title"], "text": choice["title"]}
        else:
            kind, content = "interactive", {"type": f"{shown.kind}_reply", f"{shown.kind}_reply": choice}
        press = self.posts(kind, content, self._about(shown), sent_at)
        if wait:
            delivered = self.whatsapp.webhooks.delivered
            await until(lambda: press.update in delivered, what=f"pressing {label!r} to be confirmed")
        return press

    async def told(self, timeout=PATIENCE_SECONDS):  # noqa: ASYNC109
        """The text of the next answer to a press: a plain message that did not come from the outbox."""
        answer = await self._next(lambda shown: shown.kind == "text" and shown.key is None, timeout, "answer")
        self.unread.remove(answer)
        return answer.text

    async def blocks_bot(self):
        """We are not told. From now on each message is accepted, and then fails."""
        self.reachable = False

    async def next_message(self, timeout=PATIENCE_SECONDS):  # noqa: ASYNC109
        await self._next(lambda _: True, timeout, "message")
        return self.unread.pop(0)

    async def next_card(self, timeout=PATIENCE_SECONDS):  # noqa: ASYNC109
        """The next message with buttons. Those before it count as read."""
        card = await self._next(lambda shown: shown.buttons, timeout, "message with buttons")
        del self.unread[: self.unread.index(card) + 1]
        return card

    def posts(self, kind, content, context=None, sent_at=None):
        """A message of any kind, such as a location or a reaction."""
        moment = sent_at.timestamp() if isinstance(sent_at, datetime) else sent_at
        moment = self.whatsapp.now() if moment is None else moment
        raw = {"from_user_id": self.user_id, "id": new_message_id(), "timestamp": str(int(moment)), "type": kind}
        extras = {"from": self.phone if self.shares_phone else None, "context": context, kind: content}
        raw |= {name: value for name, value in extras.items() if value is not None}
        self.last_wrote = max(moment, self.last_wrote or 0)
        self.said.add(raw["id"])
        return Said(raw["id"], raw, self.whatsapp.push({"contacts": [self.contact], "messages": [raw]}))

    def _about(self, message):
        if message is None:
            return None
        author = message.raw.get("from") if isinstance(message, Said) else self.whatsapp.number
        return {"id": message.id} | ({"from": author} if author else {})

    async def _next(self, wanted, patience, what):
        return await until(lambda: next(filter(wanted, self.unread), None), patience, f"a {what} for {self.account}")
