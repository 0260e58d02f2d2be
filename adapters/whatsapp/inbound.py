"""Meta's webhooks, as the events that the door takes."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import structlog
from pydantic import ValidationError

from adapters.whatsapp import failures
from adapters.whatsapp.choices import token_in
from adapters.whatsapp.content import content_of
from adapters.whatsapp.people import sender_of
from adapters.whatsapp.transport import GraphError, Json, error_from
from adapters.whatsapp.wire import Contact, Context, Failure, Post
from conversations.port import Bounced, Inbound, Message, Press, Quoted, Sender

NOT_TALK = frozenset({"reaction", "system", "request_welcome", "edit", "revoke"})
NO_CONTACT = Contact()
NO_CONTEXT = Context()

log = structlog.get_logger()


@dataclass
class Batch:
    bounces: list[Bounced] = field(default_factory=list)
    heard: list[Message | Press] = field(default_factory=list)
    other_failures: list[GraphError] = field(default_factory=list)
    """Of what was sent outside the outbox, such as the template."""

    @property
    def events(self) -> list[Inbound]:
        """Bounces first, so that what they put back on hold is released by a message in the same batch."""
        return [*self.bounces, *self.heard]


class Reader:
    """Reads webhooks as one number. An app gets those of all its numbers at the same URL."""

    def __init__(self, phone_id: str) -> None:
        self._phone_id = phone_id

    def batch(self, payload: Any) -> Batch:
        batch = Batch()
        for value in self._our_values(payload):
            contacts = _contacts(value)
            for status in _objects(value, "statuses"):
                if status.get("status") == "failed":
                    with _skipped_if_unreadable():
                        self._add_failure(batch, Failure.model_validate(status))
            for message in _objects(value, "messages"):
                with _skipped_if_unreadable():
                    if event := self._event(Post.model_validate(message), contacts):
                        batch.heard.append(event)
        return batch

    def _our_values(self, payload: Any) -> Iterator[Json]:
        for entry in _objects(payload, "entry"):
            for change in _objects(entry, "changes"):
                match change:
                    case {"field": "messages", "value": {"metadata": {"phone_number_id": self._phone_id}}}:
                        yield change["value"]

    def _add_failure(self, batch: Batch, failure: Failure) -> None:
        error = error_from(failure.errors[0]) if failure.errors else GraphError("failed")
        if sent_key := failure.biz_opaque_callback_data:
            reason = None if error.code == failures.WINDOW_CLOSED else failures.reason_for(error)
            batch.bounces.append(Bounced(f"whatsapp:{self._phone_id}:failed:{failure.id}", sent_key, reason))
        else:
            batch.other_failures.append(error)

    def _event(self, post: Post, contacts: dict[str, Contact]) -> Message | Press | None:
        # An answer goes to the sender alone, so what they say in a group must not pass for a private message.
        if post.type in NOT_TALK or post.group_id:
            return None
        sender, context = _sender(post, contacts), post.context or NO_CONTEXT
        key = f"whatsapp:{self._phone_id}:{post.id}"
        match post.type, post.content:
            case "interactive", {"button_reply": {"id": str(chosen)}} | {"list_reply": {"id": str(chosen)}}:
                return Press(key, sender.address, True, sender, context.id or "", token_in(chosen), post.timestamp)
            case "button", _:
                # The template's button. It opens the window, and says nothing to the agent.
                return Message(key, sender.address, True, sender, post.id, post.timestamp, text="")
        text, attachments = content_of(post)
        own_words = context.author in (post.phone, post.from_user_id) and context.author is not None
        return Message(
            key=key,
            address=sender.address,
            private=True,
            sender=sender,
            message_id=post.id,
            sent_at=post.timestamp,
            text=text,
            forwarded=context.forwarded or context.frequently_forwarded,
            quoted=Quoted(context.id, "", sender.name if own_words else "Relevo") if context.id else None,
            attachments=attachments,
        )


@contextmanager
def _skipped_if_unreadable() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # It would fail in the same way on every redelivery, and hold up its whole batch.
        log.warning("whatsapp.item_unreadable", error=type(error).__name__)


def _objects(parent: Any, name: str) -> list[Json]:
    found = parent.get(name) if isinstance(parent, dict) else None
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def _contacts(value: Json) -> dict[str, Contact]:
    """By each of their ids. Their order says nothing: one change can hold messages from several people."""
    contacts: dict[str, Contact] = {}
    for raw in _objects(value, "contacts") if "messages" in value else ():
        with suppress(ValidationError):
            contact = Contact.model_validate(raw)
            contacts |= {each: contact for each in (contact.wa_id, contact.user_id) if each}
    return contacts


def _sender(post: Post, contacts: dict[str, Contact]) -> Sender:
    contact = contacts.get(post.from_user_id or "") or contacts.get(post.phone or "") or NO_CONTACT
    ids = [post.phone, post.from_user_id, contact.wa_id, contact.user_id]
    return sender_of(ids, contact.profile.name, contact.profile.username)
