"""How a server is reached: as an admin writes it, and with its secrets filled in."""

import re
import shlex
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

from pydantic import BeforeValidator, Field, StringConstraints

from engine.kernel.refusals import Code, Refusal
from engine.kernel.tx import Tx
from engine.kernel.verbs import Caller
from engine.tools.secrets.verbs import usable
from engine.tools.web.addresses import target_of
from engine.tools.web.client import checked_headers
from engine.tools.web.verbs import SECRET, PrivateHosts, secrets_towards

_PAIR = re.compile(r"\s*([\w-]+)\s*[=:]\s*(.*?)\s*", re.ASCII | re.DOTALL)
_NEXT_PAIR = re.compile(r",(?=\s*[\w-]+\s*(?:=|:(?![/\d])))", re.ASCII)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=", re.ASCII)
_CREDENTIAL = re.compile(r"(authorization|cookie|token|secret|password|api[_-]?key|access[_-]key)$", re.IGNORECASE)


def _paired(value: Any) -> Any:
    """`A=1,B=2` or `Name: value`, as well as an object."""
    if not isinstance(value, str):
        return value
    pairs = [_PAIR.fullmatch(part) for part in _NEXT_PAIR.split(value)]
    if not all(pairs):
        raise Refusal(
            Code.INVALID,
            "Write variables and headers as NAME=value, with commas between them, and in quotes if there are spaces.",
            "Escribe las variables y cabeceras como NOMBRE=valor, separadas por comas, y entre comillas si hay "
            "espacios.",
        )
    return {pair[1]: pair[2] for pair in pairs if pair}


Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=8192)]
Pairs = Annotated[
    dict[Annotated[str, StringConstraints(pattern="^[A-Za-z0-9_-]{1,100}$")], Text],
    Field(max_length=100),
    BeforeValidator(_paired),
]


@dataclass(frozen=True)
class Reach:
    argv: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict, repr=False)
    url: str = field(default="", repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Route:
    """All that it takes to connect. A connection is used again only while this stays the same."""

    server: str
    reach: Reach
    folder: Path
    allow_hosts: Collection[str]


def written(
    command: str | list[str] | None, url: str | None, env: Mapping[str, str], headers: Mapping[str, str]
) -> Reach:
    argv, env = _words(command or []), dict(env)
    while argv and _ASSIGNMENT.match(argv[0]):
        name, _, value = argv.pop(0).partition("=")
        env[name] = value
    if bool(argv) == bool(url) or (argv and headers) or (url and env):
        raise Refusal(
            Code.INVALID,
            "After its name, give either its URL, with any headers=, or the command that starts it, with any env=. "
            "If the command has options of its own, put all of it in quotes.",
            "Tras su nombre, indica su URL, con cabeceras= si las necesita, o el comando que lo arranca, con "
            "entorno=. Si el comando tiene opciones propias, ponlo entero entre comillas.",
        )
    if SECRET.search(" ".join(argv)):
        raise Refusal(
            Code.INVALID,
            "Anyone on the machine can read a command's arguments, so a secret cannot go there. Pass it in env.",
            "Cualquiera en la máquina puede leer los argumentos de un comando, así que un secreto no puede ir ahí. "
            "Pásalo en el entorno.",
        )
    for name, value in {**env, **headers}.items():
        if value and _CREDENTIAL.search(name) and not SECRET.search(value):
            raise Refusal(
                Code.INVALID,
                "{name} looks like a credential, so it was not kept. Store it on the server with `relevo secret "
                "NAME`, and write {{{{secret:NAME}}}} in its place. If you typed it in a chat, change it.",
                "{name} parece una credencial, así que no se ha guardado. Guárdala en el servidor con `relevo secret "
                "NOMBRE` y escribe {{{{secret:NOMBRE}}}} en su lugar. Si la escribiste en un chat, cámbiala.",
                name=name,
            )
    if url:
        target_of(url)
    return Reach(argv, env, url or "", checked_headers(headers))


def route_for(tx: Tx, caller: Caller, server: str, reach: Reach) -> Route:
    """Refuses if this caller may not use one of its secrets, or a secret may not go where it would."""
    if reach.url:
        sealed = secrets_towards(tx, caller, reach.url, [reach.url, reach.headers])
    else:
        sealed = {name: usable(tx, caller, name).sealed for name in SECRET.findall(" ".join(reach.env.values()))}

    def filled(text: str, escape: Callable[[str], str] = str) -> str:
        return SECRET.sub(lambda match: escape(tx.kernel.vault.open(sealed[match[1]])), text)

    opened = replace(
        reach,
        env={name: filled(value) for name, value in reach.env.items()},
        url=filled(reach.url, lambda secret: quote(secret, safe="")),
        headers=checked_headers({name: filled(value) for name, value in reach.headers.items()}),
    )
    return Route(server, opened, tx.kernel.config.home / "mcp" / server, tx.kernel.part(PrivateHosts).allowed)


def _words(command: str | list[str]) -> list[str]:
    try:
        return shlex.split(command) if isinstance(command, str) else list(command)
    except ValueError:
        raise Refusal(
            Code.INVALID,
            "The command has a quote that is not closed. Close it, or give the command as a list of words.",
            "El comando tiene unas comillas sin cerrar. Ciérralas o da el comando como una lista de palabras.",
        ) from None
