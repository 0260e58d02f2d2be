"""Calls verbs from the command line: on the data here, or through the API of a service elsewhere."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from bot import loading
from bot.settings import Settings

if TYPE_CHECKING:
    from engine.kernel.core import Kernel

Do = Callable[[str, Mapping[str, Any]], Awaitable[Any]]


@asynccontextmanager
async def connected(settings: Settings) -> AsyncIterator[Do]:
    if settings.relevo_url:
        from bot.shell.remote import Remote

        async with Remote(settings.relevo_url, settings.relevo_api_key or "") as remote:
            loading.finished()
            yield remote.do
        return
    async with here(settings) as kernel:
        yield partial(do_here, kernel)


@asynccontextmanager
async def here(settings: Settings) -> AsyncIterator["Kernel"]:
    from bot import app, logs
    from bot.channels import listed_members
    from engine.tools.members import roster

    async with app.opened(settings) as kernel:
        await kernel.write(roster.welcome_listed, listed_members(settings))
        logs.configure(kernel.vault, level=logging.WARNING)
        await kernel.write(app.operator)
        loading.finished()
        yield kernel


async def do_here(kernel: "Kernel", verb: str, args: Mapping[str, Any]) -> Any:
    from bot import app
    from engine.kernel import gate
    from engine.kernel.refusals import Refusal, unreachable_database
    from storage.errors import StorageUnavailable

    try:
        return await gate.call(kernel, app.operator, verb, args)
    except StorageUnavailable as error:
        raise unreachable_database(error) from None
    except Refusal as refusal:
        raise refusal.masked(kernel.vault.mask) from None
