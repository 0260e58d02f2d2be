"""A press of a button on a page. It can make only the very call that the page offered."""

import hmac
from collections.abc import Mapping

import orjson
from fastapi import Response

from bot.pages.visits import Visit, forged, go_to
from jobs.tables.questions import Asked


async def do(visit: Visit) -> Response:
    form = await proved(visit)
    verb, args, typed_as = orjson.loads(form["action"])
    if typed_as:
        args[typed_as] = visit.kernel.vault.mask(form.get("typed", ""))
    result, back = await visit.call(verb, **args), form.get("back", "")
    if isinstance(result, Asked):
        return visit.show("asked", card=await visit.card(verb, result, **args), back=back)
    if verb == "runs.retry":
        return go_to(f"/runs/{result.id}")
    return go_to(f"/decisions/{result.id}" if verb == "decisions.ask_again" else back)


async def proved(visit: Visit) -> Mapping[str, str]:
    form = await visit.form()
    if not hmac.compare_digest(form.get("proof", "").encode(), visit.proof(form.get("action", "")).encode()):
        raise forged()
    return form
