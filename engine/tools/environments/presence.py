"""Which environments there are, who may use each, and whether it is there just now."""

from dataclasses import dataclass

from engine.kernel.events import Event
from engine.kernel.phrases import folded, shortened
from engine.kernel.refusals import Code, NotNow, Refusal
from engine.kernel.tx import Tx
from storage.tables import Member
from storage.tables.environments import Environment

SERVER = "server"
_SERVER_NAMES = (SERVER, "servidor")


@dataclass(frozen=True)
class CameOnline(Event):
    name: str

    @property
    def key(self) -> str:
        return back_key(self.name)


def back_key(name: str) -> str:
    """What waits on this is also woken if the environment is revoked or unshared, and should ask `usable` again."""
    return f"environment:{name}"


def canonical(name: str) -> str:
    return SERVER if folded(name) in _SERVER_NAMES else folded(name)


def usable(tx: Tx, member: Member, name: str) -> str:
    """Its canonical name, if this member's work may go there. An admin has no more right to a computer than others."""
    if canonical(name) == SERVER:
        return SERVER
    found = named(tx, name)
    if not may_use(found, member):
        raise Refusal(
            Code.FORBIDDEN,
            "{name} is {owner}'s computer, and is not shared with {member}. They can share it with: "
            "/env share {name} {handle}",
            "{name} es el equipo de {owner} y no está compartido con {member}. Puede compartirlo con: "
            "/entorno compartir {name} {handle}",
            name=found.name,
            owner=tx.get(Member, found.member_id).name,
            member=member.name,
            handle=member.handle,
        )
    return found.name


def may_use(environment: Environment, member: Member) -> bool:
    return environment.shared_with_all or member.id in (environment.member_id, *environment.shared_with)


def named(tx: Tx, name: str) -> Environment:
    found = tx.find(Environment, name=canonical(name))
    if found is None or found.digest is None:
        raise Refusal(
            Code.NOT_FOUND,
            "There is no environment “{name}”, or it was revoked. /env lists them.",
            "No existe el entorno «{name}», o se revocó. Con /entorno ves la lista.",
            name=shortened(name, 60),
        )
    return found


def is_online(tx: Tx, name: str) -> bool:
    if name == SERVER:
        return True
    found = tx.find(Environment, name=name)
    return found is not None and found.online_until > tx.now


def offline(name: str) -> NotNow:
    return NotNow(
        back_key(name),
        "The environment {name} is offline, so this was not done, and nothing was moved to the server or anywhere "
        "else. To bring it back, run this on that computer: relevo connect --name {name}",
        "El entorno {name} está desconectado, así que esto no se ha hecho, y no se ha trasladado nada al servidor "
        "ni a otro sitio. Para que vuelva, ejecuta en ese equipo: relevo connect --name {name}",
        name=name,
    )
