import re
from typing import Any

from conversations import markup, results
from conversations.cards import Button, Card, File
from conversations.chat.turns import ANSWER, NO_ANSWER
from conversations.chat.uploads import ASIDE
from conversations.chat.verbs import Started, Stopped
from conversations.commands import Command
from conversations.document import Span, bullets, paragraph
from conversations.features import ChatFeature, Scene
from engine.kernel import members, runs
from engine.kernel.phrases import Phrase, shortened
from engine.kernel.refs import run_ref
from engine.kernel.refusals import Code, Refusal
from engine.tools.files.verbs import FILE
from engine.tools.messages.verbs import POST
from storage.tables import Notice, Run

feature = ChatFeature()

MAX_INLINE_CHARS = 16_000
"""A longer text goes as a file."""


def _whatever_follows(args: dict[str, Any]) -> dict[str, Any]:
    """“/stop now” must stop it. An id is another matter: that is not the work that they mean."""
    if ref := re.search(r"\b[A-Z]-\d+", args.pop("rest", ""), re.IGNORECASE):
        raise Refusal(
            Code.INVALID,
            "/stop is for my answer here. Things like {ref} have their own: /job cancel, /task cancel, /run cancel.",
            "/parar es para mi respuesta aquí. Lo demás, como {ref}, tiene lo suyo: /programa cancelar, "
            "/tarea cancelar, /ejecucion cancelar.",
            ref=ref[0].upper(),
        )
    return args


feature.commands += [
    Command(
        Phrase("new", "nueva"),
        "conversations.new",
        Phrase("Start a new conversation", "Empezar una conversación nueva"),
        also=("nuevo",),
    ),
    Command(
        Phrase("stop", "parar"),
        "conversations.stop",
        Phrase("Stop what I am doing here", "Detener lo que estoy haciendo aquí"),
        takes="rest...",
        refine=_whatever_follows,
        also=("detener",),
    ),
]


@feature.result("conversations.new", noted=False)
def _new(scene: Scene, started: Started) -> Card:
    line = scene.locale("New conversation with {agent}.", "Conversación nueva con {agent}.", agent=started.agent)
    return Card(text=(paragraph(line), *([bullets(started.starters)] if started.starters else [])))


@feature.result("conversations.stop")
def _stopped(scene: Scene, stopped: Stopped) -> Card:
    _ = scene.locale
    withdrawn = _(
        "{n:# decision was|# decisions were} withdrawn.",
        "{n:Se ha retirado # decisión|Se han retirado # decisiones}.",
        n=stopped.decisions,
    )
    said = [_("Stopped.", "Detenido.")] * bool(stopped.runs) + [withdrawn] * bool(stopped.decisions)
    return Card.saying(" ".join(said) or _("Nothing is running here.", "Aquí no hay nada en marcha."))


def written(scene: Scene, text: str) -> Card:
    if len(text) <= MAX_INLINE_CHARS:
        return Card(text=markup.parse(text))
    _ = scene.locale
    file = File(_("answer.md", "respuesta.md"), "text/markdown", text.encode())
    rest = _("It is long, so the whole text is in {name}.", "Es largo: el texto entero está en {name}.", name=file.name)
    return Card(
        text=(paragraph(shortened(markup.plain(markup.parse(text[:2000])), 500)), paragraph(rest)), files=(file,)
    )


@feature.notice(ANSWER, noted=lambda tx, notice: False, copy=None)
def _answer(scene: Scene, notice: Notice) -> Card:
    _, card = scene.locale, written(scene, notice.payload["text"])
    warnings = [paragraph(Span(_.say(Phrase.load(warning)), italic=True)) for warning in notice.payload["warnings"]]
    text = (*card.text, *warnings) or (paragraph(_("I have nothing to add.", "No tengo nada que añadir.")),)
    return Card(text=text, files=card.files)


@feature.notice(NO_ANSWER, copy=None)
def _no_answer(scene: Scene, notice: Notice) -> Card:
    _, run = scene.locale, scene.tx.get(Run, notice.payload["run"])
    reason = runs.reason_of(run) or Phrase("Stopped.", "Detenido.")
    if run.state == runs.State.CANCELLED:
        return Card.saying(_.say(reason))
    retry = Button(_("Retry", "Reintentar"), "runs.retry", {"run": run_ref(run.id)})
    return Card.saying(_("I couldn't finish. {reason}", "No he podido terminar. {reason}", reason=reason), retry)


feature.notice(ASIDE, noted=lambda tx, notice: False)(results.line)


@feature.notice(POST)
def _post(scene: Scene, notice: Notice) -> Card:
    card, sender = written(scene, notice.payload["text"]), scene.reader
    if sender is None or scene.address in members.addresses_of(scene.tx, sender):
        return card
    # Its readers must be able to tell somebody's message from the service's own.
    byline = paragraph(Span(scene.locale("On behalf of {name}", "De parte de {name}", name=sender.name), italic=True))
    return Card(text=(byline, *card.text), files=card.files)


@feature.notice(FILE)
def _file(scene: Scene, notice: Notice) -> Card:
    return Card(files=(scene.file(notice.payload["file"]),))
