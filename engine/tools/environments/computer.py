"""Carries out calls on a connected computer, with the server's own workspace and sandbox code."""

import asyncio
import hashlib
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from engine.kernel.phrases import Phrase
from engine.kernel.refusals import Code, Refusal
from engine.tools.environments import wire
from engine.tools.environments.versions import Versions
from engine.tools.files.workspace import Workspace
from engine.tools.shell import sandbox

MAX_COMMANDS_AT_ONCE = 4


class Computer:
    def __init__(self, folder: Path, store: Path, say: Callable[[Phrase], None]) -> None:
        """`store` is where earlier versions of files are kept, and `say` tells whoever sits at the computer."""
        self.folder, self._store, self._say = folder.expanduser().resolve(), store.resolve(), say
        self._check_folder()
        self.versions = Versions(self.folder, self._store / hashlib.sha256(os.fsencode(self.folder)).hexdigest()[:12])
        self.versions.check_size()
        self._workspace = Workspace(self.folder, ours=False)
        self._commands = asyncio.Semaphore(MAX_COMMANDS_AT_ONCE)

    async def perform(self, order: wire.Order) -> tuple[wire.Report, bytes]:
        if isinstance(order, wire.ShellOrder):
            return wire.Report(ended=await self._run(order)), b""
        if order.action == "list":
            entries = await asyncio.to_thread(self._workspace.entries, order.path)
            return wire.Report(entries=[(entry.path, entry.size) for entry in entries]), b""
        if order.action == "read":
            return wire.Report(), await asyncio.to_thread(self._workspace.read, order.path)
        async with self._keeping_versions():
            if order.action == "write":
                await asyncio.to_thread(self._workspace.write, order.path, order.text.encode())
            else:
                await asyncio.to_thread(self._workspace.delete, order.path)
        return wire.Report(), b""

    async def _run(self, order: wire.ShellOrder) -> wire.Ended:
        if not (sandbox.available() or order.unconfined):
            raise Refusal(
                Code.FORBIDDEN,
                "That computer has no sandbox, and the command was not approved to run without one, so it was not "
                "run. Ask for it again.",
                "Ese equipo no puede aislar comandos y este no se aprobó para ejecutarse sin aislar, así que no se "
                "ha ejecutado. Vuelve a pedirlo.",
            )
        async with self._commands, self._keeping_versions():
            finished = await sandbox.run(
                order.command,
                folder=self.folder,
                network=order.network,
                env=order.secrets,
                timeout_s=order.timeout_s,
                hidden=(self._store,),
            )
        return wire.Ended(**vars(finished))

    @asynccontextmanager
    async def _keeping_versions(self) -> AsyncIterator[None]:
        self._check_folder()
        await asyncio.to_thread(self.versions.before_a_change)
        try:
            yield
        finally:
            if kept := await asyncio.to_thread(self.versions.after_a_change):
                self._say(
                    Phrase(
                        "Kept the earlier version of {n:# file|# files}.",
                        "Se guardó la versión anterior de {n:# archivo|# archivos}.",
                        n=kept,
                    )
                )

    def _check_folder(self) -> None:
        if not self.folder.is_dir():
            raise Refusal(
                Code.NOT_FOUND,
                "There is no folder {folder}. Create it, or name another with --folder.",
                "No existe la carpeta {folder}. Créala o indica otra con --folder.",
                folder=str(self.folder),
            )
        if any(private.is_relative_to(self.folder) for private in (Path.home().resolve(), self._store)):
            raise Refusal(
                Code.FORBIDDEN,
                "{folder} holds your own keys and settings, which agents must not see. Name a folder for this "
                "work with --folder.",
                "{folder} contiene tus claves y ajustes, que los agentes no deben ver. Indica con --folder una "
                "carpeta para este trabajo.",
                folder=str(self.folder),
            )
