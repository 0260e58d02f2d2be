"""Telegram's updates, as the events that the door takes."""

import re

from adapters.telegram.content import attachments_of, words_of
from adapters.telegram.places import Place, moved
from adapters.telegram.wire import Callback, DraftStopped, Peer, Post, Update
from conversations.port import Inbound, Left, Message, Press, Quoted, Sender

COMMAND = re.compile(r"(/\w+)(?:@(\w+))?(?=\s|$)")


class Reader:
    """Reads updates as one bot. Keys hold its id, because message ids start again with another bot."""

    def __init__(self, me: Peer) -> None:
        self._me = me
        self._username = (me.username or "").lower()
        handle = rf"@{re.escape(self._username)}\b"
        self._mention = re.compile(rf"^{handle}[,:]?| ?(?<![\w/]){handle}", re.IGNORECASE)

    def event(self, update: Update, now: float) -> Inbound | None:
        if post := update.message:
            if post.migrate_to_chat_id:
                return moved(post.chat.id, post.migrate_to_chat_id)
            if post.migrate_from_chat_id:
                return moved(post.migrate_from_chat_id, post.chat.id)
            if post.left_chat_member:
                return self._left(post.chat, post.left_chat_member, post.date)
            return self._message(post)
        if change := update.chat_member:
            now_is = change.new_chat_member
            gone = now_is.status in ("left", "kicked") or not now_is.is_member
            return self._left(change.chat, now_is.user, change.date) if gone else None
        if update.callback_query:
            return self._press(update.callback_query)
        if update.stopped_message_generation:
            return self._stop(update.stopped_message_generation, now)
        return None

    def _message(self, post: Post) -> Message | None:
        # On behalf of a chat, `from` is a stand-in that many people share.
        if post.sender_chat or not post.author or not self._is_person(post.author):
            return None
        words, attachments = words_of(post), attachments_of(post)
        if not words and not attachments:
            return None  # Somebody joined, pinned a message, renamed a topic…

        text, mentions = self._mention.subn("", words)
        text = text.strip()
        if command := COMMAND.match(text):
            if command[2] and command[2].lower() != self._username:
                return None
            text = command[1] + text[command.end() :]

        place, replied = _place(post), _replied(post)
        named = [entity.user for entity in post.entities or post.caption_entities]
        to_us = any(peer and peer.id == self._me.id for peer in (*named, replied and replied.author))
        return Message(
            key=f"telegram:{self._me.id}:{place.chat}:{post.message_id}",
            address=place.address,
            private=place.private,
            sender=_sender(post.author),
            message_id=str(post.message_id),
            sent_at=post.date,
            text=text,
            addressed=bool(place.private or mentions or command or to_us),
            threaded=place.topic is not None,
            forwarded="forward_origin" in post.rest,
            quoted=_quoted(replied) if replied else None,
            attachments=attachments,
            album=post.media_group_id is not None,
        )

    def _press(self, callback: Callback) -> Press | None:
        if not callback.message or not callback.data or not self._is_person(callback.author):
            return None
        place = _place(callback.message)
        return Press(
            key=f"telegram:{self._me.id}:press:{callback.id}",
            address=place.address,
            private=place.private,
            sender=_sender(callback.author),
            message_id=str(callback.message.message_id),
            token=callback.data,
        )

    def _left(self, chat: Peer, user: Peer, date: int) -> Left:
        key = f"telegram:{self._me.id}:{chat.id}:left:{user.id}:{date}"
        return Left(key, Place(chat.id).address, _sender(user).account)

    def _stop(self, stopped: DraftStopped, now: float) -> Message | None:
        """The stop control on a draft. Telegram names no sender, but a private chat has only one."""
        place = Place(stopped.chat.id, stopped.message_thread_id)
        if not place.private:
            return None
        return Message(
            key=f"telegram:{self._me.id}:{place.chat}:stop:{stopped.draft_id}",
            address=place.address,
            private=True,
            sender=_sender(stopped.chat),
            message_id=f"stop-{stopped.draft_id}",
            sent_at=now,
            text="/stop",
            threaded=place.topic is not None,
        )

    def _is_person(self, peer: Peer) -> bool:
        return not peer.is_bot and peer.id != self._me.id


def _place(post: Post) -> Place:
    # Any reply in a supergroup has a thread id, also in a forum's General topic. Posting to it fails.
    return Place(post.chat.id, post.message_thread_id if post.is_topic_message else None)


def _replied(post: Post) -> Post | None:
    """Telegram makes every message in a topic a reply to the topic's creation. That is no reply."""
    replied = post.reply_to_message
    return None if replied and "forum_topic_created" in replied.rest else replied


def _quoted(post: Post) -> Quoted:
    attachments = attachments_of(post)
    text = words_of(post) or ", ".join(attachment.name for attachment in attachments)
    return Quoted(str(post.message_id), text, (post.sender_chat or post.author or post.chat).name, attachments)


def _sender(peer: Peer) -> Sender:
    return Sender(f"telegram:{peer.id}", peer.name, Place(peer.id).address, peer.username, peer.language_code)
