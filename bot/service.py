"""The running service: the kernel at work, its channels listening, and HTTP."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass

from bot import app
from bot.channels import PLATFORMS
from bot.settings import Settings
from conversations.channels import Channels
from conversations.delivery import ChatCarrier
from conversations.door import FrontDoor
from conversations.port import Channel
from engine.agents import prices
from engine.agents.model import Model
from engine.kernel.addresses import channel_of, is_address
from engine.kernel.clock import Clock
from engine.kernel.core import Kernel
from engine.kernel.phrases import shortened
from engine.kernel.refusals import Code, Refusal, unreachable_database
from engine.kernel.roles import Role
from engine.tools.members import roster
from storage.errors import AlreadyServing, StorageUnavailable


@dataclass(frozen=True)
class Service:
    kernel: Kernel
    listening: list[asyncio.Task[None]]
    """One for each channel. When one ends, as the terminal does, so should the service."""


@asynccontextmanager
async def prepared(settings: Settings, clock: Clock) -> AsyncIterator[Kernel]:
    """The one kernel that may serve this data, with the members that the settings list."""
    listed = listed_members(settings)
    with service_lock(settings):
        async with app.opened(settings, clock) as kernel:
            await kernel.write(roster.follow_settings, listed)
            yield kernel


@asynccontextmanager
async def serving(kernel: Kernel, channels: Mapping[str, Channel]) -> AsyncIterator[Service]:
    """It stops in the order that loses nothing: first listening, then work, then sending."""
    kernel.provide(Channels(channels))
    _warm_up(kernel.part(Model))
    carrier, door = ChatCarrier(kernel, channels), FrontDoor(kernel)
    async with AsyncExitStack() as stack:
        for channel in channels.values():
            stack.push_async_callback(channel.close)
        stack.push_async_callback(carrier.previews.close)
        await stack.enter_async_context(kernel.serve(dict.fromkeys(channels, carrier)))
        listening = [asyncio.create_task(channel.listen(door)) for channel in channels.values()]
        try:
            yield Service(kernel, listening)
        finally:
            for task in listening:
                task.cancel()
            await asyncio.gather(*listening, return_exceptions=True)


@contextmanager
def service_lock(settings: Settings) -> Iterator[None]:
    try:
        with app.backend_of(settings).service_lock():
            yield
    except StorageUnavailable as error:
        raise unreachable_database(error) from None
    except AlreadyServing:
        raise Refusal(
            Code.CONFLICT,
            "Relevo is already running on this data. Stop it first, or use commands such as `relevo review`, "
            "which work beside it.",
            "Relevo ya está en marcha con estos datos. Detenlo antes o usa comandos como `relevo revisar`, "
            "que funcionan a la vez.",
        ) from None


def listed_members(settings: Settings) -> dict[str, Role]:
    listed = dict.fromkeys(settings.relevo_members, Role.MEMBER) | dict.fromkeys(settings.relevo_owners, Role.OWNER)
    listed = {account.replace(":+", ":"): role for account, role in listed.items()}
    for account in listed:
        if not is_address(account) or "/" in account or channel_of(account) not in PLATFORMS:
            raise Refusal(
                Code.INVALID,
                "“{account}” in RELEVO_OWNERS or RELEVO_MEMBERS is no account. Write them like "
                "telegram:1001,slack:U0A,whatsapp:34600111222.",
                "«{account}», en RELEVO_OWNERS o RELEVO_MEMBERS, no es una cuenta. Escríbelas como "
                "telegram:1001,slack:U0A,whatsapp:34600111222.",
                account=shortened(account, 60),
            )
    return listed


def _warm_up(model: Model) -> None:
    """Load now what a first turn would otherwise load while it holds the database's one writer."""
    if model.configured:
        prices.listed(model.name)
        model.client  # noqa: B018
