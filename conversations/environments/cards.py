import re
from typing import Any

from conversations.cards import Card
from conversations.commands import Command
from conversations.document import Code, bullets, paragraph
from conversations.features import ChatFeature, Scene
from engine.kernel.phrases import Locale, Phrase
from engine.kernel.values import Page
from engine.tools.environments.presence import SERVER
from engine.tools.environments.verbs import EVERYONE, EnvironmentView, NewEnvironment

feature = ChatFeature()

_EXAMPLE = Phrase("studio", "estudio")
_EXAMPLE_URL = "https://relevo.example.com"


def _without_with(args: dict[str, Any]) -> dict[str, Any]:
    """People write “share studio with ben and carla”."""
    if "to" not in args:
        return args
    return args | {"to": re.sub(r"(?i)^(?:with|con)\s+|\s+(?:and|y|e)\s+|\s+(?=@)", ",", args["to"])}


feature.commands += [
    Command(
        Phrase("env", "entorno"),
        "environments.list",
        Phrase("Where agents work: the server and your computers", "Dónde trabajan los agentes: servidor y equipos"),
        also=("environment", "environments", "entornos"),
    ),
    Command(
        Phrase("env create", "entorno crear"),
        "environments.create",
        Phrase("Get a token to connect a computer of yours", "Obtener un token para conectar un equipo tuyo"),
        takes="name",
        example=_EXAMPLE,
        also=("add", "new", "añadir", "nuevo"),
    ),
    Command(
        Phrase("env share", "entorno compartir"),
        "environments.share",
        Phrase("Let some members use it, or everyone", "Dejar que lo usen otros miembros, o todos"),
        takes="name to...",
        example=Phrase("studio everyone", "estudio todos"),
        refine=_without_with,
    ),
    Command(
        Phrase("env unshare", "entorno reservar"),
        "environments.unshare",
        Phrase("Stop sharing it with some members, or with all", "Dejar de compartirlo con alguien, o con todos"),
        takes="name to...",
        example=_EXAMPLE,
        refine=_without_with,
        also=("descompartir",),
    ),
    Command(
        Phrase("env revoke", "entorno revocar"),
        "environments.revoke",
        Phrase("Cut a computer off for good", "Desconectar un equipo para siempre"),
        takes="name",
        example=_EXAMPLE,
        also=("remove", "delete", "quitar", "eliminar", "borrar"),
    ),
]


@feature.result("environments.list")
def _environments(scene: Scene, page: Page[EnvironmentView]) -> Card:
    _ = scene.locale
    hint = _("Connect a computer with: /env create NAME", "Conecta un equipo con: /entorno crear NOMBRE")
    lines = [" · ".join(_facts(_, environment)) for environment in page.items]
    return Card(_("Environments", "Entornos"), (bullets(lines), paragraph(hint)))


def _facts(_: Locale, environment: EnvironmentView) -> list[str]:
    facts = [environment.id]
    if environment.id == SERVER:
        facts.append(_("the default", "el predeterminado"))
    else:
        facts += [_presence(_, environment), _("{member}'s", "de {member}", member=environment.member)]
        if environment.shared_with:
            facts.append(_("shared with {guests}", "compartido con {guests}", guests=_guests(_, environment)))
    if environment.sandboxed is False:
        facts.append(_("no sandbox", "sin aislamiento"))
    return facts


def _presence(_: Locale, environment: EnvironmentView) -> str:
    if environment.online:
        return _("online", "conectado")
    if environment.last_seen is None:
        return _("never connected", "aún sin conectar")
    return _(
        "offline, last seen {at:when}", "desconectado, visto por última vez el {at:when}", at=environment.last_seen
    )


def _guests(_: Locale, environment: EnvironmentView) -> str:
    return _("everyone", "todos") if environment.shared_with == [EVERYONE] else ", ".join(environment.shared_with)


@feature.result("environments.create")
def _created(scene: Scene, new: NewEnvironment) -> Card:
    _ = scene.locale
    where = _(
        "On that computer, with Relevo installed, run this in the folder that agents may work in:",
        "En ese equipo, con Relevo instalado, ejecuta esto en la carpeta donde pueden trabajar los agentes:",
    )
    token = _(
        "It asks for this token, which is shown only this once and is good for nothing else:",
        "Te pedirá este token, que solo se muestra esta vez y no sirve para nada más:",
    )
    notes = [
        _(
            "Only your own work can use it. Agents can read, change and delete all that is in that folder.",
            "Solo lo puede usar tu propio trabajo. Los agentes pueden leer, cambiar y borrar todo lo de esa carpeta.",
        )
    ]
    if new.url is None:
        notes.append(
            _("Put this Relevo's own address in RELEVO_URL.", "Pon en RELEVO_URL la dirección de este Relevo.")
        )
    command = Code(f"RELEVO_URL={new.url or _EXAMPLE_URL} relevo connect --name {new.id}")
    text = (paragraph(where), command, paragraph(token), Code(new.token), paragraph(" ".join(notes)))
    return Card(_("Environment · {name}", "Entorno · {name}", name=new.id), text)


@feature.result("environments.share", "environments.unshare")
def _shared(scene: Scene, environment: EnvironmentView) -> Card:
    _ = scene.locale
    if not environment.shared_with:
        return Card.saying(_("{name} is shared with nobody.", "{name} no se comparte con nadie.", name=environment.id))
    return Card.saying(
        _(
            "{name} is shared with {guests}. Their work can read, change and delete all that is in its folder, and "
            "run commands there.",
            "{name} está compartido con {guests}. Su trabajo puede leer, cambiar y borrar todo lo de su carpeta, y "
            "ejecutar comandos allí.",
            name=environment.id,
            guests=_guests(_, environment),
        )
    )


@feature.result("environments.revoke")
def _revoked(scene: Scene, environment: EnvironmentView) -> Card:
    return Card.saying(
        scene.locale(
            "{name} is revoked, and its token no longer works. Its files stay on that computer.",
            "Se ha revocado {name} y su token ya no sirve. Sus archivos siguen en ese equipo.",
            name=environment.id,
        )
    )
