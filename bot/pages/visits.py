"""One request for a page: who makes it, and the verbs and cards that it is answered from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from fastapi import Request, Response

from bot.pages import rendering
from bot.web.replies import body_of
from conversations.cards import Card
from conversations.features import Repertoire, Scene
from engine.kernel import gate, members
from engine.kernel.core import Kernel
from engine.kernel.phrases import Locale, language_of
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission, may
from engine.kernel.tx import Tx
from engine.kernel.verbs import Caller
from engine.tools.sessions import tokens
from storage.tables import Member

SESSION_COOKIE = "relevo_session"
MAX_FORM_BYTES = 2**20
MAX_FORM_FIELDS = 20


@dataclass
class Visit:
    kernel: Kernel
    request: Request
    member: Member | None = None
    locale: Locale = field(init=False)

    def __post_init__(self) -> None:
        usual, wanted = self.kernel.config.locale, language_of(self.request.headers.get("accept-language"))
        self.locale = Locale(wanted or usual.language, usual.zone)

    @property
    def session(self) -> str:
        return self.request.cookies.get(SESSION_COOKIE, "")

    @property
    def ref(self) -> str:
        """The id in the path."""
        return str(self.request.path_params["ref"])

    @property
    def here(self) -> str:
        return self.url()

    def url(self, **changes: object) -> str:
        """This page, with these parts of its query changed, or with None taken out."""
        query = {name: value for name, value in {**self.request.query_params, **changes}.items() if value is not None}
        return quote(self.request.scope["path"]) + (f"?{urlencode(query)}" if query else "")

    def query(self, *names: str) -> dict[str, str]:
        return {name: value for name in names if (value := self.request.query_params.get(name))}

    def may(self, permission: str) -> bool:
        """Only to leave out links that would lead to a refusal."""
        return self.member is not None and may(self.member, Permission(permission))

    def caller(self, tx: Tx) -> Caller:
        return tokens.caller_with(tx, self.session)

    async def identify(self) -> Member:
        def look(tx: Tx) -> tuple[Member, Locale]:
            member = self.caller(tx).member
            return member, members.locale_of(tx, member)

        self.member, self.locale = await self.kernel.read(look)
        return self.member

    async def call(self, verb: str, /, **args: Any) -> Any:
        """Its result, in the verb's own type."""
        result = await gate.call(self.kernel, self.caller, verb, args)
        return self.kernel.catalog.verb(verb).result.validate_python(result)

    async def card(self, verb: str, result: Any, /, **args: Any) -> Card:
        """What chat would show for that result."""

        def draw(tx: Tx) -> Card:
            member = self.caller(tx).member
            scene = Scene(tx, self.locale, member, member.address, verb, args)
            return self.kernel.part(Repertoire).results[verb].render(scene, result)

        return await self.kernel.read(draw)

    async def form(self) -> Mapping[str, str]:
        """Only one that was sent from a page of ours."""
        headers, public_url = self.request.headers, self.kernel.config.public_url or ""
        ours = filter(None, (headers.get("host"), urlsplit(public_url).netloc.lower()))
        if "origin" in headers and headers["origin"].partition("://")[2] not in ours:
            raise forged()
        body = await body_of(self.request, MAX_FORM_BYTES)
        try:
            fields = parse_qsl(body.decode(errors="replace"), max_num_fields=MAX_FORM_FIELDS)
        except ValueError:
            raise forged() from None
        return {name: value.replace("\r\n", "\n") for name, value in fields}  # Browsers send every break as CRLF.

    def proof(self, action: str) -> str:
        """That this action was offered to this session, which no other site can show."""
        return self.kernel.vault.sign(f"page\n{self.session}\n{action}".encode(errors="replace"))

    def show(self, template: str, status: int = HTTPStatus.OK, /, **values: Any) -> Response:
        page = rendering.render(template, visit=self, _=self.locale, **values)
        return Response(page, status, media_type="text/html")

    def remember(self, response: Response, cookie: str, value: str, seconds: int) -> Response:
        secure = (self.kernel.config.public_url or "").startswith("https:")
        response.set_cookie(cookie, value, max_age=seconds, secure=secure, httponly=True, samesite="lax")
        return response


def forged() -> Refusal:
    return Refusal(
        Code.FORBIDDEN,
        "That form is out of date, or came from another site, so nothing was done. Reload the page and try again.",
        "Ese formulario ha caducado o viene de otro sitio, así que no se ha hecho nada. Recarga la página e "
        "inténtalo de nuevo.",
    )


def go_to(path: str) -> Response:
    """Never to another site."""
    is_ours = path.startswith("/") and not path.startswith(("//", "/\\")) and path.isascii() and path.isprintable()
    return Response(status_code=HTTPStatus.SEE_OTHER, headers={"Location": path if is_ours else "/review"})
