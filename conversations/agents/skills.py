import re
from typing import Any

from conversations.agents.parts import instructions_of, offers, shelf, used_by
from conversations.cards import Card
from conversations.commands import Command
from conversations.document import paragraph
from conversations.features import ChatFeature, DropCall, Dropped, Scene
from engine.kernel.phrases import Phrase, shortened
from engine.kernel.tx import Tx
from engine.kernel.values import Page
from engine.kernel.verbs import Caller
from engine.tools.agents.library import SKILL, CollectionView
from engine.tools.skills.verbs import MANIFEST, SkillView

feature = ChatFeature()

ZIP_DIRECTORY_BYTES = 128 * 1024
"""A zip ends with the names of its files, uncompressed."""
_EXAMPLE = Phrase("invoices", "facturas")
_LONE_MANIFEST = re.compile(r"skill(?: ?\(\d+\)|[ -]\d+)?\.md", re.IGNORECASE)  # As browsers number a second copy.


def _file_or_text(args: dict[str, Any]) -> dict[str, Any]:
    if str(args.get("path", "")).startswith("---"):
        args["text"] = args.pop("path")
    return args


feature.commands += [
    Command(
        Phrase("skill", "habilidad"),
        "skills.list",
        Phrase("Know-how that agents read when they need it", "Procedimientos que los agentes leen cuando hacen falta"),
        also=("skills", "habilidades"),
    ),
    Command(Phrase("skill", "habilidad"), "skills.get", Phrase("Show one", "Ver una"), "skill...", _EXAMPLE),
    Command(
        Phrase("skill add", "habilidad añadir"),
        "skills.add",
        Phrase(
            "As the caption of a zip or a SKILL.md; from the shell, with a folder",
            "Como comentario de un zip o un SKILL.md; desde la terminal, con una carpeta",
        ),
        takes="path...",
        refine=_file_or_text,
        example=Phrase("agent=sales replace=yes", "agente=ventas reemplazar=sí"),
        also=("agregar",),
    ),
    Command(
        Phrase("skill attach", "habilidad conectar"),
        "agents.attach_skill",
        Phrase("Give one to an agent", "Darle una a un agente"),
        takes="skill agent",
        example=Phrase("invoices sales", "facturas ventas"),
    ),
    Command(
        Phrase("skill delete", "habilidad borrar"),
        "skills.delete",
        Phrase("Delete one", "Borrar una"),
        "skill",
        _EXAMPLE,
    ),
]


def _dropped_skill(tx: Tx, caller: Caller, file: Dropped) -> DropCall | None:
    if _LONE_MANIFEST.fullmatch(file.name):
        return DropCall("skills.add", "path", instead=False)
    is_zipped = file.name.lower().endswith((".zip", ".skill")) and MANIFEST.encode() in file.data[-ZIP_DIRECTORY_BYTES:]
    return DropCall("skills.add", "path") if is_zipped else None


feature.drops.append(_dropped_skill)


@feature.result("skills.list")
def _skills(scene: Scene, page: Page[CollectionView]) -> Card:
    _ = scene.locale
    hint = _(
        "To add one, send its SKILL.md, or its folder as a zip.",
        "Para añadir una, envía su SKILL.md o su carpeta en un zip.",
    )
    return shelf(scene, _("Skills", "Habilidades"), page, hint, "skills.get", "skill")


@feature.result("skills.get", "skills.add")
def _skill(scene: Scene, skill: SkillView) -> Card:
    _ = scene.locale
    heading = _("Skill added", "Habilidad añadida") if scene.verb == "skills.add" else _("Skill", "Habilidad")
    return Card(
        f"{heading} · {skill.id}",
        (*instructions_of(skill.description, skill.instructions), paragraph(used_by(_, skill.agents))),
        ((_("Files", "Archivos"), shortened(", ".join(skill.files), 500)),),
        buttons=offers(scene, SKILL, skill.id, skill.agents),
    )


@feature.result("skills.delete")
def _deleted(scene: Scene, skill: CollectionView) -> Card:
    return Card.saying(
        scene.locale("The skill “{name}” was deleted.", "Se ha borrado la habilidad «{name}».", name=skill.id)
    )
