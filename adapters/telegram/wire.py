"""The parts of Telegram's updates that we read. What does not fit these shapes never reaches the door."""

from typing import Any

from pydantic import BaseModel, Field


class Peer(BaseModel):
    """A user or a chat."""

    id: int
    is_bot: bool = False
    first_name: str = ""
    last_name: str = ""
    title: str = ""
    username: str | None = None
    language_code: str | None = None

    @property
    def name(self) -> str:
        return f"{self.first_name} {self.last_name}".strip() or self.title or self.username or str(self.id)


class Entity(BaseModel):
    type: str
    offset: int
    length: int
    url: str | None = None
    user: Peer | None = None


class Media(BaseModel):
    file_id: str
    file_name: str | None = None
    mime_type: str | None = None
    file_size: int | None = None
    width: int = 0
    height: int = 0
    emoji: str = ""
    is_animated: bool = False
    is_video: bool = False


class Post(BaseModel, extra="allow"):
    """A message. The rarer kinds of content stay as they came, in `model_extra`."""

    message_id: int
    date: int
    chat: Peer
    author: Peer | None = Field(None, alias="from")
    sender_chat: Peer | None = None
    message_thread_id: int | None = None
    is_topic_message: bool = False
    reply_to_message: "Post | None" = None
    media_group_id: str | None = None
    left_chat_member: Peer | None = None
    migrate_to_chat_id: int | None = None
    migrate_from_chat_id: int | None = None
    text: str = ""
    caption: str = ""
    entities: tuple[Entity, ...] = ()
    caption_entities: tuple[Entity, ...] = ()
    photo: tuple[Media, ...] = ()
    document: Media | None = None
    voice: Media | None = None
    audio: Media | None = None
    video: Media | None = None
    video_note: Media | None = None
    animation: Media | None = None
    sticker: Media | None = None

    @property
    def rest(self) -> dict[str, Any]:
        return self.model_extra or {}


class Callback(BaseModel):
    id: str
    author: Peer = Field(alias="from")
    message: Post | None = None
    data: str | None = None


class DraftStopped(BaseModel):
    chat: Peer
    draft_id: int
    message_thread_id: int | None = None


class Standing(BaseModel):
    user: Peer
    status: str
    is_member: bool = True
    """Given only for someone who is restricted."""


class MemberChanged(BaseModel):
    """Sent only where the bot is an admin. In a large group it is the one sign that someone left."""

    chat: Peer
    date: int
    new_chat_member: Standing


class Update(BaseModel):
    message: Post | None = None
    callback_query: Callback | None = None
    chat_member: MemberChanged | None = None
    stopped_message_generation: DraftStopped | None = None


UPDATE_KINDS = list(Update.model_fields)
"""All that we ask Telegram for. Edits are not among them: an edited message does not run again."""
