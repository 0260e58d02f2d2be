"""Steps and values as people read them."""

from typing import Any

from engine.kernel.phrases import Locale, Phrase, joined, shortened
from storage.tables.bots import BotStep

MAX_STEP_TEXT_CHARS = 80

TYPE_NAMES = {
    "text": Phrase("text", "texto"),
    "number": Phrase("number", "número"),
    "boolean": Phrase("yes or no", "sí o no"),
    "date": Phrase("date", "fecha"),
    "object": Phrase("object", "objeto"),
    "list": Phrase("list", "lista"),
    "file": Phrase("file", "archivo"),
}
_DOINGS = {
    "click": Phrase("Click", "Pulsa"),
    "double_click": Phrase("Double-click", "Hace doble clic en"),
    "right_click": Phrase("Right-click", "Hace clic derecho en"),
    "hover": Phrase("Point at", "Señala"),
    "type": Phrase("Type", "Escribe"),
    "select": Phrase("Choose", "Elige"),
    "press": Phrase("Press the key", "Pulsa la tecla"),
    "drag": Phrase("Drag", "Arrastra"),
    "goto": Phrase("Open", "Abre"),
    "back": Phrase("Go back", "Vuelve atrás"),
    "download": Phrase("Download", "Descarga"),
    "upload": Phrase("Upload", "Sube"),
    "scroll": Phrase("Scroll", "Se desplaza"),
    "wait": Phrase("Wait", "Espera"),
    "wait_for_mail": Phrase("Wait for mail", "Espera un correo"),
    "tab": Phrase("Switch to tab", "Pasa a la pestaña"),
    "close_tab": Phrase("Close the tab", "Cierra la pestaña"),
    "dialog": Phrase("Answer the dialog", "Responde al aviso"),
    "view": Phrase("Read the page", "Lee la página"),
    "screenshot": Phrase("Look at the screen", "Mira la pantalla"),
}
_WITHOUT_TEXT = ("scroll", "drag", "view")


def of_step(step: BotStep) -> Phrase:
    name = step.target.partition(" ")[2].strip('"')  # Without its role, which is the model's word for it.
    texts = ["" if step.do in _WITHOUT_TEXT else step.text, name]
    shown = [Phrase("“{text}”", "«{text}»", text=shortened(text, MAX_STEP_TEXT_CHARS)) for text in texts if text]
    if len(shown) == 2:
        shown.insert(1, Phrase("in", "en"))
    return joined([_DOINGS[step.do], *shown, *[Phrase("(failed)", "(falló)")] * bool(step.error)], " ")


def is_file(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == {"id", "name", "size", "url"}


def of_value(_: Locale, value: Any) -> str:
    """Numbers stay as they are, since many are codes or years."""
    if is_file(value):
        return f"{value['name']} ({value['url'] if value['url'].startswith('http') else value['id']})"
    if isinstance(value, dict):
        return ", ".join(f"{name}: {of_value(_, inner)}" for name, inner in value.items())
    if isinstance(value, list):
        return ("\n" if any(isinstance(item, dict) for item in value) else ", ").join(of_value(_, v) for v in value)
    if isinstance(value, bool):
        return _("yes", "sí") if value else _("no", "no")
    return "—" if value is None else str(value)
