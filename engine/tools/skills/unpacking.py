"""Reads a skill from a zip or a lone SKILL.md. Runs in a child process, where a bomb harms nothing."""

import base64
import io
import re
import zipfile
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

from engine.tools.files import formats
from engine.tools.files.parser_child import serve

MANIFEST = "SKILL.md"
MAX_FILES = 200
MAX_SKILL_BYTES = 8 * 2**20
MAX_MANIFEST_BYTES = 100_000
MAX_DESCRIPTION_CHARS = 1024
MAX_PATH_BYTES = 200

_FRONT_MATTER = re.compile(r"\s*---[ \t\xa0]*\n(.*?)\n---[ \t\xa0]*(?:\n|\Z)", re.DOTALL)
# People write a description as prose. As plain YAML, a colon in it is an error and a # cuts it short.
_PLAIN_DESCRIPTION = re.compile(r"^description:[ \t]+(?=[^\s\"'|>])", re.MULTILINE)


class _Unfit(Exception):
    """Its argument names the problem."""


def is_clutter(parts: Sequence[str]) -> bool:
    """What tools leave in a folder, which may also hold keys: .git, .env, .DS_Store."""
    return any(part.startswith(".") or part in ("__MACOSX", "__pycache__", "node_modules") for part in parts)


def body_of(manifest: str) -> str:
    return _FRONT_MATTER.sub("", manifest, count=1).strip()


def parse(data: bytes) -> dict[str, Any]:
    """A `name`, a `description` and `files` in base64, or a `problem`."""
    try:
        files = _unzipped(data) if data.startswith(b"PK") else {MANIFEST: data}
        if len(files[MANIFEST]) > MAX_MANIFEST_BYTES:
            raise _Unfit("long_manifest")
        text = "\n".join(formats.parse(files[MANIFEST], ".md").get("text", "").splitlines())
        files[MANIFEST] = text.encode()
        return _header(text) | {"files": {path: base64.b64encode(file).decode() for path, file in files.items()}}
    except _Unfit as unfit:
        return {"problem": str(unfit)}


def _unzipped(data: bytes) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        # Some of Windows' tools write backslashes.
        named = {PurePosixPath(item.filename.replace("\\", "/")): item for item in archive.infolist()}
        if any(path.is_absolute() or ".." in path.parts for path in named):
            raise _Unfit("bad_path")
        items = {path: item for path, item in named.items() if not (item.is_dir() or is_clutter(path.parts))}
        manifest = _manifest_among(list(items))
        inside = {
            MANIFEST if path == manifest else str(path.relative_to(manifest.parent)): item
            for path, item in items.items()
            if path.is_relative_to(manifest.parent)
        }
        if len(inside) > MAX_FILES or sum(item.file_size for item in inside.values()) > MAX_SKILL_BYTES:
            raise _Unfit("too_large")
        if any(len(path.encode()) > MAX_PATH_BYTES or not path.isprintable() for path in inside):
            raise _Unfit("bad_path")
        return {path: archive.read(item) for path, item in inside.items()}


def _manifest_among(paths: list[PurePosixPath]) -> PurePosixPath:
    """People zip the folder, or what is in it."""
    found = sorted((path for path in paths if path.name.lower() == MANIFEST.lower()), key=lambda path: len(path.parts))
    if not found:
        raise _Unfit("no_manifest")
    if not all(path.is_relative_to(found[0].parent) for path in found):
        raise _Unfit("several")
    return found[0]


def _header(manifest: str) -> dict[str, str]:
    import yaml

    front = _FRONT_MATTER.match(manifest.replace("\xa0", " "))  # As text copied from a web page has them.
    try:
        # With this loader every value is text, so a skill may be called "no" or "2027".
        fields = yaml.load(_PLAIN_DESCRIPTION.sub("description: >\n ", front[1]), yaml.BaseLoader) if front else None
    except yaml.YAMLError:
        raise _Unfit("bad_yaml") from None
    header = {name: fields.get(name) for name in ("name", "description")} if isinstance(fields, dict) else {"": None}
    if not all(isinstance(value, str) and value.strip() for value in header.values()):
        raise _Unfit("no_header")
    tidy = {name: " ".join(str(value).split()) for name, value in header.items()}
    if len(tidy["description"]) > MAX_DESCRIPTION_CHARS:
        raise _Unfit("long_description")
    return tidy


if __name__ == "__main__":
    serve(parse)
