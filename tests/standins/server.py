"""What every stand-in shares: a loopback server, waiting for changes, and parking a request."""

import asyncio
import traceback
from contextlib import suppress

from aiohttp import web

PATIENCE_SECONDS = 30
MAX_REQUEST_BYTES = 64 * 1024 * 1024

_waiters = set()
_running = []


def changed():
    """Have everyone inside `until` look again."""
    for waiter in _waiters:
        if not waiter.done():
            waiter.set_result(None)


async def watch(predicate, seconds=None):
    """The predicate's value once it is true, or whatever it is when the time runs out."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while not (found := predicate()):
                waiter = asyncio.get_running_loop().create_future()
                _waiters.add(waiter)
                try:
                    await waiter
                finally:
                    _waiters.discard(waiter)
            return found
    return predicate()


async def until(predicate, timeout=PATIENCE_SECONDS, what="the condition"):  # noqa: ASYNC109
    """Wait for something to be true of the stand-ins, or fail showing what they all hold."""
    __tracebackhide__ = True
    if found := await watch(predicate, timeout):
        return found
    scene = "\n".join(server.report() for server in _running)
    raise AssertionError(f"Waited {timeout} s for {what}.\n{scene}")


def excerpt(value, length=300):
    text = repr(value)
    return text if len(text) <= length else f"{text[: length // 2]} … {text[-length // 2 :]}"


class Hold:
    """A point where one request stops until the test lets it go."""

    def __init__(self, what):
        self.what = what
        self._reached = False
        self._released = False

    async def reached(self, timeout=PATIENCE_SECONDS):  # noqa: ASYNC109
        await until(lambda: self._reached, timeout, f"{self.what} to reach its hold")

    def release(self):
        self._released = True
        changed()

    async def park(self, request):
        """Return once released. If the client has gone by then, the handler goes no further."""
        self._reached = True
        changed()
        await watch(lambda: self._released)
        if has_left(request):
            raise asyncio.CancelledError


def has_left(request):
    return request.transport is None or request.transport.is_closing()


class Server:
    """Listens on a free loopback port inside `async with`. Subclasses supply `handle` and `describe`."""

    until = staticmethod(until)

    def __init__(self):
        self.violations = []  # Malformed requests. Injected faults never appear here.
        self.host = None
        self.url = None
        self._handlers = set()

    async def handle(self, request):
        raise NotImplementedError

    def describe(self):
        """Lines that show the present state to whoever reads a failed wait."""
        raise NotImplementedError

    def report(self):
        lines = [*self.describe(), *(f"VIOLATION {violation}" for violation in self.violations)]
        return "\n  ".join([f"{type(self).__name__}:", *lines])

    async def __aenter__(self):
        app = web.Application(client_max_size=MAX_REQUEST_BYTES)
        app.router.add_route("*", "/{path:.*}", self._serve)
        # Cancelling on disconnect is how the requests of a killed process stop counting.
        self._runner = web.AppRunner(app, handler_cancellation=True, access_log=None, shutdown_timeout=1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.host = f"127.0.0.1:{self._runner.addresses[0][1]}"
        self.url = f"http://{self.host}"
        _running.append(self)
        return self

    async def __aexit__(self, *_):
        _running.remove(self)
        for handler in self._handlers:
            handler.cancel()
        await self._runner.cleanup()

    async def _serve(self, request):
        handler = asyncio.current_task()
        self._handlers.add(handler)
        try:
            return await self.handle(request)
        except ConnectionError:
            raise asyncio.CancelledError from None
        except web.HTTPException:
            raise
        except Exception:
            # A client would quietly retry the 500, hiding a mistake in a test's script or in the stand-in.
            self.violations.append(f"The stand-in itself failed:\n{traceback.format_exc()}")
            raise
        finally:
            self._handlers.discard(handler)
            changed()
