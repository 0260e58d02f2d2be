"""Slack's payloads, as the events that the door takes."""

import re
from collections.abc import Mapping

from adapters.slack import content
from adapters.slack.credentials import Me
from adapters.slack.directory import Directory
from adapters.slack.places import Place, Spot
from adapters.slack.wire import Actor, Command, Departed, Origin, Pressed, Said, Submitted
from conversations.port import Left, Message, Press, Quoted, Sender

COMMAND = re.compile(r"/\w+(\s|$)")


class Reader:
    """Reads payloads as one bot in one workspace, with the names that the directory has by then."""

    def __init__(self, me: Me, directory: Directory, posted: Mapping[tuple[str, str], str]) -> None:
        self._me = me
        self._directory = directory
        self._posted = posted
        self._key = f"slack:{me.team}"
        handle = rf"<@{me.user}(?:\|[^<>]*)?>"
        self._mention = re.compile(rf"^\s*{handle}[,:]?| ?{handle}")

    def ids_for(self, said: Said) -> list[str]:
        """Whom and what to look up before reading it, the sender first."""
        texts = [said.text, *(share.text for share in content.shares_of(said))]
        named = [each for text in texts for each in content.ids_in(text) if each != self._me.user]
        return [said.user, *([self._me.user] if self._is_under_ours(said) else []), *named]

    def message(self, said: Said) -> Message | None:
        if said.user == self._me.user or self._directory.is_bot(said.user):
            return None
        words, mentions = self._mention.subn("", said.text)
        words, shares = words.strip(), content.shares_of(said)
        attachments = content.attachments_of([*said.files, *(file for share in shares for file in share.files)])
        if not (words or mentions or shares or attachments):
            return None

        spot = Spot(said.channel, said.thread_ts if said.thread_ts != said.ts else None)
        addressed = spot.direct or bool(mentions) or self._is_under_ours(said)
        # A mention in the channel is answered in a thread under it. Its aside stays in the channel, because
        # Slack does not show an ephemeral message in a thread that has no replies yet.
        opens_thread = addressed and not spot.direct and not spot.thread
        place = Place(said.channel, said.ts) if opens_thread else spot.place(said.user)
        forwarded = bool(shares) and not words
        return Message(
            key=f"{self._key}:{said.channel}:{said.ts}",
            address=place.address,
            private=place.private,
            sender=self.sender(said.user, said.user_profile.name if said.user_profile else ""),
            message_id=said.ts,
            sent_at=float(said.ts),
            text=self._shared(said, signed=len(shares) > 1) if forwarded else self._typed(words),
            addressed=addressed,
            threaded=place.thread is not None,
            forwarded=forwarded,
            quoted=self._quoted(said, with_shares=bool(shares) and not forwarded),
            attachments=attachments,
            aside=None if spot.direct else spot.aside(said.user).address,
        )

    def command(self, command: Command, now: float) -> Message:
        """Given in a direct message with someone else, where we cannot post, it is answered in ours."""
        spot = Spot(command.channel_id)
        place = spot.place(command.user_id)
        words = self._mention.sub("", command.text).strip().removeprefix("/") or "help"
        return Message(
            key=f"{self._key}:command:{command.trigger_id}",
            address=place.address,
            private=place.private,
            sender=self.sender(command.user_id, command.user_name),
            message_id="",  # A slash command leaves no message behind.
            sent_at=now,
            text=content.typed(f"/{words}", self._directory.name, as_command=True),
            aside=None if spot.direct else spot.aside(command.user_id).address,
        )

    def press(self, pressed: Pressed, token: str) -> Press:
        key = f"press:{pressed.user.id}:{pressed.action.action_ts}"
        return self._press(key, pressed.user, pressed.origin, token, float(pressed.action.action_ts), "")

    def submission(self, submitted: Submitted, now: float) -> Press:
        asked = submitted.asked
        return self._press(f"view:{submitted.view_id}", submitted.user, asked.origin, asked.token, now, submitted.text)

    def departure(self, departed: Departed) -> Left:
        key = f"{self._key}:{departed.channel}:left:{departed.user}:{departed.event_ts}"
        return Left(key, Place(departed.channel).address, Place(departed.user).address)

    def sender(self, user: str, called: str = "") -> Sender:
        return self._directory.sender(user, self._me.team, called)

    def _press(self, key: str, user: Actor, origin: Origin, token: str, at: float, text: str) -> Press:
        spot = Spot(origin.channel_id, origin.thread_ts) if origin.channel_id else None
        place = spot.place(user.id) if spot else Place(user.id)
        return Press(
            key=f"{self._key}:{key}",
            address=place.address,
            private=place.private,
            sender=self.sender(user.id, user.username),
            message_id=origin.message_ts or "",
            token=token,
            sent_at=at,
            text=text,
            aside=spot.aside(user.id).address if spot and not spot.direct else None,
        )

    def _is_under_ours(self, said: Said) -> bool:
        return said.thread_ts is not None and self._me.user in (said.parent_user_id, said.root_user)

    def _typed(self, words: str) -> str:
        return content.typed(words, self._directory.name, as_command=bool(COMMAND.match(words)))

    def _shared(self, said: Said, *, signed: bool) -> str:
        texts = (content.inset_text(share, signed=signed) for share in content.shares_of(said))
        return content.typed("\n\n".join(texts), self._directory.name)

    def _quoted(self, said: Said, *, with_shares: bool) -> Quoted | None:
        """What is shared with a comment goes here, apart from the member's own words."""
        if said.thread_ts and self._is_under_ours(said):
            ours = self._posted.get((said.channel, said.thread_ts), "")
            text = f"{ours}\n\n{self._shared(said, signed=True)}".strip() if with_shares else ours
            return Quoted(said.thread_ts, text, self._directory.name(self._me.user) or self._me.handle)
        if not with_shares:
            return None
        first, *others = content.shares_of(said)
        # With no id, so that commenting on a shared card does not pass for answering it.
        return Quoted("", self._shared(said, signed=bool(others)), first.author_name)
