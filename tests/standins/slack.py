"""A stand-in for Slack's Web API, Socket Mode and signed requests, with faults that a test can inject."""

import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from aiohttp import web

from tests.standins import slack_rules as rules
from tests.standins.server import PATIENCE_SECONDS, Hold, Server, changed, excerpt, until
from tests.standins.slack_chats import Chat, Surface
from tests.standins.slack_delivery import EVENT, Delivery, Update
from tests.standins.slack_files import Files
from tests.standins.slack_messages import HISTORY_SCOPES, Messages
from tests.standins.slack_people import Person, new_id
from tests.standins.slack_rules import Malformed, Refused, is_on

TRIGGER_SECONDS = 3
CHANNEL_BURST = 5  # Posts in as many seconds: one a second, with a short burst allowed.
MESSAGE_EVENTS = {"channel": "message.channels", "group": "message.groups", "im": "message.im", "mpim": "message.mpim"}
LOST = "lost"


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
    payload: Refused | Hold | str


class Slack(Server):
    """Serves the Web API at `url`, and at `{url}/api` too.

    To `fail`, `hold` and `calls`, the requests outside that API are the methods "download", "upload" and "respond".
    """

    token = "xoxb-stand-in-token-that-opens-nothing"
    app_token = "xapp-stand-in-token-that-opens-nothing"
    signing_secret = "stand-in-signing-secret"
    team = "T0TEAM"
    bot_user = "U0RELEVO"
    username = "relevo"

    def __init__(self, now=time.time):
        super().__init__()
        self.now = now
        self.signature = {"user": self.bot_user, "bot_id": "B0RELEVO", "bot_profile": {"name": "Relevo"}}
        self.calls = []
        self.refusals = []  # Errors that a correct app can meet too, such as not being in a channel.
        self.pings = []  # Every mention that the app's messages would have set off.
        self.unfurled = []  # The app's messages whose links Slack would have fetched.
        self.throttling = False  # When set, Slack's published rate limits apply, by `now`.
        self.scopes = {scope for scope, *_ in rules.METHODS.values() if scope} | {*HISTORY_SCOPES.values()}
        self.scopes |= {"app_mentions:read", "commands", "groups:read"}
        self.events = {*MESSAGE_EVENTS.values(), "app_mention", "app_home_opened", "member_left_channel"}
        self.people = {}
        self.chats = {}
        self.files = Files(self)
        self.messages = Messages(self)
        self.delivery = Delivery(self)
        self._traps = []
        self._triggers = {}
        self._called_at = defaultdict(list)
        self._last_ts = 0
        self._methods = {
            "apps.connections.open": self.delivery.open_connection,
            "auth.test": self._identify,
            "chat.appendStream": self.messages.append_stream,
            "chat.postEphemeral": self.messages.post_ephemeral,
            "chat.postMessage": self.messages.post,
            "chat.startStream": self.messages.start_stream,
            "chat.stopStream": self.messages.stop_stream,
            "chat.update": self.messages.update,
            "conversations.history": self.messages.history,
            "conversations.info": lambda params: {"channel": {"name": self.messages.chat(params["channel"]).name}},
            "conversations.open": self._open_direct,
            "conversations.replies": self.messages.replies,
            "files.completeUploadExternal": self.files.complete_upload,
            "files.getUploadURLExternal": self.files.begin_upload,
            "files.info": self.files.info,
            "reactions.add": self.messages.react,
            "users.info": self._user_info,
            "views.open": self._open_view,
            "views.publish": self._publish_view,
        }

    async def __aexit__(self, *error):
        await self.delivery.stop()
        await super().__aexit__(*error)

    def install(self, manifest):
        """Keep to the scopes and events of this manifest, and post to its URL if it has one."""
        rules.check_manifest(manifest)
        subscriptions = manifest["settings"]["event_subscriptions"]
        self.scopes, self.events = set(manifest["oauth_config"]["scopes"]["bot"]), set(subscriptions["bot_events"])
        if "request_url" in subscriptions:
            self.delivery.post_to(subscriptions["request_url"])

    def person(self, user_id, name, language="es", username=None, **flags):
        """A number is made into an id. `flags` are the user's own fields, such as `is_restricted` or `team_id`."""
        person = Person(self, user_id if isinstance(user_id, str) else f"U{user_id}", name, language, username, flags)
        self.people[person.id], self.chats[person.chat.id] = person, person.chat
        return person

    def group(self, chat_id, title="equipo", kind="channel", member=True):
        chat = Chat(self, chat_id if isinstance(chat_id, str) else f"C{abs(chat_id)}", kind, title, member=member)
        self.chats[chat.id] = chat
        return chat

    def push(self, event, retries=0):
        """Deliver any event. With `retries`, its first copy is already marked as one."""
        body = {"type": "event_callback", "team_id": self.team, "event_id": new_id("Ev"), "event": event}
        unwanted = event.get("type") in ("app_mention", "app_home_opened") and event["type"] not in self.events
        return None if unwanted else self.delivery.push(EVENT, body, retries)

    def redeliver(self, update):
        """Deliver again, marked as a retry, an update or the one that carried a message, a command or a press."""
        update = update if isinstance(update, Update) else update.update
        return self.delivery.push(update.kind, update.payload, update.retries + 1)

    async def confirmed(self, timeout=PATIENCE_SECONDS):  # noqa: ASYNC109
        await until(lambda: not self.delivery.pending, timeout, "every payload to be acknowledged")

    async def connected(self, timeout=PATIENCE_SECONDS):  # noqa: ASYNC109
        await until(lambda: self.delivery.sockets, timeout, "the app's socket")

    def fail(self, method, error, retry_after=None, times=1, when=None):
        """Refuse the next matching requests, with one of Slack's errors or an HTTP status.

        With `times=None`, keep refusing until `recover`.
        """
        if isinstance(error, int):
            refusal = Refused("ratelimited" if error == 429 else "", status=error, retry_after=retry_after)
        else:
            refusal = Refused(error)
        self._traps.append(Trap("fault", method, when, times, refusal))

    def lose_answer(self, method, times=1, when=None):
        """Carry out the next matching requests, and cut the connection instead of answering."""
        self._traps.append(Trap("after", method, when, times, LOST))

    def recover(self):
        self._traps = [trap for trap in self._traps if isinstance(trap.payload, Hold)]

    def hold(self, method, after=False, when=None, times=1):
        """Park the next matching request, before it takes effect or between its effect and its answer."""
        hold = Hold(method)
        self._traps.append(Trap("after" if after else "before", method, when, times, hold))
        return hold

    def ts(self, at=None):
        self._last_ts = max(self._last_ts + 1, int(self.now() * 1e6))
        micros = self._last_ts if at is None else int(at) * 10**6 + self._last_ts % 10**6
        return f"{micros // 10**6}.{micros % 10**6:06}"

    def trigger(self, person):
        trigger_id = f"{self.ts()}.{new_id('t')}"
        self._triggers[trigger_id] = person, self.now() + TRIGGER_SECONDS
        return trigger_id

    def announce(self, chat, raw):
        if chat.member and MESSAGE_EVENTS[chat.kind] in self.events:
            return self.push(raw | {"channel": chat.id, "channel_type": chat.kind, "event_ts": raw.get("ts")})
        return None

    def echo(self, chat, raw):
        """An app hears its own messages."""
        if self.delivery.sockets or self.delivery.request_url:
            self.announce(chat, raw)

    def need(self, scope):
        if scope and scope not in self.scopes:
            raise Refused("missing_scope", needed=scope)

    async def handle(self, request):
        area, _, rest = request.path.removeprefix("/api").strip("/").partition("/")
        bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
        try:
            match area:
                case "link":
                    return await self.delivery.serve_socket(request)
                case "files-pri":
                    call = Call("download", {"file": rest, "authorized": bearer == self.token})
                    return await self._perform(request, call, self.files.download)
                case "upload":
                    call = Call("upload", {"file": rest, "data": await request.read()})
                    return await self._perform(request, call, self.files.receive)
                case "response":
                    call = Call("respond", await request.json())
                    return await self._perform(request, call, partial(self.messages.respond, rest))
            rules.require(area in self._methods, "", "unknown_method")
            call = Call(area, await rules.read_params(area, request))
            self._authorize(area, bearer)
            rules.check(*call)
            return await self._perform(request, call, self._methods[area])
        except Refused as refused:
            (self.violations if isinstance(refused, Malformed) else self.refusals).append(f"{area}: {refused}")
            return _refusal(refused, area)

    def describe(self):
        yield f"sockets: {len(self.delivery.sockets)}, unacknowledged: {excerpt(self.delivery.pending)}"
        yield f"last calls: {[call.method for call in self.calls[-12:]]}"
        for chat in self.chats.values():
            for message in chat.shown[-12:]:
                yield f"{message.place.address} {'unread' if message in chat.unread else 'read'} {message!r}"
        for person in self.people.values():
            yield from (f"only for {person.name} {message!r}" for message in person.ephemeral[-5:])
        yield from (f"refused {refusal}" for refusal in self.refusals[-5:])

    def _authorize(self, method, bearer):
        if bearer not in (self.token, self.app_token):
            raise Refused("invalid_auth" if bearer else "not_authed")
        if (bearer == self.app_token) != (method == "apps.connections.open"):
            raise Refused("not_allowed_token_type")
        self.need(rules.METHODS[method][0])

    async def _perform(self, request, call, effect):
        self.calls.append(call)
        changed()
        if hold := self._spring("before", call):
            await hold.park(request)
        if fault := self._spring("fault", call):
            return _refusal(fault, call.method)
        if self.throttling and call.method in rules.METHODS:
            self._count(call.method, rules.METHODS[call.method][1], 60)
            if call.method == "chat.postMessage":
                self._count(call.params["channel"], CHANNEL_BURST, CHANNEL_BURST)
        result = effect(call.params)
        if (trap := self._spring("after", call)) == LOST:
            request.transport.abort()
        elif trap:
            await trap.park(request)
        if isinstance(result, dict):
            return web.json_response({"ok": True, **result}, headers={"x-oauth-scopes": ",".join(self.scopes)})
        return result

    def _spring(self, stage, call):
        for trap in self._traps:
            if (trap.stage, trap.method) != (stage, call.method) or trap.times == 0:
                continue
            if trap.when is None or trap.when(call.params):
                if trap.times is not None:
                    trap.times -= 1
                return trap.payload
        return None

    def _count(self, bucket, most, seconds):
        recent = self._called_at[bucket] = [at for at in self._called_at[bucket] if at > self.now() - seconds]
        if len(recent) >= most:
            raise Refused("ratelimited", status=429, retry_after=int(recent[0] + seconds - self.now()) + 1)
        recent.append(self.now())

    def _identify(self, _params):
        return {
            "team": "Acme",
            "team_id": self.team,
            "user": self.username,
            "user_id": self.bot_user,
            "bot_id": "B0RELEVO",
        }

    def _find(self, user_id):
        if user_id not in self.people:
            raise Refused("user_not_found")
        return self.people[user_id]

    def _user_info(self, params):
        if params["user"] == self.bot_user:
            return {
                "user": {"id": self.bot_user, "name": self.username, "is_bot": True, "profile": {"real_name": "Relevo"}}
            }
        person = self._find(params["user"])
        return {"user": person.raw | ({"locale": person.locale} if is_on(params.get("include_locale")) else {})}

    def _open_direct(self, params):
        person = self._find(params["users"])
        if person.raw["deleted"]:
            raise Refused("user_disabled")
        return {"channel": {"id": person.chat.id}}

    def _open_view(self, params):
        rules.require(params["trigger_id"] in self._triggers, "", "invalid_trigger_id")
        person, expires_at = self._triggers.pop(params["trigger_id"])
        if self.now() > expires_at:
            raise Refused("expired_trigger_id")
        person.form = Surface(params["view"] | {"id": new_id("V")})
        return {"view": person.form.raw}

    def _publish_view(self, params):
        self._find(params["user_id"]).home.edit(**params["view"])
        return {"view": params["view"]}


def _refusal(refused, method):
    headers = {"Retry-After": str(refused.retry_after)} if refused.retry_after else {}
    if not refused.error:
        return web.Response(status=refused.status, text="<html>Trouble</html>", content_type="text/html")
    status = 400 if refused.status == 200 and method in ("respond", "response") else refused.status
    return web.json_response(refused.body, status=status, headers=headers)
