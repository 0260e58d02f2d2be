"""A stand-in for the WhatsApp Cloud API, with faults that a test can inject."""

import asyncio
import hashlib
import hmac
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import unquote

import aiohttp
from aiohttp import web

from tests.standins import whatsapp_rules as rules
from tests.standins.server import PATIENCE_SECONDS, Hold, Server, changed, excerpt, until
from tests.standins.whatsapp_messages import Messages
from tests.standins.whatsapp_people import Person
from tests.standins.whatsapp_rules import Malformed, Refused
from tests.standins.whatsapp_webhooks import Delivery, Webhooks, require_loopback

ROUTE = re.compile(r"/v\d+\.\d+/(?P<node>[^/]+)(?:/(?P<edge>messages|media))?")
DOWNLOAD_PATH = "/whatsapp_business/attachments/"
LINK_LASTS_SECONDS = 300
LINK_SIGNATURE = "hash=a%2Fb%7Ec"
USUAL_CODES = {400: 100, 401: 190, 403: 10, 429: 130429, 500: 131000, 503: 131016}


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


class WhatsApp(Server):
    """Serves the Graph API at `{url}/v23.0/`, and posts webhooks to `webhook_url`.

    To `fail`, `hold` and `calls`, the methods are "send", "typing", "upload", "media" (asking for a file's link),
    "download" and "number" (asking who we are).
    """

    token = "EAAstand-in-token-that-opens-nothing"
    phone_id = "106540352242922"
    app_secret = "stand-in-app-secret"
    verify_token = "stand-in-verify-token"
    number = "34910000000"
    template = "relevo_pending"

    def __init__(self, now=time.time):
        super().__init__()
        self.now = now
        self.calls = []
        self.refusals = []  # Errors that a correct client can meet too, such as a closed window.
        self.people = {}  # By phone number and by user id.
        self.refuses_later = False  # Outside the window: accept the message, and fail it in a status.
        self.receipts = True  # Whether a status follows each message that is delivered.
        self.media_root = None  # Where links to files point, if not here.
        self.templates = {  # The body and the button of each approved one.
            (self.template, "en"): ("There is an update in Relevo: {{1}}\nTap to read it.", "Show me"),
            (self.template, "es"): ("Hay novedades en Relevo: {{1}}\nPulsa para leerlas.", "Ver ahora"),
        }
        metadata = {"display_phone_number": self.number, "phone_number_id": self.phone_id}
        self.webhooks = Webhooks(self.app_secret, metadata)
        self._messages = Messages(self)
        self._traps = []
        self._methods = {
            "send": self._messages.send,
            "typing": self._messages.mark_read,
            "upload": self._messages.upload,
            "media": self._media,
            "download": self._download,
            "number": self._number,
        }

    async def __aenter__(self):
        await super().__aenter__()
        self._feeder = asyncio.create_task(self.webhooks.feed())
        return self

    async def __aexit__(self, *error):
        self._feeder.cancel()
        with suppress(asyncio.CancelledError):
            await self._feeder
        await super().__aexit__(*error)

    @property
    def webhook_url(self):
        return self.webhooks.url

    @webhook_url.setter
    def webhook_url(self, url):
        self.webhooks.aim(url)

    async def subscribe(self, url):
        """Set `webhook_url` as Meta's dashboard does: only after the handshake."""
        require_loopback(url)
        query = {"hub.mode": "subscribe", "hub.verify_token": self.verify_token, "hub.challenge": "1158201444"}
        async with aiohttp.ClientSession() as session, session.get(url, params=query, allow_redirects=False) as answer:
            assert (answer.status, await answer.text()) == (200, query["hub.challenge"]), "The handshake failed."
        self.webhook_url = url

    def person(self, person_id, name, language=None, username=None, started=True):
        """The id is a phone number, or a user id such as "ES.1349" for someone whose number we never see.

        `started` means that they have just written, so the window is open. WhatsApp tells nobody's language.
        """
        person = Person(self, person_id, name, username, started)
        self.people |= {each: person for each in (person.phone, person.user_id) if each}
        return person

    def keep(self, name, data, media_type):
        """Store a file, and return its media id."""
        return self._messages.keep(name, data, media_type)

    def push(self, value):
        """Queue the `value` of any change, such as `{"messages": […]}`. Returns the POST that will carry it."""
        return self.webhooks.push(value)

    def batch(self):
        """Within `with`, whatever happens goes in one POST."""
        return self.webhooks.batch()

    def redeliver(self, update):
        """Post again a batch, or the one that carried a message or a press."""
        self.webhooks.queue(update if isinstance(update, Delivery) else update.update)

    async def confirmed(self, timeout=PATIENCE_SECONDS):  # noqa: ASYNC109
        await until(lambda: not self.webhooks.pending, timeout, "every webhook to be confirmed")

    def fail(self, method, status=400, description=None, retry_after=None, times=1, when=None, code=None):
        """Refuse the next matching requests. With `times=None`, keep refusing until `recover`.

        Without a `code`, it is the usual one for that status. Any other status, such as 502, is a proxy's page.
        """
        assert method in self._methods, f"{method!r} is not one of {list(self._methods)}"
        code = USUAL_CODES.get(status) if code is None else code
        refusal = Refused(code, description or HTTPStatus(status).phrase, status, retry_after=retry_after)
        self._traps.append(Trap("fault", method, when, times, refusal))

    def fail_later(self, code, description="Message undeliverable", times=1, when=None):
        """Accept the next matching messages, show them to nobody, and fail each in a status."""
        self._traps.append(Trap("later", "send", when, times, Refused(code, description)))

    def recover(self):
        self._traps = [trap for trap in self._traps if trap.stage not in ("fault", "later")]

    def hold(self, method, after=False, when=None):
        """Park the next matching request, before it takes effect or between its effect and its answer."""
        hold = Hold(method)
        self._traps.append(Trap("after" if after else "before", method, when, 1, hold))
        return hold

    def spring(self, stage, call):
        for trap in self._traps:
            if (trap.stage, trap.method) != (stage, call[0]) or trap.times == 0:
                continue
            if trap.when is None or trap.when(call[1]):
                if trap.times is not None:
                    trap.times -= 1
                return trap.payload
        return None

    async def handle(self, request):
        try:
            if (given := request.headers.get("Authorization", "")) != f"Bearer {self.token}":
                raise Refused(190, f"Malformed access token {given.removeprefix('Bearer ')}", 401)
            call = await self._read(request)
            self.calls.append(call)
            changed()
            return await self._perform(request, call)
        except Refused as refused:
            log = self.violations if isinstance(refused, Malformed) else self.refusals
            log.append(f"{request.method} {request.path}: {refused}")
            return _refusal(refused)

    def describe(self):
        yield f"unconfirmed webhooks for {self.webhook_url}: {excerpt(self.webhooks.pending)}"
        yield f"last answers to webhooks: {self.webhooks.statuses[-5:]}"
        yield f"last calls: {[call.method for call in self.calls[-12:]]}"
        for person in dict.fromkeys(self.people.values()):
            for message in person.shown[-12:]:
                yield f"{person.account} {'unread' if message in person.unread else 'read'} {message!r}"
        for refusal in self.refusals[-5:]:
            yield f"refused {refusal}"

    async def _read(self, request):
        if (request.method, request.path) == ("GET", DOWNLOAD_PATH):
            return Call("download", {**request.query, "signed": request.raw_path.endswith(LINK_SIGNATURE)})
        route = ROUTE.fullmatch(request.path)
        if not route or request.method != ("POST" if route["edge"] else "GET"):
            raise Malformed("Unknown path components", 2500)
        if not route["edge"] and route["node"] in self._messages.files:
            return Call("media", {**request.query, "id": route["node"]})
        if route["node"] != self.phone_id:
            raise Refused(100, f"Object with ID '{route['node']}' does not exist", subcode=33)
        if not route["edge"]:
            return Call("number", dict(request.query))
        if route["edge"] == "media":
            return Call("upload", await _form(request))
        if request.content_type != "application/json":
            raise Malformed("The body must be JSON")
        params = await request.json()
        return Call("typing" if "status" in params else "send", params)

    async def _perform(self, request, call):
        if check := rules.CHECKS.get(call.method):
            check(call.params)
        if hold := self.spring("before", call):
            await hold.park(request)
        if fault := self.spring("fault", call):
            return _refusal(fault)
        result = self._methods[call.method](call.params)
        if hold := self.spring("after", call):
            await hold.park(request)
        return web.Response(body=result) if isinstance(result, bytes) else web.json_response(result)

    def _number(self, params):
        proof = hmac.new(self.app_secret.encode(), self.token.encode(), hashlib.sha256).hexdigest()
        if params.get("appsecret_proof", proof) != proof:
            raise Refused(100, "Invalid appsecret_proof provided in the API argument")
        return {"id": self.phone_id, "display_phone_number": "+34 910 00 00 00", "verified_name": "Relevo"}

    def _media(self, params):
        file, media_type = self._messages.files[params["id"]]
        query = f"mid={params['id']}&ext={int(self.now()) + LINK_LASTS_SECONDS}&{LINK_SIGNATURE}"
        url = f"{self.media_root or self.url}{DOWNLOAD_PATH}?{query}"
        described = {"id": params["id"], "url": url, "mime_type": media_type, "file_size": len(file.data)}
        return {"messaging_product": "whatsapp", **described}

    def _download(self, params):
        if not params["signed"]:
            raise Malformed("The link is not as it was given")
        if int(params["ext"]) < self.now():
            raise Refused(None, "Not Found", 404)
        return self._messages.files[params["mid"]][0].data


async def _form(request):
    form = dict(await request.post())
    if not isinstance(part := form.pop("file", None), web.FileField):
        raise Malformed("file is required")
    with part.file as file:
        return form | {"name": unquote(part.filename), "media_type": part.content_type, "data": file.read()}


def _refusal(refused):
    headers = {} if refused.retry_after is None else {"Retry-After": str(refused.retry_after)}
    if refused.code is None:
        page = f"<h1>{refused.message}</h1>"
        return web.Response(text=page, content_type="text/html", status=refused.status, headers=headers)
    return web.json_response(refused.body, status=refused.status, headers=headers)
