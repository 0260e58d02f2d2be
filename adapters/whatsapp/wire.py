"""The parts of Meta's webhooks that we read."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field


class Wire(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)


class Profile(Wire):
    name: str | None = None
    username: str | None = None


class Contact(Wire):
    """Who wrote. It comes beside the messages, not in them."""

    wa_id: str | None = None
    user_id: str | None = None
    profile: Profile = Profile()


class Context(Wire):
    id: str | None = None
    author: str | None = Field(default=None, alias="from")
    forwarded: bool = False
    frequently_forwarded: bool = False


class Media(Wire):
    id: str
    mime_type: str | None = None
    filename: str | None = None
    caption: str | None = None
    voice: bool = False


class Post(Wire):
    """A message. What it holds is under a key named after its `type`."""

    model_config = ConfigDict(extra="allow")

    id: str = Field(min_length=1)
    timestamp: float
    type: str
    phone: str | None = Field(default=None, alias="from")
    from_user_id: str | None = None
    group_id: str | None = None
    context: Context | None = None

    @property
    def content(self) -> Any:
        return (self.model_extra or {}).get(self.type)


class Failure(Wire):
    """A status that says `failed`."""

    id: str
    biz_opaque_callback_data: str | None = None
    errors: list[dict[str, Any]] | None = None
