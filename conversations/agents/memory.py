from dataclasses import replace

from conversations.agents.parts import shelf
from conversations.cards import Button, Card
from conversations.commands import Command
from conversations.document import Document, bullets, paragraph
from conversations.features import ChatFeature, Scene
from engine.kernel.phrases import Phrase
from engine.kernel.values import Page
from engine.tools.agents.library import CollectionView
from engine.tools.memory.verbs import Forgotten, Kept, MemoryView

feature = ChatFeature()

feature.commands += [
    Command(
        Phrase("memory", "memoria"),
        "memory.list",
        Phrase("What agents remember", "Lo que recuerdan los agentes"),
        fixed={"limit": 8},
    ),
    Command(
        Phrase("memory search", "memoria buscar"),
        "memory.list",
        Phrase("Find a memory by its words", "Buscar un recuerdo por sus palabras"),
        takes="query...",
        example=Phrase("invoices", "facturas"),
        fixed={"limit": 8},
    ),
    Command(
        Phrase("memory save", "memoria guardar"),
        "memory.save",
        Phrase("Have something remembered; memory= names a store", "Guardar un recuerdo; memoria= indica dónde"),
        takes="text...",
        example=Phrase("I want amounts in euros.", "Quiero los importes en euros."),
        also=("add", "añadir"),
    ),
    Command(
        Phrase("memory forget", "memoria olvidar"),
        "memory.forget",
        Phrase("Delete one", "Borrar uno"),
        takes="id",
        example=Phrase("M-7", "M-7"),
        also=("delete", "borrar"),
    ),
    Command(
        Phrase("memory clear", "memoria vaciar"),
        "memory.clear",
        Phrase("Delete all of yours from a store", "Borrar todos los tuyos de una memoria"),
        takes="memory",
        example=Phrase("personal", "personal"),
    ),
    Command(
        Phrase("memory stores", "memoria almacenes"),
        "memory.stores",
        Phrase("The stores, and which agents have them", "Las memorias y qué agentes las tienen"),
    ),
    Command(
        Phrase("memory attach", "memoria conectar"),
        "agents.attach_memory",
        Phrase("Give an agent a store, new or not", "Dar a un agente una memoria, nueva o no"),
        takes="memory agent",
        example=Phrase("customers sales shared=yes", "clientes ventas compartida=sí"),
    ),
]


# Not noted: the agent would be told again of the very things that a person has come to delete.
@feature.result("memory.list", noted=False)
def _memories(scene: Scene, page: Page[MemoryView]) -> Card:
    _ = scene.locale
    if not page.items and scene.args.get("query"):
        return Card.saying(_("No memory has those words.", "Ningún recuerdo tiene esas palabras."))
    if not page.items:
        return Card.saying(_("Nothing is remembered yet.", "Aún no hay ningún recuerdo."))
    lines = [f"{it.id} · {it.text} ({', '.join(filter(None, (it.memory, it.by)))})" for it in page.items]
    forgets = [
        Button(_("Forget {ref}", "Olvidar {ref}", ref=it.id), "memory.forget", {"id": it.id}) for it in page.items
    ]
    whose = _(
        "Those with a person's name are shared with the team. The rest are yours alone.",
        "Los que llevan el nombre de una persona se comparten con el equipo. El resto son solo tuyos.",
    )
    text: Document = (bullets(lines), *([paragraph(whose)] if any(it.by for it in page.items) else []))
    return Card(_("Memory", "Memoria"), text, buttons=(*forgets, *scene.more(page)))


@feature.result("memory.save")
def _kept(scene: Scene, kept: Kept) -> Card:
    _ = scene.locale
    return Card.saying(_("Kept in “{memory}” as {id}.", "Guardado en «{memory}» como {id}.", **vars(kept)))


@feature.result("memory.forget", "memory.clear")
def _forgotten(scene: Scene, forgotten: Forgotten) -> Card:
    _ = scene.locale
    if "id" in scene.args:
        return Card.saying(_("{ref} is forgotten.", "{ref} queda olvidado.", ref=str(scene.args["id"]).upper()))
    return Card.saying(
        _(
            "{n:# memory was|# memories were} deleted.",
            "{n:Se ha borrado # recuerdo|Se han borrado # recuerdos}.",
            n=forgotten.count,
        )
    )


@feature.result("memory.stores")
def _stores(scene: Scene, page: Page[CollectionView]) -> Card:
    _ = scene.locale
    own, shared = _("each member has their own", "cada miembro tiene la suya"), _("shared", "compartida")
    kinds = [replace(it, description=own if it.personal else shared) for it in page.items]
    hint = _("To make one: /memory attach NAME AGENT", "Para crear una: /memoria conectar NOMBRE AGENTE")
    return shelf(scene, _("Memory stores", "Memorias"), Page(kinds, page.next), hint, "memory.list", "memory")
