"""Which Bot API requests are well formed, whatever the state of the chats."""

import json
import re
from typing import get_args

from aiogram import methods
from aiogram.enums import ChatAction, MessageEntityType
from aiogram.types import BufferedInputFile
from aiohttp import web
from pydantic import BaseModel, ValidationError

MAX_TEXT_UNITS = 4096
MAX_CAPTION_UNITS = 1024
MAX_ANSWER_CHARACTERS = 200
MAX_ENTITIES = 100
MAX_BUTTONS = 100
MAX_CALLBACK_BYTES = 64
MAX_COMMANDS = 100
MAX_DESCRIPTION_CHARACTERS = 256


class Refused(Exception):
    """An error that even a correct bot can meet."""

    def __init__(self, status, description, **parameters):
        super().__init__(description)
        self.status = status
        self.body = {"ok": False, "error_code": status, "description": description}
        if parameters:
            self.body["parameters"] = parameters


class Malformed(Refused):
    """An error that only a mistake in the bot explains."""

    def __init__(self, reason):
        super().__init__(400, f"Bad Request: {reason}")


def units(text):
    """Length as Telegram counts it, in UTF-16 code units."""
    return len(text.encode("utf-16-le")) // 2


def model_of(method):
    return getattr(methods, method[0].upper() + method[1:])


async def read_params(method, request):
    """The parameters as plain values, whether they came as a query, a form, multipart or JSON."""
    if request.content_type == "application/json":
        return await request.json()
    fields = {**request.query, **await request.post()}
    return {name: _decode(model_of(method), name, value) for name, value in fields.items()}


def _decode(model, name, value):
    if isinstance(value, web.FileField):
        with value.file:
            return BufferedInputFile(value.file.read(), value.filename)
    if field := model.model_fields.get(name):
        accepted = get_args(field.annotation) or (field.annotation,)
        if str in accepted and int not in accepted:
            return value  # The text "42" stays a text.
    try:
        return json.loads(value)
    except ValueError:
        return value


def check(method, params):
    try:
        _refuse_unknown_fields(model_of(method).model_validate(params))
    except ValidationError as error:
        first = error.errors()[0]
        raise Malformed(f"can't parse {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    if "parse_mode" in params:
        raise Malformed("parse_mode is not accepted: send entities")

    _check_buttons(params.get("reply_markup", {}).get("inline_keyboard", []))
    match method:
        case "sendMessage" | "editMessageText" | "sendMessageDraft":
            _check_text(method, params)
        case "sendDocument" | "sendPhoto":
            if units(params.get("caption", "")) > MAX_CAPTION_UNITS:
                raise Malformed("message caption is too long")
            _check_entities(params.get("caption", ""), params.get("caption_entities", []))
        case "answerCallbackQuery" if len(params.get("text", "")) > MAX_ANSWER_CHARACTERS:
            raise Malformed("MESSAGE_TOO_LONG")
        case "sendChatAction" if params["action"] not in list(ChatAction):
            raise Malformed("wrong parameter action in request")
        case "setWebhook" if not re.fullmatch(r"[A-Za-z0-9_-]{0,256}", params.get("secret_token", "")):
            raise Malformed("secret token contains unallowed characters")
        case "setMyCommands":
            _check_commands(params)


def _refuse_unknown_fields(value):
    if isinstance(value, list):
        for item in value:
            _refuse_unknown_fields(item)
    elif isinstance(value, BaseModel):
        if value.model_extra:
            raise Malformed(f"unknown in {type(value).__name__}: {', '.join(value.model_extra)}")
        for name in value.model_fields_set:
            _refuse_unknown_fields(getattr(value, name))


def _check_text(method, params):
    text = params.get("text", "")
    if method == "sendMessageDraft":
        if params["draft_id"] == 0:
            raise Malformed("RANDOM_ID_INVALID")
    elif not text.strip():
        raise Malformed("message text is empty")
    if units(text) > MAX_TEXT_UNITS:
        raise Malformed("message is too long" if method == "sendMessage" else "MESSAGE_TOO_LONG")
    _check_entities(text, params.get("entities", []))


def _check_entities(text, entities):
    if len(entities) > MAX_ENTITIES:
        raise Malformed("ENTITIES_TOO_LONG")
    boundaries, position = {0}, 0
    for character in text:
        position += units(character)
        boundaries.add(position)

    for entity in entities:
        start, end = entity["offset"], entity["offset"] + entity["length"]
        if entity["type"] not in list(MessageEntityType):
            raise Malformed("can't parse MessageEntity: Unsupported type specified")
        if entity["type"] == "text_link" and not entity.get("url"):
            raise Malformed("can't parse MessageEntity: Can't find field \"url\"")
        if not 0 <= start < end <= position:
            raise Malformed("ENTITY_BOUNDS_INVALID")
        if not {start, end} <= boundaries:
            raise Malformed(f"entity at offset {start} begins or ends in a middle of a UTF-16 symbol")


def _check_buttons(rows):
    buttons = [button for row in rows for button in row]
    if len(buttons) > MAX_BUTTONS:
        raise Malformed("reply markup is too long")
    for button in buttons:
        if not button["text"].strip():
            raise Malformed("BUTTON_TEXT_INVALID")
        if button.keys() <= {"text", "style", "icon_custom_emoji_id"}:
            raise Malformed("can't parse inline keyboard button: Text buttons are unallowed in the inline keyboard")
        if "callback_data" in button and not 1 <= len(button["callback_data"].encode()) <= MAX_CALLBACK_BYTES:
            raise Malformed("BUTTON_DATA_INVALID")


def _check_commands(params):
    if not re.fullmatch(r"([a-z]{2})?", params.get("language_code", "")):
        raise Malformed("invalid language code specified")
    if len(params["commands"]) > MAX_COMMANDS:
        raise Malformed("BOT_COMMANDS_TOO_MUCH")
    for command in params["commands"]:
        if not re.fullmatch(r"[a-z0-9_]{1,32}", command["command"]):
            raise Malformed("BOT_COMMAND_INVALID")
        if not 1 <= len(command["description"].strip()) <= MAX_DESCRIPTION_CHARACTERS:
            raise Malformed("BOT_COMMAND_DESCRIPTION_INVALID")
