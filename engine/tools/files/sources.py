"""The file that a verb's argument names, by whichever way its caller has files."""

import asyncio
from pathlib import Path, PurePosixPath

from engine.kernel.phrases import shortened
from engine.kernel.refs import number_in
from engine.kernel.refusals import Code, Refusal
from engine.kernel.tx import Tx
from engine.kernel.verbs import Call, Errand, Via
from engine.tools.environments.places import folder_of
from engine.tools.files.owners import workspace_of
from engine.tools.runs.verbs import stored_file
from storage import files
from storage.tables import Run


async def named(errand: Errand, path: str, *, most_bytes: int) -> tuple[str, bytes]:
    """Its name and content. `F-12` is a stored file, and any other path is in the caller's workspace.

    Only from the command line is it a path on this machine, since whoever has that has the machine's files too.
    """
    kernel, caller = errand.claim.kernel, errand.caller
    if _is_stored(path):

        def find(tx: Tx, run: Run) -> tuple[int, str]:
            file = stored_file(Call(tx, caller), path)
            return file.id, file.name

        file_id, name = await errand.claim.write(find)
        data = await kernel.read(files.load, file_id)
    elif caller.via == Via.CLI:
        name = PurePosixPath(path).name
        data = await asyncio.to_thread(_from_this_machine, errand.claim.run.input["folder"], path, most_bytes + 1)
    else:
        name = PurePosixPath(path).name
        data = await (await folder_of(errand)).read(path)
    return _within(most_bytes, name, data)


def now(call: Call, path: str, *, most_bytes: int) -> tuple[str, bytes]:
    """The same, inside the transaction that submits a call: for its stakes' files."""
    if _is_stored(path):
        file = stored_file(call, path)
        return _within(most_bytes, file.name, files.load(call.tx, file.id))
    if call.caller.via == Via.CLI:
        data = _from_this_machine(".", path, most_bytes + 1)
    else:
        data = workspace_of(call.tx, call.caller).read(path)
    return _within(most_bytes, PurePosixPath(path).name, data)


def _is_stored(path: str) -> bool:
    return path.upper().startswith("F-") and bool(number_in(path, "F"))


def _within(most_bytes: int, name: str, data: bytes) -> tuple[str, bytes]:
    if len(data) > most_bytes:
        raise Refusal(
            Code.TOO_LARGE,
            "{name} is too large: the limit is {most:number} MB.",
            "{name} es demasiado grande: el límite es {most:number} MB.",
            name=shortened(name, 100),
            most=most_bytes // 2**20,
        )
    return name, data


def _from_this_machine(folder: str, path: str, most_bytes: int) -> bytes:
    try:
        with (Path(folder) / Path(path).expanduser()).open("rb") as file:
            return file.read(most_bytes)
    except OSError as error:
        raise Refusal(
            Code.NOT_FOUND,
            "I can't read {path} ({cause}). Check the path.",
            "No puedo leer {path} ({cause}). Comprueba la ruta.",
            path=shortened(path, 200),
            cause=error.strerror,
        ) from None
