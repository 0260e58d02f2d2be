"""People who use Telegram, and the updates that what they do produces."""

import re
from datetime import datetime
from typing import NamedTuple
from uuid import uuid4

from tests.standins.server import PATIENCE_SECONDS, until
from tests.standins.telegram_chats import Chat, File
from tests.standins.telegram_rules import units

ENTITY = re.compile(
    r"""
      (?P<url> \b(?:https?://|www\.) [^\s<>"]* [^\s<>".,;:!?)'] )
    | (?P<email> \b[\w.+-]+ @ [\w-]+ (?:\.[\w-]+)+ )
    | (?P<bot_command> (?<![\w/<>]) /[A-Za-z0-9_]{1,64} (?:@[A-Za-z0-9_]{3,32})? (?![\w/<>]) )
    | (?P<mention> (?<!\w) @[A-Za-z0-9_]{3,32} (?!\w) )
    """,
    re.VERBOSE,
)


class Press(NamedTuple):
    """A press that nobody waited for. Its answer will be `telegram.answers[press.id]`."""

    id: str
    update: dict


class Person:
    def __init__(self, telegram, user_id, name, language, username, started):
        names = {"first_name": name} | ({"username": username} if username else {})
        self.telegram = telegram
        self.id = user_id
        self.name = name
        self.account = f"telegram:{user_id}"
        self.raw = {"id": user_id, "is_bot": False, **names}
        if language:
            self.raw["language_code"] = language
        self.chat = Chat(telegram, {"id": user_id, "type": "private", **names})
        if not started:
            self.chat.closed_because = "bot can't initiate conversation with a user"

    async def says(self, text, in_=None, reply_to=None, sent_at=None, forwarded=False):
        content = _written("text", text)
        if sent_at is not None:
            content["date"] = int(sent_at.timestamp() if isinstance(sent_at, datetime) else sent_at)
        if forwarded:
            origin = {"type": "hidden_user", "sender_user_name": "Someone Else"}
            content["forward_origin"] = origin | {"date": self.telegram.date() - 3600}
        return self._post(content, in_, reply_to)

    async def edits(self, message, text):
        field = "text" if "text" in message.raw else "caption"
        no_entities = {"entities": None, "caption_entities": None}
        message.revise(**no_entities | _written(field, text), edit_date=self.telegram.date())
        message.update = self.telegram.push({"edited_message": message.raw})
        return message

    async def sends(self, name, data, media_type, caption="", in_=None):
        return self._post(self._attachment(name, data, media_type, caption), in_)

    async def sends_album(self, files, caption="", in_=None):
        """One message for each file, with the caption only on the first. Returns them all."""
        album = {"media_group_id": str(uuid4().int >> 72)}
        return [
            self._post(self._attachment(*file, caption if position == 0 else "") | album, in_)
            for position, file in enumerate(files)
        ]

    async def presses(self, shown, label, wait=True):
        """Press a button, and return the text of the bot's answer ("" if it has none)."""
        query = {
            "id": str(uuid4().int >> 66),
            "from": self.raw,
            "message": shown.raw,
            "chat_instance": str(shown.raw["chat"]["id"]),
            "data": shown.button(label)["callback_data"],
        }
        press = Press(query["id"], self.telegram.push({"callback_query": query}))
        if not wait:
            return press
        answers = self.telegram.answers
        await until(lambda: answers[press.id] is not None, what=f"an answer to pressing {label!r}")
        return answers[press.id]

    async def leaves(self, group, quietly=False):
        """A large group shows no message about it, and tells only a bot that is its admin."""
        if not quietly:
            self._post({"left_chat_member": self.raw}, group)
            return
        change = {
            "chat": group.raw,
            "from": self.raw,
            "date": self.telegram.date(),
            "old_chat_member": {"user": self.raw, "status": "member"},
            "new_chat_member": {"user": self.raw, "status": "left"},
        }
        self.telegram.push({"chat_member": change})

    async def blocks_bot(self):
        self.chat.closed_because = "bot was blocked by the user"
        change = {
            "chat": self.chat.raw,
            "from": self.raw,
            "date": self.telegram.date(),
            "old_chat_member": {"user": self.telegram.bot, "status": "member"},
            "new_chat_member": {"user": self.telegram.bot, "status": "kicked", "until_date": 0},
        }
        self.telegram.push({"my_chat_member": change})

    async def next_message(self, timeout=PATIENCE_SECONDS):  # noqa: ASYNC109
        return await self.chat.next_message(timeout)

    async def next_card(self, timeout=PATIENCE_SECONDS):  # noqa: ASYNC109
        return await self.chat.next_card(timeout)

    def _attachment(self, name, data, media_type, caption):
        if media_type.startswith("image/"):
            kind = "photo"
        elif media_type == "audio/ogg":
            kind = "voice"
        else:
            kind = "document"
        return self.telegram.files.attach(kind, File(name, data), media_type) | _written("caption", caption)

    def _post(self, content, place, reply_to=None):
        place = place or (reply_to.place if reply_to else self.chat)
        if place is self.chat:
            self.chat.closed_because = None
        message = place.add(self.raw, content, reply_to)
        message.update = self.telegram.push({"message": message.raw})
        return message


def _written(field, text):
    """A text or a caption, with the entities that Telegram finds in it."""
    entities = [
        {"type": found.lastgroup, "offset": units(text[: found.start()]), "length": units(found.group())}
        for found in ENTITY.finditer(text)
    ]
    content = {field: text, "entities" if field == "text" else "caption_entities": entities}
    return {name: value for name, value in content.items() if value}
