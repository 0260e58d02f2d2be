"""Stored files. Whatever one holds, a browser saves it and never runs it as a page of ours."""

from urllib.parse import quote

from fastapi import Request, Response

from bot.pages.visits import Visit
from bot.web.keyholders import admit
from engine.kernel import gate
from engine.kernel.core import Kernel
from engine.kernel.rates import RateLimit
from engine.kernel.refs import number_in
from engine.kernel.refusals import Code, Refusal
from engine.kernel.tx import Tx
from storage import files
from storage.tables import StoredFile

_HARMLESS_TYPES = ("image/jpeg", "image/png", "image/gif", "image/webp", "application/pdf", "text/csv", "text/plain")


async def stored(visit: Visit) -> Response:
    return await _download(visit.kernel, (await visit.call("runs.file", file=visit.ref)).id)


async def with_key(kernel: Kernel, request: Request, rate: RateLimit) -> Response:
    who = await admit(kernel, request, rate)
    file = await gate.call(kernel, who, "runs.file", {"file": request.path_params["ref"]})
    return await _download(kernel, file["id"])


async def of_decision(visit: Visit) -> Response:
    """Whoever may see a decision gets its files, as in chat, though its run may be closed to them."""
    card = await visit.card("decisions.get", await visit.call("decisions.get", decision=visit.ref))
    number = visit.request.path_params["number"]
    if not 0 < number <= len(card.files):
        raise _missing()
    file = card.files[number - 1]
    return _attachment(file.name, file.media_type, await visit.kernel.read(lambda tx: tx.mask.data(file.data)))


async def _download(kernel: Kernel, ref: str) -> Response:
    def load(tx: Tx) -> Response:
        file = tx.find(StoredFile, id=number_in(ref, "F"))
        if file is None:
            raise _missing()
        return _attachment(tx.mask(file.name), file.media_type, tx.mask.data(files.load(tx, file.id)))

    return await kernel.read(load)


def _attachment(name: str, media_type: str, data: bytes) -> Response:
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}",
        # A script or a stylesheet from this origin would pass the pages' content policy.
        "Content-Type": media_type if media_type in _HARMLESS_TYPES else "application/octet-stream",
        "Content-Security-Policy": "default-src 'none'; sandbox",
    }
    return Response(data, headers=headers)


def _missing() -> Refusal:
    return Refusal(
        Code.NOT_FOUND,
        "That file is not here, or is no longer kept. Reload the page that links to it.",
        "Ese archivo no está aquí o ya no se conserva. Recarga la página que lo enlaza.",
    )
