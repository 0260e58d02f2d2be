"""What a job posts at its address."""

from dataclasses import replace
from typing import Any

from conversations.cards import Button, Card, File
from conversations.chat.cards import written
from conversations.document import Block, Code, Span, paragraph
from conversations.features import ChatFeature, Scene
from conversations.results import card_for
from engine.kernel.phrases import Locale, Phrase
from engine.kernel.refs import run_ref
from jobs.schedules.finding import job_ref
from jobs.schedules.reporting import POST
from storage.tables import Notice

feature = ChatFeature()

MAX_CODE_CHARS = 3000
"""Longer output goes as a file."""


@feature.notice(POST)
def _post(scene: Scene, notice: Notice) -> Card:
    _, news, ref = scene.locale, notice.payload, job_ref(notice.payload["job"])
    body = _body(scene, news)
    notes = [_("It works again.", "Vuelve a funcionar.")] * ("recovered" in news)
    if "due" in news:
        notes.append(_("It was due on {due:when}.", "Tocaba el {due:when}.", due=news["due"]))
    if notice.folded:
        notes.append(
            _(
                "It replaces {n:# earlier post|# earlier posts} that could not be sent in time.",
                "Sustituye a {n:# aviso anterior|# avisos anteriores} que no llegaron a salir.",
                n=notice.folded,
            )
        )
    text = (*body.text, *([paragraph(Span(" ".join(notes), italic=True))] if notes else []))
    is_reminder = news["form"] == "reminder" and "text" in news
    title = "" if is_reminder else f"{news['name']} · {ref}"
    return replace(body, title=title, text=text, buttons=(*body.buttons, *_buttons(_, news, ref, is_reminder)))


def _body(scene: Scene, news: dict[str, Any]) -> Card:
    _ = scene.locale
    if "skipped" in news:
        return Card.saying(_("Skipped. {why}", "Omitida. {why}", why=Phrase.load(news["skipped"])))
    if "error" in news:
        failed = paragraph(_("It failed. {why}", "Ha fallado. {why}", why=Phrase.load(news["error"])))
        return Card(text=(failed, *([Code(news["output"])] if news["output"] else [])))
    if "diff" in news:
        return _verbatim(news["diff"], "diff", paragraph(_("It has changed:", "Ha cambiado:")))
    if "verb" in news:
        return card_for(scene, news["verb"], {}, news["result"])
    if "text" not in news:
        return Card()
    if news["form"] == "reminder":
        return Card.saying(f"⏰ {news['text']}")
    return written(scene, news["text"]) if news["form"] == "markdown" else _verbatim(news["text"], "")


def _verbatim(text: str, language: str, *before: Block) -> Card:
    if len(text) <= MAX_CODE_CHARS:
        return Card(text=(*before, Code(text, language)))
    start = text[: MAX_CODE_CHARS // 3] + "\n…"
    return Card(text=(*before, Code(start, language)), files=(File("output.txt", "text/plain", text.encode()),))


def _buttons(_: Locale, news: dict[str, Any], ref: str, is_reminder: bool) -> list[Button]:
    buttons = []
    if "error" in news:
        buttons.append(Button(_("Retry", "Reintentar"), "runs.retry", {"run": run_ref(news["run"])}))
    if news["monitor"]:
        snooze = Button(_("Snooze 1 h", "Posponer 1 h"), "jobs.snooze", {"job": ref})
        return [*buttons, snooze, Button(_("Stop", "Detener"), "jobs.archive", {"job": ref}, "danger")]
    if is_reminder:
        again = {"text": news["text"], "when": "1h"}
        return [Button(_("Again in 1 h", "Repetir en 1 h"), "reminders.create", again)]
    if news.keys() & {"error", "diff"}:
        buttons.append(Button(_("Pause", "Pausar"), "jobs.pause", {"job": ref}))
    return buttons
