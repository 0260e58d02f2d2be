"""What a one-use link opens: signing in, or entering a secret. Fetching it changes nothing."""

from http import HTTPStatus
from urllib.parse import quote, unquote

from fastapi import Response

from bot.pages import acting
from bot.pages.visits import SESSION_COOKIE, Visit, go_to
from bot.web.replies import STATUS
from engine.kernel import members
from engine.kernel.phrases import Locale
from engine.kernel.refusals import Refusal
from engine.kernel.tx import Tx
from engine.tools.sessions import tokens
from storage.tables import Member
from storage.tables.sessions import WebLink

WANTED_COOKIE = "relevo_wanted"
WANTED_FOR_S = 3600


async def offer(visit: Visit) -> Response:
    link, member = await _standing(visit)
    return visit.show("link", link=link, holder=member, token="", problem="")


async def use(visit: Visit) -> Response:
    link, member = await _standing(visit)
    form = await visit.form()
    token = form.get("token", "")
    try:
        if link.verb:
            await visit.kernel.write(tokens.enter_secret, link.id, token, form.get("value", ""))
            return visit.show("stored", name=link.args["name"])
        session = await visit.kernel.write(tokens.sign_in, link.id, token)
    except Refusal as refusal:
        problem, status = visit.locale.say(refusal.phrase), STATUS[refusal.code]
        kept = token if status == HTTPStatus.UNPROCESSABLE_ENTITY else ""
        return visit.show("link", status, link=link, holder=member, token=kept, problem=problem)
    if visit.session:
        await visit.kernel.write(tokens.sign_out, visit.session)
    response = go_to(unquote(visit.request.cookies.get(WANTED_COOKIE, "")))
    visit.remember(response, WANTED_COOKIE, "", 0)
    return visit.remember(response, SESSION_COOKIE, session, tokens.SESSION_LASTS_S)


async def sign_out(visit: Visit) -> Response:
    await acting.proved(visit)
    await visit.kernel.write(tokens.sign_out, visit.session)
    return visit.remember(go_to("/review"), SESSION_COOKIE, "", 0)


def come_back(visit: Visit, response: Response) -> Response:
    """Once they have signed in, they land on the page that they were after."""
    is_page = visit.request.method == "GET" and "/files/" not in visit.here
    return visit.remember(response, WANTED_COOKIE, quote(visit.here, safe=""), WANTED_FOR_S) if is_page else response


async def _standing(visit: Visit) -> tuple[WebLink, Member]:
    def look(tx: Tx) -> tuple[WebLink, Member, Locale]:
        link = tokens.standing(tx, visit.ref)
        member = tx.get(Member, link.member_id)
        return link, member, members.locale_of(tx, member)

    link, member, visit.locale = await visit.kernel.read(look)
    return link, member
