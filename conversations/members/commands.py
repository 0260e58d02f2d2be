from typing import Any

from conversations.commands import Command
from conversations.features import ChatFeature
from engine.kernel.audiences import role_named
from engine.kernel.phrases import Phrase, joined
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import ROLE_NAMES

feature = ChatFeature()


def _with_no_name(args: dict[str, Any]) -> dict[str, Any]:
    if "role" in args and not role_named(str(args["role"])):
        raise Refusal(
            Code.INVALID,
            "An invitation takes no name: I give you a code to pass on. A role, if you give one, is one of: {roles}.",
            "Una invitación no lleva nombre: te doy un código para que lo envíes. El rol, si lo indicas, es uno de "
            "estos: {roles}.",
            roles=joined(list(ROLE_NAMES.values()), ", "),
        )
    return args


feature.commands += [
    Command(
        Phrase("member", "miembro"),
        "members.list",
        Phrase("Who is in, and with what role", "Quién tiene acceso y con qué rol"),
        also=("members", "miembros"),
    ),
    Command(
        Phrase("member invite", "miembro invitar"),
        "members.invite",
        Phrase(
            "A one-use invitation, as reviewer, member, admin or owner",
            "Una invitación de un solo uso, como revisor, miembro, administrador o propietario",
        ),
        takes="role",
        example=Phrase("reviewer", "revisor"),
        refine=_with_no_name,
    ),
    Command(
        Phrase("member add", "miembro añadir"),
        "members.add",
        Phrase("Admit an account that you know", "Dar acceso a una cuenta que conoces"),
        takes="account role",
        example=Phrase("telegram:1001", "telegram:1001"),
        also=("agregar",),
    ),
    Command(
        Phrase("member role", "miembro rol"),
        "members.set_role",
        Phrase("Change someone's role", "Cambiar el rol de alguien"),
        takes="member role",
        example=Phrase("ana admin", "ana administrador"),
    ),
    Command(
        Phrase("member remove", "miembro quitar"),
        "members.remove",
        Phrase("Remove someone, at once", "Quitar a alguien, en el acto"),
        takes="member...",
        example=Phrase("ana", "ana"),
        also=("eliminar",),
    ),
    Command(
        Phrase("member requests", "miembro solicitudes"),
        "members.requests",
        Phrase("Whether admins are asked about strangers", "Si se pregunta a los administradores por los desconocidos"),
        takes="on",
        example=Phrase("off", "no"),
    ),
    Command(
        Phrase("member workspace", "miembro espacio"),
        "members.workspace",
        Phrase("Admit your whole Slack workspace", "Dar acceso a todo tu espacio de trabajo de Slack"),
        takes="on role",
        example=Phrase("on", "sí"),
    ),
    Command(
        Phrase("me", "yo"),
        "me.get",
        Phrase("Your language, time zone and accounts", "Tu idioma, zona horaria y cuentas"),
        also=("settings", "ajustes"),
    ),
    Command(
        Phrase("me language", "yo idioma"),
        "me.set",
        Phrase("English or Spanish", "Español o inglés"),
        "language",
        Phrase("es", "en"),
    ),
    Command(
        Phrase("me timezone", "yo zona"),
        "me.set",
        Phrase("Your time zone", "Tu zona horaria"),
        takes="timezone...",
        example=Phrase("Europe/Madrid", "America/Lima"),
        also=("zone",),
    ),
    Command(
        Phrase("me name", "yo nombre"),
        "me.set",
        Phrase("What you are called", "Cómo te llamas"),
        "name...",
        Phrase("Ana", "Ana"),
    ),
    Command(
        Phrase("me address", "yo destino"),
        "me.set",
        Phrase("Where your decisions go first", "Adónde llegan primero tus decisiones"),
        takes="address",
        example=Phrase("telegram", "telegram"),
    ),
    Command(
        Phrase("me link", "yo vincular"),
        "me.link",
        Phrase("Link your account on another channel", "Vincular tu cuenta de otro canal"),
    ),
    Command(
        Phrase("me key", "yo clave"),
        "keys.create",
        Phrase("Make an API key", "Crear una clave de API"),
        takes="name",
        example=Phrase("deploys scopes=decisions.*", "despliegues alcance=decisions.*"),
    ),
    Command(Phrase("me keys", "yo claves"), "keys.list", Phrase("Your API keys", "Tus claves de API")),
    Command(
        Phrase("me revoke", "yo revocar"),
        "keys.revoke",
        Phrase("Stop a key", "Revocar una clave"),
        "key",
        Phrase("K-2", "K-2"),
    ),
    Command(
        Phrase("me secrets", "yo secretos"),
        "secrets.list",
        Phrase("The stored secrets' names", "Los nombres de los secretos guardados"),
    ),
    Command(
        Phrase("me remove-secret", "yo quitar-secreto"),
        "secrets.delete",
        Phrase("Delete a secret for good", "Borrar un secreto para siempre"),
        takes="name",
        example=Phrase("CRM_TOKEN", "CRM_TOKEN"),
    ),
]
