"""Which environment a call goes to. Nothing that was meant for a computer ever falls back to the server."""

from typing import Annotated

from pydantic import StringConstraints

from engine.kernel.refusals import Code, Refusal
from engine.kernel.tx import Tx
from engine.kernel.verbs import Call, Caller
from engine.tools.environments import presence
from engine.tools.environments.presence import SERVER
from storage.tables.environments import Environment

EnvironmentName = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=60)]


def chosen(tx: Tx, caller: Caller, environment: str | None) -> Environment | None:
    """The computer that the call is for, which is online. None is the server."""
    own = _of_its_task(caller)
    if own and environment and presence.canonical(environment) != own:
        raise Refusal(
            Code.FORBIDDEN,
            "This task works in {own}, and moving it to {other} is a person's decision. Leave `environment` out.",
            "Esta tarea trabaja en {own}, y trasladarla a {other} lo decide una persona. No indiques `environment`.",
            own=own,
            other=environment,
        )
    name = presence.usable(tx, caller.member, own or environment or SERVER)
    if not presence.is_online(tx, name):
        raise presence.offline(name)
    return None if name == SERVER else tx.get(Environment, name)


def require_reachable(call: Call, environment: str | None) -> None:
    chosen(call.tx, call.caller, environment)


def require_server(caller: Caller) -> None:
    """For what can only read the server's files, and would find another file of the same name there."""
    if (own := _of_its_task(caller)) not in (None, SERVER):
        raise Refusal(
            Code.CONFLICT,
            "This task's files are in {own}, and this verb only takes files from the server. Give it the id "
            "that files.fetch returns, or use files.read for the text.",
            "Los archivos de esta tarea están en {own} y este verbo solo toma archivos del servidor. Dale el "
            "identificador que devuelve files.fetch, o usa files.read para leer el texto.",
            own=own,
        )


def _of_its_task(caller: Caller) -> str | None:
    name = caller.run.input.get("environment") if caller.run else None
    return presence.canonical(name) if name else None
