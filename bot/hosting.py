"""Refuses settings that would lose data or that cannot work together, and makes a process part of its cluster."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager

from bot.settings import Settings
from engine.kernel import homes
from engine.kernel.core import Kernel
from engine.kernel.refusals import Code, Refusal, unreachable_database
from engine.kernel.tx import Tx
from storage.errors import AlreadyServing, StorageUnavailable

_NAME = "cluster_name"


def check(settings: Settings) -> None:
    if settings.on_sqlite and settings.dyno:
        raise Refusal(
            Code.INVALID,
            "This host's disk is wiped at every restart, and SQLite's data would go with it. Set DATABASE_URL to a "
            "PostgreSQL database. On Heroku: heroku addons:create heroku-postgresql",
            "El disco de este servidor se borra en cada reinicio, y con él los datos de SQLite. Pon en DATABASE_URL "
            "una base de datos PostgreSQL. En Heroku: heroku addons:create heroku-postgresql",
        )
    if settings.dyno and not settings.relevo_secret_key:
        raise Refusal(
            Code.INVALID,
            "This host's disk is wiped at every restart, and the encryption key would go with it. Set "
            "RELEVO_SECRET_KEY, and keep a copy. To make one: openssl rand -hex 32",
            "El disco de este servidor se borra en cada reinicio, y con él la clave de cifrado. Define "
            "RELEVO_SECRET_KEY y guarda una copia. Para crear una: openssl rand -hex 32",
        )
    if settings.on_sqlite and settings.redis_url:
        raise Refusal(
            Code.INVALID,
            "REDIS_URL asks for a cluster, which needs PostgreSQL. Set DATABASE_URL too, or remove REDIS_URL to "
            "run as one process.",
            "REDIS_URL pide un clúster, y un clúster necesita PostgreSQL. Define también DATABASE_URL, o quita "
            "REDIS_URL para usar un solo proceso.",
        )


def check_worker(settings: Settings) -> None:
    if not settings.redis_url:
        raise Refusal(
            Code.INVALID,
            "A worker joins a cluster, so it needs DATABASE_URL and REDIS_URL. On one machine, `relevo serve` does "
            "all the work by itself.",
            "Un worker se une a un clúster, así que necesita DATABASE_URL y REDIS_URL. En una sola máquina, "
            "`relevo serve` hace todo el trabajo.",
        )


async def check_redis(url: str) -> str:
    """Its version."""
    from redis import RedisError

    from engine.kernel.cluster import client_for

    try:
        async with client_for(url) as redis:
            return str((await redis.info("server"))["redis_version"])
    except (RedisError, OSError, ValueError) as error:
        raise _no_redis(error) from None


@asynccontextmanager
async def seated(kernel: Kernel, settings: Settings, *, worker: bool) -> AsyncIterator[asyncio.Task[None]]:
    """On PostgreSQL: alone, or with Redis as one of a cluster. The task fails if another service takes the data."""
    from storage.seats import Post, Seat

    post = Post.WORKER if worker else Post.SERVE if settings.redis_url else Post.ALONE
    seat = Seat(kernel.db.backend, post, homes.mark_of(settings.relevo_home))

    async def keep() -> None:
        with explained(settings):
            await seat.keeping

    async with AsyncExitStack() as stack:
        with explained(settings):
            kernel.duties = await stack.enter_async_context(seat)
        if settings.redis_url:
            from engine.kernel.cluster import RedisDispatcher

            name = await kernel.write(_cluster_name)
            try:
                dispatcher = RedisDispatcher(settings.redis_url, name, lambda: worker or not seat.sees_workers)
            except ValueError as error:
                raise _no_redis(error) from None
            stack.push_async_callback(dispatcher.close)
            kernel.dispatcher, kernel.alone = dispatcher, False
        ousted = asyncio.create_task(keep())
        stack.callback(ousted.cancel)
        yield ousted


@contextmanager
def explained(settings: Settings) -> Iterator[None]:
    """Says why the service lock could not be had."""
    try:
        yield
    except StorageUnavailable as error:
        raise unreachable_database(error) from None
    except AlreadyServing:
        if settings.redis_url:
            raise Refusal(
                Code.CONFLICT,
                "Relevo is already running on this database as a single process. Stop it, or restart it with "
                "REDIS_URL so that it joins the cluster.",
                "Relevo ya está en marcha con esta base de datos como proceso único. Detenlo, o reinícialo con "
                "REDIS_URL para que se una al clúster.",
            ) from None
        raise Refusal(
            Code.CONFLICT,
            "Relevo is already running on this data. Stop it first, or use commands such as `relevo review`, "
            "which work beside it. To run several at once, give them all PostgreSQL and REDIS_URL.",
            "Relevo ya está en marcha con estos datos. Detenlo antes o usa comandos como `relevo revisar`, "
            "que funcionan a la vez. Para tener varios en marcha, dales a todos PostgreSQL y REDIS_URL.",
        ) from None


def _cluster_name(tx: Tx) -> str:
    """With the database's own name, so that a copy of it is another cluster."""
    if tx.fact(_NAME) is None:
        tx.set_fact(_NAME, secrets.token_hex(4))
    return f"relevo:{tx.kernel.db.backend.engine.url.database}:{tx.fact(_NAME)}"


def _no_redis(error: Exception) -> Refusal:
    return Refusal(
        Code.UNAVAILABLE,
        "Redis cannot be reached ({cause}). Check REDIS_URL, and that Redis is running.",
        "No se puede conectar con Redis ({cause}). Comprueba REDIS_URL y que Redis esté en marcha.",
        cause=str(error).rstrip("."),
    )
