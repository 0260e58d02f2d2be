import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from conversations import markup
from conversations.agents.parts import joined, offers, shelf, used_by
from conversations.cards import Card
from conversations.commands import Command, IsName
from conversations.document import Block, Quote, Span, bullets, paragraph
from conversations.features import ChatFeature, Scene
from conversations.words import Word
from engine.kernel.phrases import Phrase, shortened
from engine.kernel.refusals import Code, Refusal
from engine.kernel.values import Page
from engine.kernel.verbs import Verb
from engine.tools.agents.library import KNOWLEDGE, CollectionView
from engine.tools.knowledge.adding import Added
from engine.tools.knowledge.terms import terms_of, wanted_in
from engine.tools.knowledge.verbs import BaseView, Hit, Removed

feature = ChatFeature()

EXCERPT_WORDS = 45
_EXAMPLE = Phrase("manuals", "manuales")
_NO_PART_OF_A_NAME = re.compile(r"[/=]|\.[A-Za-z]|^--|^F-[0-9]+$")


class _Adding(Command):
    """The base's name may be of several words: it runs up to the file, the page or an option."""

    def arguments(self, verb: Verb, words: Sequence[Word], is_name: IsName) -> dict[str, Any]:
        name = list(takewhile(lambda word: not _NO_PART_OF_A_NAME.search(word.text), words))
        if not (name or any("=" in word.text.partition("?")[0] or word.text.startswith("--") for word in words)):
            raise Refusal(
                Code.INVALID,
                "Say which base it goes in, new or not: send the file with the caption /knowledge add manuals, or put "
                "a page's address after that.",
                "Indica en qué base va, nueva o no: envía el archivo con el comentario /conocimiento añadir manuales, "
                "o pon detrás la dirección de una página.",
            )
        args = super().arguments(verb, [joined(name), *words[len(name) :]] if name else words, is_name)
        if str(args.get("path", "")).lower().startswith(("http://", "https://")):
            args["url"] = args.pop("path")
        return args


feature.commands += [
    Command(
        Phrase("knowledge", "conocimiento"),
        "knowledge.list",
        Phrase("Documents that agents search and cite", "Documentos que los agentes consultan y citan"),
    ),
    Command(
        Phrase("knowledge", "conocimiento"),
        "knowledge.get",
        Phrase("One base's documents", "Los documentos de una base"),
        takes="knowledge...",
        example=_EXAMPLE,
    ),
    _Adding(
        Phrase("knowledge add", "conocimiento añadir"),
        "knowledge.add",
        Phrase(
            "Add a page, or a file that you send with this as its caption",
            "Añadir una página, o un archivo que envíes con esto como comentario",
        ),
        takes="knowledge path",
        example=Phrase("manuals https://example.com/returns", "manuales https://example.com/devoluciones"),
        also=("agregar",),
    ),
    Command(
        Phrase("knowledge search", "conocimiento buscar"),
        "knowledge.search",
        Phrase("Search them yourself", "Buscar en ellos"),
        takes="query...",
        example=Phrase("return period", "plazo de devolución"),
        fixed={"limit": 3},
    ),
    Command(
        Phrase("knowledge attach", "conocimiento conectar"),
        "agents.attach_knowledge",
        Phrase("Let an agent search a base", "Dejar que un agente busque en una base"),
        takes="knowledge agent",
        example=Phrase("manuals sales", "manuales ventas"),
    ),
    Command(
        Phrase("knowledge remove", "conocimiento quitar"),
        "knowledge.remove",
        Phrase("Take one document out", "Quitar un documento"),
        takes="document...",
        example=Phrase("DOC-12", "DOC-12"),
    ),
    Command(
        Phrase("knowledge delete", "conocimiento borrar"),
        "knowledge.delete",
        Phrase("Delete a whole base", "Borrar una base entera"),
        takes="knowledge...",
        example=_EXAMPLE,
    ),
]


@feature.result("knowledge.list")
def _bases(scene: Scene, page: Page[CollectionView]) -> Card:
    _ = scene.locale
    hint = _(
        "To add a document, send it with the caption /knowledge add NAME",
        "Para añadir un documento, envíalo con el comentario /conocimiento añadir NOMBRE",
    )
    return shelf(scene, _("Knowledge bases", "Bases de conocimiento"), page, hint, "knowledge.get", "knowledge")


@feature.result("knowledge.get")
def _base(scene: Scene, base: BaseView) -> Card:
    _ = scene.locale
    lines = [f"{it.id} · {shortened(it.source, 100)} · {_.when(it.added_at)}" for it in base.documents.items]
    documents = bullets(lines) if lines else paragraph(_("It has no documents.", "No tiene documentos."))
    text = (*([paragraph(base.description)] if base.description else []), documents, paragraph(used_by(_, base.agents)))
    return Card(base.id, text, buttons=(*offers(scene, KNOWLEDGE, base.id, base.agents), *scene.more(base.documents)))


@feature.result("knowledge.add")
def _added(scene: Scene, added: Added) -> Card:
    _ = scene.locale
    line = _(
        "{source} is in “{knowledge}”{instead}, where every member can search it.",
        "{source} ya está en «{knowledge}»{instead}, donde puede buscar cualquier miembro.",
        source=added.source,
        knowledge=added.knowledge,
        instead=Phrase(" in place of its earlier copy", " en lugar de su copia anterior") if added.replaced else "",
    )
    return Card.saying(f"{line} {used_by(_, added.agents)}", *offers(scene, KNOWLEDGE, added.knowledge, added.agents))


@feature.result("knowledge.search")
def _found(scene: Scene, page: Page[Hit]) -> Card:
    text: list[Block] = []
    for hit in page.items:
        excerpt = _excerpt(markup.plain(markup.parse(hit.text)), str(scene.args["query"]))
        text += [paragraph(Span(hit.cite, bold=True), f" · {hit.knowledge}"), Quote((paragraph(excerpt),))]
    nothing = scene.locale(
        "No document has those words. Try others.", "Ningún documento tiene esas palabras. Prueba otras."
    )
    return Card(text=tuple(text)) if text else Card.saying(nothing)


def _excerpt(text: str, query: str) -> str:
    """The stretch of a passage that has most of the query's words."""
    words, wanted = text.split(), set(wanted_in(query))
    found = [wanted & set(terms_of(word).split()) for word in words]
    starts = range(0, max(1, len(words) - EXCERPT_WORDS // 2), EXCERPT_WORDS // 3)
    start = max(starts, key=lambda at: len(set().union(*found[at : at + EXCERPT_WORDS])))
    end = start + EXCERPT_WORDS
    return "… " * bool(start) + " ".join(words[start:end]) + " …" * (end < len(words))


@feature.result("knowledge.remove", "knowledge.delete")
def _removed(scene: Scene, removed: Removed) -> Card:
    _ = scene.locale
    if removed.source is None:
        return Card.saying(_("“{name}” was deleted.", "Se ha borrado «{name}».", name=removed.knowledge))
    return Card.saying(
        _("{source} is no longer in “{knowledge}”.", "{source} ya no está en «{knowledge}».", **vars(removed))
    )
