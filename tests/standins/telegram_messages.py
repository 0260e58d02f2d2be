"""What the bot's requests do to the chats, and when the state of a chat forbids them."""

import mimetypes

from tests.standins.telegram_chats import File, Shown
from tests.standins.telegram_rules import Malformed, Refused

MAX_UPLOAD_BYTES = {"document": 50 * 1024 * 1024, "photo": 10 * 1024 * 1024}
NOT_MODIFIED = (
    "Bad Request: message is not modified: specified new message content and reply markup "
    "are exactly the same as a current content and reply markup of the message"
)


class Messages:
    def __init__(self, bot, chats, files):
        self._bot = bot
        self._chats = chats
        self._files = files

    def send(self, params):
        return self._show(params, {"text": params["text"], "entities": params.get("entities")})

    def send_file(self, kind, params):
        upload = params[kind]
        file = self._files.find(upload) if isinstance(upload, str) else File(upload.filename, upload.data)
        if not file.data:
            raise Malformed("file must be non-empty")
        if len(file.data) > MAX_UPLOAD_BYTES[kind]:
            raise Refused(413, "Request Entity Too Large")
        media_type = mimetypes.guess_type(file.name)[0] or "application/octet-stream"
        caption = {"caption": params.get("caption"), "caption_entities": params.get("caption_entities")}
        return self._show(params, self._files.attach(kind, file, media_type) | caption, file)

    def edit_text(self, params):
        message = self._editable(params)
        if message.file:
            raise Malformed("there is no text in the message to edit")
        return self._edit(message, params, text=params["text"], entities=params.get("entities") or None)

    def edit_buttons(self, params):
        return self._edit(self._editable(params), params)

    def delete(self, params):
        message = self._find(self._chat(params), params["message_id"], "message to delete not found")
        message.place.remove(message)
        return True

    def draft(self, params):
        place = self._place(params)
        if place.chat.raw["type"] != "private":
            raise Malformed("TEXTDRAFT_PEER_INVALID")
        place.drafts.append(params.get("text", ""))
        return True

    def act(self, params):
        self._place(params).typing.append(params["action"])
        return True

    def _show(self, params, content, file=None):
        place = self._place(params)
        content = {name: value for name, value in (content | _keyboard(params)).items() if value}
        return place.show(self._bot, content, self._reply_target(place.chat, params), params, file).raw

    def _edit(self, message, params, **fields):
        fields |= _keyboard(params)  # An edit that names no buttons removes them.
        if all(_visible(value) == _visible(message.raw.get(name)) for name, value in fields.items()):
            raise Refused(400, NOT_MODIFIED)
        message.edit(**fields, edit_date=message.place.chat.telegram.date())
        return message.raw

    def _editable(self, params):
        message = self._find(self._chat(params), params.get("message_id"), "message to edit not found")
        if not isinstance(message, Shown):
            raise Malformed("message can't be edited")
        return message

    def _reply_target(self, chat, params):
        reply = params.get("reply_parameters", {})
        message_id = reply.get("message_id", params.get("reply_to_message_id"))
        if message_id is None:
            return None
        try:
            return self._find(chat, message_id, "message to be replied not found")
        except Refused:
            if (params | reply).get("allow_sending_without_reply"):
                return None
            raise

    def _find(self, chat, message_id, complaint):
        message = chat.messages.get(message_id)
        if message is None:
            raise Malformed(complaint)
        if message.deleted:
            raise Refused(400, f"Bad Request: {complaint}")
        return message

    def _place(self, params):
        chat = self._chat(params)
        thread = params.get("message_thread_id")
        if thread is None:
            return chat
        if thread not in chat.topics:
            raise Malformed("message thread not found")
        return chat.topics[thread]

    def _chat(self, params):
        chat_id = params.get("chat_id")
        if chat_id is None:
            raise Malformed("chat_id is empty")
        chat = next((chat for known, chat in self._chats.items() if str(known) == str(chat_id)), None)
        if chat is None:
            raise Refused(400, "Bad Request: chat not found")
        if chat.id != int(chat_id):
            description = "Bad Request: group chat was upgraded to a supergroup chat"
            raise Refused(400, description, migrate_to_chat_id=chat.id)
        if chat.closed_because:
            raise Refused(403, f"Forbidden: {chat.closed_because}")
        return chat


def _keyboard(params):
    """Only an inline keyboard with something in it stays with a message."""
    markup = params.get("reply_markup", {})
    return {"reply_markup": markup if any(markup.get("inline_keyboard", [])) else None}


def _visible(value):
    """Telegram trims a text before comparing it."""
    return value.strip() if isinstance(value, str) else value
