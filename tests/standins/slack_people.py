"""People who use Slack, and the payloads that what they do produces."""

import html
import re
from datetime import datetime
from typing import NamedTuple
from uuid import uuid4

from tests.standins.server import PATIENCE_SECONDS, until
from tests.standins.slack_chats import Chat, Message, Shown, Surface
from tests.standins.slack_delivery import COMMAND, INTERACTION, Update

SLASH = re.compile(r"/(?:relevo(?: |$))?((?:\w+(?:\s.*)?)?)", re.DOTALL)
LINKED = re.compile(r"(?P<url>https?://[^\s]*[^\s.,;:!?)])|(?<![\w/])(?P<sign>[@#])(?P<name>[\w-]+)")
LOCALES = {"es": "es-ES", "en": "en-US"}


class Sent(NamedTuple):
    """A slash command, or a press that nobody waited for."""

    update: Update


class Person:
    def __init__(self, slack, user_id, name, language, username, flags):
        self.slack = slack
        self.id = user_id
        self.name = name
        self.account = f"slack:{user_id}"
        self.locale = LOCALES.get(language, language)
        self.raw = {
            "id": user_id,
            "team_id": slack.team,
            "name": username or name.lower().replace(" ", "."),
            "profile": {"real_name": name, "display_name": ""},
            **dict.fromkeys(("deleted", "is_bot", "is_restricted", "is_ultra_restricted"), False),
            **flags,
        }
        self.chat = Chat(slack, f"D{user_id[1:]}", "im", peer=user_id)
        self.ephemeral = []  # All that was shown to them alone in a channel. `next_message` gives these too.
        self.home = Surface({"blocks": []})
        self.form = None  # The modal that they have open.

    async def says(self, text, in_=None, reply_to=None, sent_at=None, forwarded=False):
        """Type as people do: `@Ana`, `#general` and URLs are linked, and `/job list` is given as a command.

        That is `/relevo job list`, or `@Relevo /job list` where a slash command cannot be used.
        """
        place = reply_to.replies if reply_to else in_ or self.chat
        if forwarded:
            return await self.shares(text, in_=place)
        if command := SLASH.fullmatch(text):
            if place.thread is None and sent_at is None:
                return self._command(command[1], place.chat)
            text = f"@{self.slack.username} /{command[1]}"
        at = sent_at.timestamp() if isinstance(sent_at, datetime) else sent_at
        return self.posts({"text": self._encoded(text)}, place, at)

    async def shares(self, text, comment="", in_=None, author="Someone Else"):
        shared = {"is_share": True, "is_msg_unfurl": True, "author_name": author, "text": self._encoded(text)}
        return self.posts({"text": self._encoded(comment), "attachments": [shared]}, in_)

    async def edits(self, message, text):
        chat, before = message.place.chat, message.raw
        message.raw = before | {"text": self._encoded(text), "edited": {"user": self.id, "ts": self.slack.ts()}}
        change = {"subtype": "message_changed", "hidden": True, "message": message.raw, "previous_message": before}
        message.update = self.slack.announce(chat, {"type": "message", "ts": self.slack.ts(), **change})
        self._mention(message)
        return message

    async def sends(self, name, data, media_type, caption="", in_=None):
        (message,) = await self.sends_album([(name, data, media_type)], caption, in_)
        return message

    async def sends_album(self, files, caption="", in_=None):
        """Slack puts them all in one message. Returns a list of it."""
        uploads = [self._upload(*file) for file in files]
        return [self.posts({"subtype": "file_share", "text": self._encoded(caption), "files": uploads}, in_)]

    async def presses(self, shown, label, wait=True):
        """Press a button, and return what they alone were shown by the time it stopped spinning ("" if nothing)."""
        action = {**shown.button(label), "block_id": "b", "action_ts": self.slack.ts()}
        payload = {"type": "block_actions", "trigger_id": self.slack.trigger(self), "actions": [action]}
        if isinstance(shown, Shown):
            chat = shown.place.chat
            container = {
                "type": "message",
                "channel_id": chat.id,
                "message_ts": shown.id,
                "is_ephemeral": shown.ephemeral,
            }
            payload |= {
                "container": container | ({"thread_ts": shown.thread} if shown.thread else {}),
                "channel": {"id": chat.id},
                "response_url": self.slack.messages.response_url(chat, self, is_press=True),
                **({} if shown.ephemeral else {"message": shown.raw}),
            }
        else:
            payload |= {"container": {"type": "view", "view_id": "V0HOME"}, "view": {"id": "V0HOME", **shown.raw}}
        return await self._interact(payload, wait, f"pressing {label!r}")

    async def submits(self, text, wait=True):
        """Fill in the open form and send it. Returns as `presses` does."""
        form = await until(lambda: self.form, what=f"a form for {self.name}")
        field = {"type": "plain_text_input", "value": text}
        values = {block["block_id"]: {block["element"]["action_id"]: field} for block in form.blocks}
        self.form = None
        payload = {"type": "view_submission", "view": form.raw | {"state": {"values": values}}}
        return await self._interact(payload, wait, "sending the form")

    async def opens_home(self):
        """Returns the Home tab once the app has published it anew."""
        published = len(self.home.edits)
        self.slack.push({"type": "app_home_opened", "user": self.id, "channel": self.chat.id, "tab": "home"})
        await until(lambda: len(self.home.edits) > published, what=f"{self.name}'s Home tab")
        return self.home

    async def leaves(self, chat):
        if "member_left_channel" in self.slack.events:
            event = {"type": "member_left_channel", "user": self.id, "channel": chat.id, "event_ts": self.slack.ts()}
            self.slack.push(event)

    async def blocks_bot(self):
        """Nobody can block an app on Slack. The nearest thing is an account that is deactivated."""
        self.raw["deleted"] = True
        self.chat.member = False

    async def next_message(self, timeout=PATIENCE_SECONDS):  # noqa: ASYNC109
        return await self.chat.next_message(timeout)

    async def next_card(self, timeout=PATIENCE_SECONDS):  # noqa: ASYNC109
        return await self.chat.next_card(timeout)

    def posts(self, content, place=None, sent_at=None):
        """A message with exactly these fields, in Slack's own markup."""
        place = place or self.chat
        message = Message(place, place.envelope(sent_at) | {"user": self.id, "team": self.raw["team_id"]} | content)
        place.chat.messages[message.id] = message
        message.update = self.slack.announce(place.chat, message.raw)
        self._mention(message)
        return message

    def _mention(self, message):
        """The same message again, under another event id and with fewer fields."""
        chat = message.place.chat
        if f"<@{self.slack.bot_user}>" in message.raw["text"] and chat.kind != "im" and chat.member:
            fields = {name: value for name, value in message.raw.items() if name != "subtype"}
            self.slack.push(fields | {"type": "app_mention", "channel": chat.id, "event_ts": message.id})

    def _command(self, text, chat):
        payload = {
            "command": "/relevo",
            "text": self._encoded(text, labelled=True),
            "team_id": self.slack.team,
            "channel_id": chat.id,
            "user_id": self.id,
            "user_name": self.raw["name"],
            "trigger_id": self.slack.trigger(self),
            "response_url": self.slack.messages.response_url(chat, self),
        }
        return Sent(self.slack.delivery.push(COMMAND, payload))

    async def _interact(self, payload, wait, what):
        who = {"id": self.id, "username": self.raw["name"], "team_id": self.raw["team_id"]}
        seen = len(self.ephemeral)
        update = self.slack.delivery.push(INTERACTION, payload | {"user": who, "team": {"id": self.slack.team}})
        if not wait:
            return Sent(update)
        await until(lambda: update.done, what=f"an answer to {what}")
        assert update.acknowledged, f"Slack shows an error for {what}: the app did not acknowledge it."
        answer = next((each for each in self.ephemeral[seen:] if not each.buttons), None)
        if answer in self.chat.all_unread:
            self.chat.all_unread.remove(answer)
        return answer.text if answer else ""

    def _upload(self, name, data, media_type):
        clip = {"subtype": "slack_audio"} if media_type.startswith("audio/") else {}
        return self.slack.files.attach(name, data, media_type, **clip)

    def _encoded(self, text, labelled=False):
        people = {each.raw["name"]: each.id for each in self.slack.people.values()}
        ids = {
            "@": {self.slack.username: self.slack.bot_user, **people},
            "#": {chat.name: chat.id for chat in self.slack.chats.values()},
        }

        def link(found):
            if found["url"]:
                return f"<{found['url']}>"
            sign, name = found["sign"], found["name"].lower()
            if found[0] in ("@channel", "@here"):
                return f"<!{name}>"
            label = f"|{name}" if labelled else "|" if sign == "#" else ""
            return f"<{sign}{ids[sign][name]}{label}>" if name in ids[sign] else found[0]

        return LINKED.sub(link, html.escape(text, quote=False))


def new_id(prefix):
    return prefix + uuid4().hex[:10].upper()
