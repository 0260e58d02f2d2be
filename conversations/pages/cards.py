from typing import Any

from conversations.cards import Card
from conversations.commands import Command
from conversations.document import Span, paragraph
from conversations.features import ChatFeature, Scene
from engine.kernel.phrases import Locale, Phrase
from engine.kernel.refusals import Code, Refusal
from engine.tools.sessions.verbs import Ended, Link, SecretLink

feature = ChatFeature()


def _without_a_value(args: dict[str, Any]) -> dict[str, Any]:
    """The usual refusal of a word too many would repeat it."""
    if "value" in args or ("name" not in args and args.keys() - {"hosts", "agents", "bot"}):
        raise Refusal(
            Code.INVALID,
            "Give only the secret's name, and you get a page for its value. Nothing was kept. If you typed the "
            "value here, delete that message and change the secret.",
            "Indica solo el nombre del secreto y recibirás una página para su valor. No se ha guardado nada. Si "
            "escribiste aquí el valor, borra ese mensaje y cambia el secreto.",
        )
    return args


feature.commands += [
    Command(
        Phrase("me web", "yo web"),
        "sessions.link",
        Phrase("A link that signs you in to the web pages", "Un enlace para entrar en las páginas web"),
        also=("login", "signin", "entrar"),
    ),
    Command(
        Phrase("me signout", "yo salir"),
        "sessions.end",
        Phrase("Sign out of the web pages everywhere", "Cerrar todas tus sesiones web"),
        also=("logout",),
    ),
    Command(
        Phrase("me secret", "yo secreto"),
        "secrets.link",
        Phrase("A one-time page to enter a secret", "Una página de un solo uso para introducir un secreto"),
        takes="name value...",
        example=Phrase("CRM_TOKEN hosts=api.example.com", "CRM_TOKEN hosts=api.example.com"),
        refine=_without_a_value,
    ),
]


def _card(_: Locale, link: Link, purpose: str) -> Card:
    lasts = _(
        "It works once, until {at:when}. Do not share it.",
        "Vale una vez, hasta el {at:when}. No lo compartas.",
        at=link.expires_at,
    )
    if link.public:
        return Card(text=(paragraph(f"{purpose} {lasts}"), paragraph(Span(link.url, url=link.url))))
    only_here = _(
        "It opens on the machine where Relevo runs. For other devices, an admin sets RELEVO_PUBLIC_URL.",
        "Se abre en la máquina donde funciona Relevo. Para otros dispositivos, un administrador debe definir "
        "RELEVO_PUBLIC_URL.",
    )
    # Platforms refuse or drop a link to a local address.
    return Card(text=(paragraph(f"{purpose} {lasts}"), paragraph(Span(link.url, code=True)), paragraph(only_here)))


@feature.result("sessions.link")
def _sign_in(scene: Scene, link: Link) -> Card:
    _ = scene.locale
    return _card(_, link, _("This link signs you in to the web pages.", "Con este enlace entras en las páginas web."))


@feature.result("secrets.link")
def _secret(scene: Scene, link: SecretLink) -> Card:
    _ = scene.locale
    return _card(_, link, _("Enter {name} on this page.", "Introduce {name} en esta página.", name=link.name))


@feature.result("sessions.end")
def _ended(scene: Scene, ended: Ended) -> Card:
    return Card.saying(
        scene.locale(
            "Signed out of {n:# browser|# browsers}. Unused links no longer work.",
            "Sesión cerrada en {n:# navegador|# navegadores}. Los enlaces sin usar ya no valen.",
            n=ended.sessions,
        )
    )
