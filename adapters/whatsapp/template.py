"""The one message that may be sent to someone who has not written for a day, once Meta has approved it."""

from adapters.whatsapp.lengths import cut
from adapters.whatsapp.transport import Json
from engine.kernel.phrases import LANGUAGES, Language, Locale, Phrase

SUGGESTED_NAME = "relevo_pending"
MAX_SUMMARY_UNITS = 200

# Meta rejects a body that starts or ends with its variable, or has few words around it.
BODY = Phrase(
    "There is an update on work that you follow in Relevo: {{{{1}}}}\nTap the button or reply to read it in full.",
    "Hay novedades en un trabajo que sigues en Relevo: {{{{1}}}}\nPulsa el botón o responde para leerlas completas.",
)
BUTTON = Phrase("Show me", "Ver ahora")
SAMPLE = Phrase("To review · D-41 · Venue booking", "Por revisar · D-41 · Reserva del local")
LANGUAGE_NAMES: dict[Language, Phrase] = {"en": Phrase("English", "Inglés"), "es": Phrase("Spanish", "Español")}


def template_text(language: Language = "en") -> str:
    """What to submit to Meta, in both languages. The instructions around it are in the one given."""
    _ = Locale(language)
    introduction = _(
        "In WhatsApp Manager > Message templates, create this template in both languages. Choose the plain "
        "languages, not regional ones.\nOnce Meta approves it, give its name to `relevo setup whatsapp`.\n\n"
        "Name: {name}\nCategory: Utility\nType of variable: Number",
        "En Administrador de WhatsApp > Plantillas de mensajes, crea esta plantilla en los dos idiomas. Elige los "
        "idiomas sin región.\nCuando Meta la apruebe, da su nombre a `relevo setup whatsapp`.\n\n"
        "Nombre: {name}\nCategoría: Utilidad\nTipo de variable: Número",
        name=SUGGESTED_NAME,
    )
    translations = [
        _(
            "{name} ({code})\nBody:\n{body}\nSample for {{{{1}}}}: {sample}\nQuick reply button: {button}",
            "{name} ({code})\nCuerpo:\n{body}\nEjemplo de {{{{1}}}}: {sample}\nBotón de respuesta rápida: {button}",
            name=LANGUAGE_NAMES[code],
            code=code,
            body=Locale(code).say(BODY),
            sample=Locale(code).say(SAMPLE),
            button=Locale(code).say(BUTTON),
        )
        for code in LANGUAGES
    ]
    return "\n\n".join([introduction, *translations])


def message(name: str, summary: str, language: Language) -> Json:
    """The button is part of the approved template, and needs no parameter: any press of it means the same."""
    # Meta refuses a parameter with a line break, a tab or a run of spaces.
    parameter = {"type": "text", "text": cut(summary, MAX_SUMMARY_UNITS)}
    template = {
        "name": name,
        "language": {"policy": "deterministic", "code": language},
        "components": [{"type": "body", "parameters": [parameter]}],
    }
    return {"type": "template", "template": template}
