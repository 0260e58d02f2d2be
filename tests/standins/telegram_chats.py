"""Chats, topics and the messages in them, as the people there see them."""

from typing import NamedTuple

from tests.standins.server import PATIENCE_SECONDS, excerpt, until

FIRST_MESSAGE_ID = 101  # A topic's id is a message id too; the small ones are left for tests to choose.
FOUNDER = {"id": 999, "is_bot": False, "first_name": "Founder"}


class File(NamedTuple):
    name: str
    data: bytes


class Message:
    """A message by anyone. `raw` is its present form on the wire; `update` is what last carried it."""

    def __init__(self, place, raw):
        self.place = place
        self.raw = raw
        self.id = raw["message_id"]
        self.thread = place.thread
        self.update = None
        self.deleted = False

    @property
    def text(self):
        return self.raw.get("text", self.raw.get("caption", ""))

    @property
    def entities(self):
        return self.raw.get("entities", self.raw.get("caption_entities", []))

    @property
    def reply_to(self):
        """The id of the message that this one answers. Merely being in a topic does not count."""
        target = self.raw.get("reply_to_message", {}).get("message_id")
        return None if target == self.thread else target

    def revise(self, **fields):
        """Replace `raw` and never change it, because queued updates hold the earlier form."""
        self.raw = {name: value for name, value in {**self.raw, **fields}.items() if value}

    def __repr__(self):
        return f"<{self.id} {excerpt(self.text)}>"


class Shown(Message):
    """One of the bot's messages. It changes as the bot edits it."""

    def __init__(self, place, raw, params, file=None):
        super().__init__(place, raw)
        self.params = params  # Of the request that sent it.
        self.file = file
        self.edits = []  # The text after each edit.
        self.every_button = self._keyboard()

    @property
    def buttons(self):
        return list(self._keyboard())

    def edit(self, **fields):
        self.revise(**fields)
        self.edits.append(self.text)
        self.every_button |= self._keyboard()

    def button(self, label):
        """The button with this label or unique prefix: a present one, or else one it used to have."""
        if label in self.every_button:
            return self.every_button[label]
        for labels in (self.buttons, self.every_button):
            matches = [candidate for candidate in labels if candidate.startswith(label)]
            if len(matches) == 1:
                return self.every_button[matches[0]]
        raise AssertionError(f"{label!r} does not pick one of {list(self.every_button)} on {self!r}")

    async def shows(self, fragment, timeout=PATIENCE_SECONDS):  # noqa: ASYNC109
        await until(lambda: fragment in self.text, timeout, f"message {self.id} to show {fragment!r}")
        return self

    def _keyboard(self):
        rows = self.raw.get("reply_markup", {}).get("inline_keyboard", [])
        return {button["text"]: button for row in rows for button in row}

    def __repr__(self):
        extras = [f" [{label}]" for label in self.buttons]
        if self.file:
            extras.append(f" file {self.file.name}")
        return f"<{self.id} {excerpt(self.text)}{''.join(extras)}>"


class Place:
    """A chat, or one topic of a forum."""

    def __init__(self, chat, thread=None):
        self.chat = chat
        self.thread = thread
        self.shown = []
        self.unread = []
        self.drafts = []  # The text of each draft.
        self.typing = []  # Each chat action, such as "typing".

    @property
    def address(self):
        return f"telegram:{self.chat.id}" + (f"/{self.thread}" if self.thread else "")

    async def next_message(self, timeout=PATIENCE_SECONDS):  # noqa: ASYNC109
        await until(lambda: self.unread, timeout, f"a new message in {self.address}")
        return self.unread.pop(0)

    async def next_card(self, timeout=PATIENCE_SECONDS):  # noqa: ASYNC109
        """The next message with buttons. Those before it count as read."""
        card = await until(
            lambda: next((message for message in self.unread if message.buttons), None),
            timeout,
            f"a new message with buttons in {self.address}",
        )
        del self.unread[: self.unread.index(card) + 1]
        return card

    def add(self, author, content, reply_to=None):
        message = Message(self, self._envelope(author, reply_to) | content)
        self.chat.messages[message.id] = message
        return message

    def show(self, bot, content, reply_to, params, file):
        message = Shown(self, self._envelope(bot, reply_to) | content, params, file)
        self.chat.messages[message.id] = message
        self.shown.append(message)
        self.unread.append(message)
        return message

    def remove(self, message):
        message.deleted = True
        self.shown[:] = [other for other in self.shown if other is not message]
        self.unread[:] = [other for other in self.unread if other is not message]

    def _envelope(self, author, reply_to):
        chat = self.chat
        raw = {
            "message_id": max([FIRST_MESSAGE_ID - 1, *chat.messages]) + 1,
            "from": author,
            "chat": chat.raw,
            "date": chat.telegram.date(),
        }
        if self.thread:
            # Whatever answers nothing else in a topic answers the message that created the topic.
            raw |= {"message_thread_id": self.thread, "is_topic_message": True}
            reply_to = reply_to or chat.messages[self.thread]
        elif reply_to and chat.raw["type"] == "supergroup":
            # A chain of replies has a thread id too, though nothing can be sent to it.
            raw["message_thread_id"] = reply_to.raw.get("message_thread_id", reply_to.id)
        if reply_to:
            raw["reply_to_message"] = {
                name: value for name, value in reply_to.raw.items() if name != "reply_to_message"
            }
        return raw


class Chat(Place):
    """A whole chat. As a place, a forum is its General topic."""

    def __init__(self, telegram, raw):
        super().__init__(self)
        self.telegram = telegram
        self.raw = raw
        self.messages = {}
        self.topics = {}
        self.closed_because = None  # Why the bot gets a 403 here.

    @property
    def id(self):
        return self.raw["id"]


class Group(Chat):
    def topic(self, thread):
        assert self.raw.get("is_forum"), "Only a forum has topics."
        if thread not in self.topics:
            assert thread not in self.messages, f"{thread} is already the id of a message."
            topic = self.topics[thread] = Place(self, thread)
            created = {
                "message_id": thread,
                "from": FOUNDER,
                "chat": self.raw,
                "date": self.telegram.date(),
                "message_thread_id": thread,
                "is_topic_message": True,
                "forum_topic_created": {"name": f"Topic {thread}", "icon_color": 0x6FB9F0},
            }
            self.messages[thread] = Message(topic, created)
        return self.topics[thread]

    def migrate(self, new_id, announce=True):
        """Become a supergroup. Without `announce`, the bot finds out only by writing to the old id."""
        old_id = self.id
        farewell = self.add(FOUNDER, {"migrate_to_chat_id": new_id})
        self.raw = {**self.raw, "id": new_id, "type": "supergroup"}
        self.telegram.chats[new_id] = self
        self.messages = {}  # Message ids start again.
        greeting = self.add(FOUNDER, {"migrate_from_chat_id": old_id})
        if announce:
            self.telegram.push({"message": farewell.raw})
            self.telegram.push({"message": greeting.raw})
        return self
