"""Channels, direct messages, threads and what is in them, as the people there see them."""

from typing import NamedTuple

from tests.standins import slack_screen as screen
from tests.standins.server import PATIENCE_SECONDS, excerpt, until

FOUNDER = "U0FOUNDER"


class File(NamedTuple):
    name: str
    data: bytes


class Message:
    """A message by anyone. `raw` is its present form on the wire; `update` is what last carried it."""

    def __init__(self, place, raw):
        self.place = place
        self.raw = raw
        self.id = raw["ts"]
        self.thread = self.reply_to = place.thread
        self.update = None
        self.reactions = []
        self.deleted = False

    @property
    def text(self):
        return screen.text_on(self.raw)

    @property
    def replies(self):
        """The thread that this message opens, or is in."""
        return Place(self.place.chat, self.thread or self.id)

    def delete(self):
        self.deleted = True
        self.place.chat.messages.pop(self.id)

    def __repr__(self):
        return f"<{self.id} {excerpt(self.text)}>"


class Surface:
    """Blocks of the app's that someone can see and press."""

    def __init__(self, raw):
        self.raw = raw
        self.edits = []  # The text after each edit.
        self.every_button = screen.buttons_on(raw)

    @property
    def text(self):
        return screen.text_on(self.raw)

    @property
    def blocks(self):
        return self.raw.get("blocks", [])

    @property
    def buttons(self):
        return list(screen.buttons_on(self.raw))

    def edit(self, **fields):
        """Replace `raw` and never change it, because queued events hold the earlier form."""
        self.raw = self.raw | fields
        self.edits.append(self.text)
        self.every_button |= screen.buttons_on(self.raw)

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
        await until(lambda: fragment in self.text, timeout, f"{self!r} to show {fragment!r}")
        return self

    def __repr__(self):
        return f"<{excerpt(self.text)}{''.join(f' [{label}]' for label in self.buttons)}>"


class Shown(Surface, Message):
    """One of the app's messages. It changes as the app edits it."""

    def __init__(self, place, raw, params, file=None, only_for=None):
        Message.__init__(self, place, raw)
        Surface.__init__(self, raw)
        self.params = params  # Of the request that sent it.
        self.file = file
        self.only_for = only_for  # The person, if it is ephemeral.
        self.streaming_since = None

    @property
    def ephemeral(self):
        return self.only_for is not None


class Place:
    """A chat, or one thread of it. A chat includes its threads, since that is where answers go."""

    def __init__(self, chat, thread=None):
        self.chat = chat
        self.thread = thread

    @property
    def address(self):
        return f"slack:{self.chat.peer}" + (f"/{self.thread}" if self.thread else "")

    @property
    def shown(self):
        return self._mine(self.chat.all_shown)

    @property
    def unread(self):
        return self._mine(self.chat.all_unread)

    @property
    def typing(self):
        """Each reaction of the app's, which is the nearest that it has to typing."""
        here = (each for each in self.chat.messages.values() if self.thread in (None, each.thread, each.id))
        return [reaction for message in here for reaction in message.reactions]

    async def next_message(self, timeout=PATIENCE_SECONDS):  # noqa: ASYNC109
        first, *_ = await until(lambda: self.unread, timeout, f"a new message in {self.address}")
        self.chat.all_unread.remove(first)
        return first

    async def next_card(self, timeout=PATIENCE_SECONDS):  # noqa: ASYNC109
        """The next message with buttons. Those before it count as read."""
        card = await until(
            lambda: next((message for message in self.unread if message.buttons), None),
            timeout,
            f"a new message with buttons in {self.address}",
        )
        while await self.next_message() is not card:
            pass
        return card

    def add(self, content):
        message = Message(self, self.envelope() | content)
        self.chat.messages[message.id] = message
        return message

    def envelope(self, sent_at=None):
        raw = {"type": "message", "ts": self.chat.slack.ts(sent_at)}
        parent = self.chat.messages.get(self.thread)
        if self.thread:
            raw["thread_ts"] = self.thread
        if parent:
            parent.raw = parent.raw | {"thread_ts": self.thread, "latest_reply": raw["ts"]}
            raw |= {"parent_user_id": parent.raw["user"]} if "user" in parent.raw else {}
        return raw

    def _mine(self, messages):
        return [each for each in messages if not each.deleted and self.thread in (None, each.thread)]

    def __eq__(self, other):
        return isinstance(other, Place) and self.chat is other.chat and self.thread == other.thread

    __hash__ = None


class Chat(Place):
    """`kind` is Slack's: channel, group (a private channel), mpim or im."""

    def __init__(self, slack, chat_id, kind, name="", peer=None, member=True):
        super().__init__(self)
        self.slack = slack
        self.id = chat_id
        self.kind = kind
        self.name = name
        self.peer = peer or chat_id
        self.member = member  # Whether the app is in it.
        self.archived = False
        self.messages = {}
        self.all_shown = []
        self.all_unread = []
        self._topics = {}

    def topic(self, name):
        """A thread that somebody else started, the same one for the same name."""
        if name not in self._topics:
            self._topics[name] = self.add({"user": FOUNDER, "text": f"Topic {name}"}).replies
        return self._topics[name]
