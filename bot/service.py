"""The running service: the kernel at work, its channels listening, and HTTP."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass

from bot import app, hosting
from bot.channels import listed_members
from bot.settings import Settings
from conversations.channels import Channels
from conversations.delivery import ChatCarrier
from conversations.door import FrontDoor
from conversations.port import Channel
from engine.agents import prices
from engine.agents.model import Model
from engine.kernel.clock import Clock
from engine.kernel.core import Kernel
from engine.kernel.duties import while_held
from engine.tools.members import roster


@dataclass(frozen=True)
class Service:
    kernel: Kernel
    listening: list[asyncio.Task[None]]
    """When one ends, as the terminal's channel does, so should the service."""


@dataclass(frozen=True)
class _Standing:
    speaks: bool
    """A worker has channels only to download what people sent."""
    ousted: list[asyncio.Task[None]]


@asynccontextmanager
async def prepared(settings: Settings, clock: Clock, *, worker: bool = False) -> AsyncIterator[Kernel]:
    """A kernel that may serve this data, with the members that the settings list."""
    listed = listed_members(settings)
    if worker:
        hosting.check_worker(settings)
    async with AsyncExitStack() as stack:
        if settings.on_sqlite:
            stack.enter_context(service_lock(settings))
        kernel = await stack.enter_async_context(app.opened(settings, clock))
        ousted = []
        if not settings.on_sqlite:
            ousted.append(await stack.enter_async_context(hosting.seated(kernel, settings, worker=worker)))
        kernel.provide(_Standing(speaks=not worker, ousted=ousted))
        if not worker:
            await kernel.write(roster.follow_settings, listed)
        yield kernel


@asynccontextmanager
async def serving(kernel: Kernel, channels: Mapping[str, Channel]) -> AsyncIterator[Service]:
    """It stops in the order that loses nothing: first listening, then work, then sending."""
    kernel.provide(Channels(channels))
    _warm_up(kernel.part(Model))
    carrier, door, standing = ChatCarrier(kernel, channels), FrontDoor(kernel), kernel.part(_Standing)
    async with AsyncExitStack() as stack:
        for channel in channels.values():
            stack.push_async_callback(channel.close)
        stack.push_async_callback(carrier.previews.close)
        if standing.speaks:
            duties = [*channels, *kernel.catalog.carriers]
            await kernel.duties.bid(duties, lambda duty: channels[duty].take_over() if duty in channels else None)
        await stack.enter_async_context(kernel.serve(dict.fromkeys(channels, carrier)))
        listened = channels.values() if standing.speaks else ()
        listening = [asyncio.create_task(_listen(kernel, channel, door)) for channel in listened]
        try:
            yield Service(kernel, [*listening, *standing.ousted])
        finally:
            for task in listening:
                task.cancel()
            await asyncio.gather(*listening, return_exceptions=True)


@contextmanager
def service_lock(settings: Settings) -> Iterator[None]:
    """Refuses while any service runs on this data, and keeps every one from starting."""
    with hosting.explained(settings), app.backend_of(settings).service_lock():
        yield


async def _listen(kernel: Kernel, channel: Channel, door: FrontDoor) -> None:
    if channel.listens_alone:
        await while_held(kernel.duties, channel.name, lambda: channel.listen(door))
    else:
        await channel.listen(door)


def _warm_up(model: Model) -> None:
    """Load now what a first turn would otherwise load while it holds the database's one writer."""
    if model.configured:
        prices.listed(model.name)
        model.client  # noqa: B018
