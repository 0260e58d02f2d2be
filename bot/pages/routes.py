"""Which page answers which path, and what every answer has in common."""

from collections.abc import Awaitable, Callable, Mapping
from http import HTTPStatus

import structlog
from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException

from bot.pages import acting, downloads, entering, rendering, review, tables, work
from bot.pages.visits import Visit
from bot.web.keyholders import key_in
from bot.web.replies import STATUS
from engine.kernel.core import Kernel
from engine.kernel.rates import RateLimit
from engine.kernel.refusals import Code, Refusal, unexpected, unreachable_database
from storage.errors import StorageUnavailable

log = structlog.get_logger()

Page = Callable[[Visit], Awaitable[Response]]

PAGES_A_SECOND = 20
BURST_PAGES = 500
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",  # With no-referrer, our own forms would not say where they come from.
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
FOR_MEMBERS: Mapping[str, Page] = {
    "GET /": review.home,
    "GET /review": review.waiting,
    "GET /decisions/{ref}": review.decision,
    "GET /decisions/{ref}/files/{number:int}": downloads.of_decision,
    "GET /proposals/{ref}": review.proposal,
    "GET /runs": work.runs,
    "GET /runs/{ref}": work.run,
    "GET /runs/{ref}/log": work.log,
    "GET /tasks": work.tasks,
    "GET /tasks/{ref}": work.task,
    "GET /usage": work.usage,
    "GET /tables": tables.tables,
    "GET /tables/{ref}": tables.grid,
    "GET /tables/{ref}/board": tables.board,
    "GET /tables/{ref}/calendar": tables.calendar,
    "GET /rows/{ref}": tables.row,
    "GET /row-tasks": tables.row_tasks,
    "GET /files/{ref}": downloads.stored,
    "POST /do": acting.do,
    "POST /signout": entering.sign_out,
}
FOR_LINK_HOLDERS: Mapping[str, Page] = {"GET /link/{ref}": entering.offer, "POST /link/{ref}": entering.use}


def mount(app: FastAPI, kernel: Kernel) -> None:
    rate = RateLimit(PAGES_A_SECOND, BURST_PAGES, kernel.clock)

    def endpoint(page: Page, *, signed_in: bool) -> Callable[[Request], Awaitable[Response]]:
        async def answer(request: Request) -> Response:
            if page is downloads.stored and key_in(request):
                return _guarded(await downloads.with_key(kernel, request, rate))
            visit = Visit(kernel, request)
            try:
                if signed_in:
                    rate.take((await visit.identify()).id)
                return _guarded(await page(visit))
            except Refusal as refusal:
                return _guarded(_refused(visit, refusal))
            except StorageUnavailable:
                return _guarded(_refused(visit, unreachable_database(None)))
            except Exception:
                log.exception("page.crashed", page=page.__name__)
                return _guarded(_refused(visit, unexpected()))

        return answer

    for route, page in {**FOR_MEMBERS, **FOR_LINK_HOLDERS}.items():
        method, path = route.split()
        app.add_route(path, endpoint(page, signed_in=route in FOR_MEMBERS), [method])
    app.add_route("/static/{name}", _static)


def lost(kernel: Kernel, request: Request) -> Response:
    """For a browser that asks for a path that is no page."""
    why = Refusal(Code.NOT_FOUND, "There is no page at this address.", "En esta dirección no hay ninguna página.")
    return _guarded(_refused(Visit(kernel, request), why))


async def _static(request: Request) -> Response:
    name = request.path_params["name"]
    if name not in rendering.STATIC_TYPES:
        raise HTTPException(HTTPStatus.NOT_FOUND)
    kept = {"Cache-Control": "public, max-age=31536000, immutable"}
    return _guarded(Response(rendering.static(name), headers=kept, media_type=rendering.STATIC_TYPES[name]))


def _guarded(response: Response) -> Response:
    for name, value in HEADERS.items():
        response.headers.setdefault(name, value)
    return response


def _refused(visit: Visit, refusal: Refusal) -> Response:
    why = visit.kernel.vault.mask(visit.locale.say(refusal.phrase))
    page = visit.show("refused", STATUS[refusal.code], code=refusal.code, why=why)
    return entering.come_back(visit, page) if refusal.code == Code.UNAUTHENTICATED else page
