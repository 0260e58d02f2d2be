"""The file and shell calls, in whichever environment they were meant for."""

import asyncio
from dataclasses import dataclass, replace

from engine.kernel.phrases import Phrase
from engine.kernel.verbs import Errand, Scope, Stakes
from engine.tools.environments import relay, wire
from engine.tools.environments.choosing import chosen
from engine.tools.files.owners import workspace_of
from engine.tools.files.workspace import Entry, Workspace
from storage.tables.environments import Environment


@dataclass(frozen=True)
class _OnServer:
    workspace: Workspace

    async def entries(self, path: str) -> list[Entry]:
        return await asyncio.to_thread(self.workspace.entries, path)

    async def read(self, path: str) -> bytes:
        return await asyncio.to_thread(self.workspace.read, path)

    async def write(self, path: str, text: str) -> None:
        await asyncio.to_thread(self.workspace.write, path, text.encode())

    async def delete(self, path: str) -> None:
        await asyncio.to_thread(self.workspace.delete, path)


@dataclass(frozen=True)
class _OnComputer:
    errand: Errand
    name: str

    async def entries(self, path: str) -> list[Entry]:
        report, _ = await self._carry(wire.FileOrder(action="list", path=path))
        return [Entry(*entry) for entry in report.entries]

    async def read(self, path: str) -> bytes:
        _, data = await self._carry(wire.FileOrder(action="read", path=path))
        return data

    async def write(self, path: str, text: str) -> None:
        await self._carry(wire.FileOrder(action="write", path=path, text=text))

    async def delete(self, path: str) -> None:
        await self._carry(wire.FileOrder(action="delete", path=path))

    async def _carry(self, order: wire.FileOrder) -> tuple[wire.Report, bytes]:
        return await relay.carry(self.errand, self.name, order)


async def folder_of(errand: Errand, environment: str | None = None) -> _OnServer | _OnComputer:
    kernel = errand.claim.kernel
    if computer := await kernel.read(chosen, errand.caller, environment):
        return _OnComputer(errand, computer.name)
    return _OnServer(await kernel.read(workspace_of, errand.caller))


async def run_on(
    errand: Errand, computer: Environment, command: str, *, network: bool, env: dict[str, str], timeout_s: float
) -> wire.Ended:
    # From what passed the gate, and not from how the computer is now: it may have lost its sandbox since.
    unconfined = (errand.claim.run.input["scope"] or "").startswith(_scope_of(computer, confined=False))
    order = wire.ShellOrder(command=command, network=network, secrets=env, timeout_s=timeout_s, unconfined=unconfined)
    report, _ = await relay.carry(errand, computer.name, order)
    if report.ended is None:
        raise relay.lost(computer.name)
    return report.ended


def on_computer(stakes: Stakes, computer: Environment) -> Stakes:
    """A command's stakes there. A yes for the server, or for another computer, covers nothing on this one."""
    if stakes.summary is None or stakes.scope is None:
        return stakes

    def there(what: Phrase) -> Phrase:
        return Phrase("{what}, on {name}", "{what}, en {name}", what=what, name=computer.name)

    scope = Scope(_scope_of(computer, confined=computer.confined) + stakes.scope.key, there(stakes.scope.label))
    return replace(stakes, summary=there(stakes.summary), scope=scope)


def scopes_of(name: str) -> str:
    """What every scope in this environment begins with."""
    return f"environment:{name}:"


def _scope_of(computer: Environment, *, confined: bool) -> str:
    # A name that is revoked and created again may be another computer.
    return f"{scopes_of(computer.name)}{computer.created_at}:{'confined' if confined else 'unconfined'}:"
