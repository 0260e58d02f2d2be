"""A stand-in for the Telegram Bot API, with faults that a test can inject."""

import asyncio
import inspect
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from typing import NamedTuple

from aiohttp import web

from tests.standins import telegram_rules as rules
from tests.standins.server import PATIENCE_SECONDS, Hold, Server, changed, excerpt, until
from tests.standins.telegram_chats import Group
from tests.standins.telegram_files import Files
from tests.standins.telegram_messages import Messages
from tests.standins.telegram_people import Person
from tests.standins.telegram_rules import Malformed, Refused
from tests.standins.telegram_updates import Updates

BOT_ID = 7000000001
ROUTE = re.compile(r"(?P<download>/file)?/bot(?P<token>[^/]+)/(?P<rest>.+)")
STALE_QUERY = "query is too old and response timeout expired or query ID is invalid"


class Call(NamedTuple):
    method: str
    params: dict


@dataclass(eq=False)
class Trap:
    """A fault or a hold, lying in wait for matching requests."""

    stage: str
    method: str
    when: Callable | None
    times: int | None
    payload: Refused | Hold


class Telegram(Server):
    """Serves the API at `{url}/bot{token}/` and files at `{url}/file/bot{token}/`.

    To `fail`, `hold` and `calls`, fetching a file is the method "download".
    """

    token = f"{BOT_ID}:stand-in-token-that-opens-nothing-0"
    username = "relevo_bot"

    def __init__(self, now=time.time):
        super().__init__()
        self.now = now
        self.bot = {"id": BOT_ID, "is_bot": True, "first_name": "Relevo", "username": self.username}
        self.calls = []
        self.refusals = []  # Errors that a correct bot can meet too, such as being blocked.
        self.commands = {}  # The menu by language code, which is "" for everyone else.
        self.answers = {}  # By callback query id; None until the bot answers.
        self.chats = {}
        self.files = Files()
        self.updates = Updates()
        self._traps = []

        messages = Messages(self.bot, self.chats, self.files)
        self._methods = {
            "getMe": lambda _: self.bot | {"can_join_groups": True, "can_read_all_group_messages": True},
            "getUpdates": self.updates.poll,
            "setWebhook": self.updates.set_webhook,
            "deleteWebhook": self.updates.set_webhook,
            "getWebhookInfo": self.updates.webhook_info,
            "setMyCommands": self._set_commands,
            "sendMessage": messages.send,
            "sendDocument": partial(messages.send_file, "document"),
            "sendPhoto": partial(messages.send_file, "photo"),
            "editMessageText": messages.edit_text,
            "editMessageReplyMarkup": messages.edit_buttons,
            "deleteMessage": messages.delete,
            "sendMessageDraft": messages.draft,
            "sendChatAction": messages.act,
            "getFile": self.files.prepare,
            "answerCallbackQuery": self._answer_query,
        }

    async def __aenter__(self):
        await super().__aenter__()
        self._feeder = asyncio.create_task(self.updates.feed_webhook())
        return self

    async def __aexit__(self, *error):
        self._feeder.cancel()
        with suppress(asyncio.CancelledError):
            await self._feeder
        await super().__aexit__(*error)

    def date(self):
        return int(self.now())

    def person(self, user_id, name, language="es", username=None, started=True):
        person = Person(self, user_id, name, language, username, started)
        self.chats[user_id] = person.chat
        return person

    def group(self, chat_id, forum=False, title="Equipo"):
        kind = "supergroup" if forum or str(chat_id).startswith("-100") else "group"
        raw = {"id": chat_id, "type": kind, "title": title} | ({"is_forum": True} if forum else {})
        self.chats[chat_id] = Group(self, raw)
        return self.chats[chat_id]

    def push(self, update):
        """Queue any update, giving it the next `update_id` unless it has one. Returns it as queued."""
        if "callback_query" in update:
            self.answers.setdefault(update["callback_query"]["id"], None)
        return self.updates.push(update)

    def redeliver(self, update):
        """Deliver again, under the same id, an update or the one that carried a message or a press."""
        self.updates.redeliver(update if isinstance(update, dict) else update.update)

    async def confirmed(self, timeout=PATIENCE_SECONDS):  # noqa: ASYNC109
        await until(lambda: not self.updates.pending, timeout, "every update to be confirmed")

    def fail(self, method, status, description=None, retry_after=None, times=1, when=None):
        """Refuse the next matching requests. With `times=None`, keep refusing until `recover`."""
        parameters = {} if retry_after is None else {"retry_after": retry_after}
        usual = HTTPStatus(status).phrase + (f": retry after {retry_after}" if parameters else "")
        refusal = Refused(status, description or usual, **parameters)
        self._traps.append(Trap("fault", method, when, times, refusal))

    def recover(self):
        self._traps = [trap for trap in self._traps if trap.stage != "fault"]

    def hold(self, method, after=False, when=None):
        """Park the next matching request, before it takes effect or between its effect and its answer."""
        hold = Hold(method)
        self._traps.append(Trap("after" if after else "before", method, when, 1, hold))
        return hold

    async def handle(self, request):
        route = ROUTE.fullmatch(request.path)
        method = route["rest"] if route else request.path
        try:
            if route and route["token"] != self.token:
                raise Refused(401, "Unauthorized")
            if route and route["download"]:
                call = self._record("download", {"file_path": route["rest"]})
                return await self._perform(request, call, self.files.download)
            if method not in self._methods:
                self.violations.append(f"{method}: no such method")
                return _refusal(Refused(404, "Not Found"))
            call = self._record(method, await rules.read_params(method, request))
            rules.check(*call)
            return await self._perform(request, call, self._methods[method])
        except Refused as refused:
            log = self.violations if isinstance(refused, Malformed) else self.refusals
            log.append(f"{method}: {refused}")
            return _refusal(refused)

    def describe(self):
        yield f"unconfirmed updates: {excerpt(list(self.updates.pending.values()))}"
        yield f"last calls: {[call.method for call in self.calls[-12:]]}"
        for chat in dict.fromkeys(self.chats.values()):
            for place in (chat, *chat.topics.values()):
                for message in place.shown[-12:]:
                    yield f"{place.address} {'unread' if message in place.unread else 'read'} {message!r}"
        for refusal in self.refusals[-5:]:
            yield f"refused {refusal}"

    def _record(self, method, params):
        self.calls.append(Call(method, params))
        changed()
        return self.calls[-1]

    async def _perform(self, request, call, effect):
        if hold := self._spring("before", call):
            await hold.park(request)
        if fault := self._spring("fault", call):
            return _refusal(fault)
        result = effect(call.params)
        if inspect.isawaitable(result):
            result = await result
        if hold := self._spring("after", call):
            await hold.park(request)
        if isinstance(result, bytes):
            return web.Response(body=result)
        return web.json_response({"ok": True, "result": result})

    def _spring(self, stage, call):
        for trap in self._traps:
            if (trap.stage, trap.method) != (stage, call.method) or trap.times == 0:
                continue
            if trap.when is None or trap.when(call.params):
                if trap.times is not None:
                    trap.times -= 1
                return trap.payload
        return None

    def _set_commands(self, params):
        self.commands[params.get("language_code", "")] = params["commands"]
        return True

    def _answer_query(self, params):
        query_id = params["callback_query_id"]
        if query_id not in self.answers:
            raise Malformed(STALE_QUERY)
        if self.answers[query_id] is not None:
            raise Refused(400, f"Bad Request: {STALE_QUERY}")
        self.answers[query_id] = params.get("text", "")
        return True


def _refusal(refused):
    return web.json_response(refused.body, status=refused.status)
