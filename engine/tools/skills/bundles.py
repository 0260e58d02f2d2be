"""Gets a skill's files from wherever its caller has them: a folder, a zip, a SKILL.md or plain text."""

import asyncio
import base64
import io
import os
from dataclasses import dataclass
from pathlib import Path

from engine.kernel.phrases import Phrase
from engine.kernel.refusals import Code, Refusal
from engine.kernel.verbs import Errand, Via
from engine.tools.agents.authoring import handle_for
from engine.tools.agents.library import MAX_NAME_CHARS
from engine.tools.files import sources
from engine.tools.files.parsing import TooCostly, Unparsable, parse_in_child
from engine.tools.files.workspace import MAX_FILE_BYTES


@dataclass(frozen=True)
class Bundle:
    name: str
    description: str
    files: dict[str, bytes]


async def at(errand: Errand, path: str) -> Bundle:
    """Only from the command line can it be a folder."""
    folder = errand.claim.run.input["folder"] if errand.caller.via == Via.CLI else None
    zipped = await asyncio.to_thread(_zipped, folder, path) if folder else None
    return await unpack(zipped or (await sources.named(errand, path, most_bytes=MAX_FILE_BYTES))[1])


async def unpack(data: bytes) -> Bundle:
    try:
        found = await parse_in_child("engine.tools.skills.unpacking", data)
    except TooCostly:
        raise _refusal("too_large") from None
    except Unparsable:
        raise _refusal("broken") from None
    if "problem" in found or not handle_for(found["name"]):
        raise _refusal(found.get("problem", "no_header"))
    files = {path: base64.b64decode(file) for path, file in found["files"].items()}
    return Bundle(handle_for(found["name"], MAX_NAME_CHARS), found["description"], files)


def _zipped(current: str, path: str) -> bytes | None:
    """None if it is not a folder."""
    import zipfile

    from engine.tools.skills.unpacking import MAX_FILES, MAX_SKILL_BYTES, is_clutter

    root, packed = Path(current) / Path(path).expanduser(), io.BytesIO()
    if not root.is_dir():
        return None
    try:
        with zipfile.ZipFile(packed, "w", strict_timestamps=False) as archive:
            for folder, inner, names in os.walk(root):
                inner[:] = [name for name in inner if not is_clutter([name])]
                for file in (Path(folder, name) for name in names if not is_clutter([name])):
                    if file.is_symlink() or not file.is_file():  # A link could bring in any file of this machine.
                        continue
                    if len(archive.filelist) >= MAX_FILES or packed.tell() + file.stat().st_size > 2 * MAX_SKILL_BYTES:
                        raise _refusal("too_large")
                    archive.write(file, file.relative_to(root))
    except (OSError, UnicodeError):
        raise _refusal("unreadable") from None
    return packed.getvalue()


def _refusal(problem: str) -> Refusal:
    from engine.tools.skills import unpacking

    reasons = {
        "broken": Phrase(
            "the zip is damaged or has a password. Zip the folder again",
            "el zip está dañado o tiene contraseña. Vuelve a comprimir la carpeta",
        ),
        "unreadable": Phrase(
            "a file in the folder cannot be read. Check its name and permissions",
            "un archivo de la carpeta no se puede leer. Revisa su nombre y sus permisos",
        ),
        "no_manifest": Phrase("there is no SKILL.md in it", "no contiene ningún SKILL.md"),
        "several": Phrase(
            "it holds several skills. Add them one at a time", "contiene varias habilidades. Añádelas de una en una"
        ),
        "bad_path": Phrase(
            "a file's path is too long, or leads out of the folder. Rename it",
            "la ruta de un archivo es demasiado larga o sale de la carpeta. Cámbiale el nombre",
        ),
        "too_large": Phrase(
            "a skill can have {files} files and {most} MB. Leave some out",
            "una habilidad admite {files} archivos y {most} MB. Quita alguno",
            files=unpacking.MAX_FILES,
            most=unpacking.MAX_SKILL_BYTES // 2**20,
        ),
        "long_manifest": Phrase(
            "SKILL.md can have {most} kB. Move the detail to other files in its folder",
            "SKILL.md admite {most} kB. Pasa los detalles a otros archivos de su carpeta",
            most=unpacking.MAX_MANIFEST_BYTES // 1000,
        ),
        "bad_yaml": Phrase(
            "the top of SKILL.md is not valid YAML. Put any value that has a colon or a bracket in quotes",
            "el principio de SKILL.md no es YAML válido. Pon entre comillas los valores con dos puntos o corchetes",
        ),
        "no_header": Phrase(
            "SKILL.md must begin with “name:” and “description:”, between two lines of ---",
            "SKILL.md debe empezar con «name:» y «description:», entre dos líneas de ---",
        ),
        "long_description": Phrase(
            "its description can have {most:number} characters. Shorten it",
            "su descripción admite {most:number} caracteres. Acórtala",
            most=unpacking.MAX_DESCRIPTION_CHARS,
        ),
    }
    code = Code.TOO_LARGE if problem in ("too_large", "long_manifest") else Code.INVALID
    return Refusal(code, "I did not add the skill: {why}.", "No he añadido la habilidad: {why}.", why=reasons[problem])
