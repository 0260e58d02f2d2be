from conversations.cards import Button, Card
from conversations.channels import Channels
from conversations.document import Block, Code, Span, bullets, paragraph
from conversations.features import ChatFeature, Scene
from engine.kernel.roles import ROLE_NAMES, Permission, may
from engine.kernel.values import Page
from engine.tools.keys.verbs import KeyView, NewKey
from engine.tools.members.verbs import GivenCode, MemberView, Profile, Requests, Workspaces
from engine.tools.secrets.verbs import SecretSummary

feature = ChatFeature()


def _line(scene: Scene, member: MemberView) -> str:
    return f"{member.name} ({member.id}) · {scene.locale.say(ROLE_NAMES[member.role])}"


@feature.result("members.list")
def _members(scene: Scene, page: Page[MemberView]) -> Card:
    _ = scene.locale
    manages = scene.reader and may(scene.reader, Permission.MEMBER_MANAGE)
    invite = (Button(_("Invite", "Invitar"), "members.invite"),) if manages else ()
    lines = [_line(scene, member) for member in page.items]
    return Card(_("Members", "Miembros"), (bullets(lines),), buttons=(*invite, *scene.more(page)))


@feature.result("members.add", "members.set_role")
def _member(scene: Scene, member: MemberView) -> Card:
    return Card.saying(_line(scene, member))


@feature.result("members.remove")
def _removed(scene: Scene, member: MemberView) -> Card:
    return Card.saying(scene.locale("{name} is no longer a member.", "{name} ya no es miembro.", name=member.name))


@feature.result("members.requests")
def _requests(scene: Scene, requests: Requests) -> Card:
    _ = scene.locale
    if requests.on:
        return Card.saying(
            _(
                "Admins are asked when a stranger writes.",
                "Si escribe un desconocido, se pregunta a los administradores.",
            )
        )
    return Card.saying(_("Strangers come in only by invitation now.", "Ahora solo se entra con invitación."))


@feature.result("members.workspace")
def _workspaces(scene: Scene, workspaces: Workspaces) -> Card:
    _ = scene.locale
    if not workspaces.admitted:
        return Card.saying(
            _(
                "The workspace no longer comes in by itself. Those who are in stay.",
                "El espacio de trabajo ya no entra por sí solo. Quienes ya entraron se quedan.",
            )
        )
    return Card.saying(
        _(
            "Everyone in the workspace comes in as {role} when they first write. Guests and outsiders do not.",
            "Todo el espacio de trabajo entra con el rol de {role} al escribirme. Los invitados y externos, no.",
            role=ROLE_NAMES[workspaces.role],
        )
    )


@feature.result("members.invite", "me.link")
def _code(scene: Scene, given: GivenCode) -> Card:
    _ = scene.locale
    how = _("Send me this code from your other account.", "Envíame este código desde tu otra cuenta.")
    if given.role:
        how = _(
            "Whoever sends me this code comes in as {role}.",
            "Quien me envíe este código entrará con el rol de {role}.",
            role=ROLE_NAMES[given.role],
        )
    lasts = _("It works once, until {at:when}.", "Vale una vez, hasta el {at:when}.", at=given.expires_at)
    text: list[Block] = [paragraph(f"{how} {lasts}"), Code(given.code)]
    channels = scene.tx.kernel.part(Channels).by_name.values()
    links = filter(None, (channel.invitation(given.code) for channel in channels))
    return Card(text=(*text, *(paragraph(Span(link, url=link)) for link in links)))


@feature.result("me.get", "me.set")
def _profile(scene: Scene, me: Profile) -> Card:
    _ = scene.locale
    fields = (
        (_("Language", "Idioma"), _("English", "español")),
        (_("Time zone", "Zona horaria"), me.timezone),
        (_("Reached first at", "Destino preferido"), scene.place(me.address)),
        (_("Accounts", "Cuentas"), ", ".join(me.accounts)),
        (_("To change these", "Para cambiar estos datos"), _("/help me", "/ayuda yo")),
    )
    buttons = (
        Button(_("Español", "English"), "me.set", {"language": _("es", "en")}),
        Button(_("Link an account", "Vincular una cuenta"), "me.link"),
    )
    return Card(_line(scene, me), fields=fields, buttons=buttons)


@feature.result("keys.create")
def _new_key(scene: Scene, key: NewKey) -> Card:
    once = scene.locale(
        "Your key {ref} ({name}). It acts as you, and is shown only this once.",
        "Tu clave {ref} ({name}). Actúa en tu nombre y solo se muestra esta vez.",
        ref=key.id,
        name=key.name,
    )
    return Card(text=(paragraph(once), Code(key.key)))


@feature.result("keys.list")
def _keys(scene: Scene, page: Page[KeyView]) -> Card:
    _ = scene.locale
    if not page.items:
        return Card.saying(
            _("There are no keys. Make one with /me key NAME.", "No hay claves. Crea una con /yo clave NOMBRE.")
        )
    lines = [" · ".join([key.id, key.name, key.member, *(s for s in key.scopes if s != "*")]) for key in page.items]
    revokes = [Button(_("Revoke {ref}", "Revocar {ref}", ref=k.id), "keys.revoke", {"key": k.id}) for k in page.items]
    return Card(_("API keys", "Claves de API"), (bullets(lines),), buttons=tuple(revokes[:20]))


@feature.result("keys.revoke")
def _revoked(scene: Scene, key: KeyView) -> Card:
    return Card.saying(
        scene.locale("{ref} ({name}) no longer works.", "{ref} ({name}) ya no funciona.", ref=key.id, name=key.name)
    )


@feature.result("secrets.list")
def _secrets(scene: Scene, page: Page[SecretSummary]) -> Card:
    _ = scene.locale
    how = paragraph(_("To add one: /me secret NAME hosts=HOST", "Para añadir uno: /yo secreto NOMBRE hosts=SERVIDOR"))
    lines = [" · ".join([secret.name, *secret.hosts, *secret.agents]) for secret in page.items]
    return Card(_("Secrets", "Secretos"), (bullets(lines) if lines else paragraph(_("None.", "No hay ninguno.")), how))


@feature.result("secrets.delete")
def _forgotten(scene: Scene, secret: SecretSummary) -> Card:
    return Card.saying(scene.locale("{name} is deleted.", "{name} está borrado.", name=secret.name))
