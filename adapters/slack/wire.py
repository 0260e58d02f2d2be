"""The parts of Slack's payloads that we read. What does not fit these shapes never reaches the door."""

from typing import Annotated, Any

from pydantic import AfterValidator, AliasPath, BaseModel, BeforeValidator, Field

SPOKEN_SUBTYPES = (None, "file_share", "thread_broadcast", "me_message")
"""The others are edits, deletions, bots and housekeeping: somebody joined, set the topic…"""
JOINED_SUBTYPES = ("channel_join", "group_join")
SLACKBOT = "USLACKBOT"


def whole(text: str) -> str:
    """JSON can carry half an emoji, which no database stores."""
    return text if text.isascii() else text.encode(errors="replace").decode()


Text = Annotated[str, BeforeValidator(lambda text: "" if text is None else text), AfterValidator(whole)]
Id = Annotated[str, Field(pattern=r"^[A-Z][A-Z0-9]{1,30}$")]
Ts = Annotated[str, Field(pattern=r"^[0-9]{1,12}\.[0-9]{1,9}$")]


class Profile(BaseModel):
    display_name: Text = ""
    real_name: Text = ""

    @property
    def name(self) -> str:
        return self.display_name or self.real_name


class User(BaseModel):
    id: Id
    name: Text = ""
    team_id: str | None = None
    locale: str | None = None
    profile: Profile = Profile()
    deleted: bool = False
    is_bot: bool = False
    is_restricted: bool = False
    is_ultra_restricted: bool = False
    is_stranger: bool = False


class Upload(BaseModel):
    """From another organisation, it comes as its id alone."""

    id: Id
    name: Text = ""
    mimetype: Text = ""
    size: int | None = None
    subtype: str | None = None
    is_external: bool = False
    url_private: Text = ""
    url_private_download: Text = ""


class Inset(BaseModel):
    """What Slack calls an attachment: a shared message, a link's preview, or the body of an alert."""

    is_share: bool = False
    is_msg_unfurl: bool = False
    author_name: Text = ""
    pretext: Text = ""
    title: Text = ""
    text: Text = ""
    fallback: Text = ""
    fields: tuple[dict[str, Any], ...] = ()
    blocks: tuple[dict[str, Any], ...] = ()
    files: tuple[Upload, ...] = ()


class Post(BaseModel):
    """A message, as a thread's history gives it."""

    ts: Ts
    thread_ts: Ts | None = None
    latest_reply: Ts | None = None
    subtype: str | None = None
    user: Id | None = None
    bot_id: str | None = None
    bot_name: Text = Field("", validation_alias=AliasPath("bot_profile", "name"))
    username: Text = ""
    text: Text = ""
    blocks: tuple[dict[str, Any], ...] = ()
    files: tuple[Upload, ...] = ()
    attachments: tuple[Inset, ...] = ()


class Said(Post):
    """A `message` or an `app_mention`. Only what both carry may decide what it becomes."""

    user: Id
    channel: Id
    user_team: str | None = None
    user_profile: Profile | None = None
    parent_user_id: str | None = None
    root_user: str | None = Field(None, validation_alias=AliasPath("root", "user"))


class Command(BaseModel):
    trigger_id: str
    user_id: Id
    user_name: Text = ""
    channel_id: Id
    text: Text = ""
    response_url: str = ""


class Actor(BaseModel):
    id: Id
    username: Text = ""


class Action(BaseModel):
    action_id: str
    action_ts: Ts
    value: Text
    label: Text = Field("", validation_alias=AliasPath("text", "text"))


class Origin(BaseModel):
    """Where a button is. On the Home tab it has none of these."""

    channel_id: Id | None = None
    message_ts: Ts | None = None
    thread_ts: Ts | None = None


class Pressed(BaseModel):
    user: Actor
    trigger_id: str = ""
    response_url: str = ""
    container: Origin
    message_thread_ts: Ts | None = Field(None, validation_alias=AliasPath("message", "thread_ts"))
    action: Action = Field(validation_alias=AliasPath("actions", 0))

    @property
    def origin(self) -> Origin:
        """A message with replies names itself as its thread, though it stands in the channel."""
        thread = self.container.thread_ts or self.message_thread_ts
        return self.container.model_copy(update={"thread_ts": None if thread == self.container.message_ts else thread})


class Asked(BaseModel):
    """The press that opened a form. The form carries it, so that it can be sent after a restart."""

    token: str
    origin: Origin


FORM_FIELD = "answer"


class Submitted(BaseModel):
    user: Actor
    view_id: Id = Field(validation_alias=AliasPath("view", "id"))
    asked: Annotated[Asked, BeforeValidator(Asked.model_validate_json)] = Field(
        validation_alias=AliasPath("view", "private_metadata")
    )
    text: Text = Field(validation_alias=AliasPath("view", "state", "values", FORM_FIELD, FORM_FIELD, "value"))


class Departed(BaseModel):
    user: Id
    channel: Id
    event_ts: Ts


class HomeOpened(BaseModel):
    user: Id
    tab: str = "home"


def is_noise(body: Any) -> bool:
    """A message that no person has just written. Each of our own posts and edits comes back as one."""
    match body:
        case {"event": {"type": "message" | "app_mention"} as event}:
            # A mention that was added by an edit comes as an `app_mention` with no subtype.
            by_machine = event.get("bot_id") or event.get("user") == SLACKBOT
            return bool(by_machine or event.get("edited")) or event.get("subtype") not in SPOKEN_SUBTYPES
    return False
