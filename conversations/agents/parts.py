"""Pieces that several of these cards share."""

from collections.abc import Mapping, Sequence

from conversations.cards import Button, Card
from conversations.document import Document, Quote, bullets, paragraph
from conversations.features import Scene
from conversations.words import Word, as_text
from engine.agents import definitions
from engine.kernel.phrases import Locale, Phrase, shortened
from engine.kernel.values import Page
from engine.tools.agents.authoring import may_edit
from engine.tools.agents.library import CollectionView
from engine.tools.agents.proposals import Proposed
from engine.tools.agents.views import AgentView, Reference
from storage.tables import Agent

MAX_SHOWN_INSTRUCTION_CHARS = 1500
MAX_OFFERS = 3
ACCESS_NAMES: Mapping[str, Phrase] = {
    "read": Phrase("read", "lectura"),
    "write": Phrase("write", "escritura"),
    "full": Phrase("full", "total"),
    "personal": Phrase("personal", "personal"),
    "shared": Phrase("shared", "compartida"),
}


def joined(words: Sequence[Word]) -> Word:
    """As if they had been typed in quotes."""
    return Word(as_text(words), f"{as_text(words)} ", quoted=True)


def instructions_of(description: str, instructions: str) -> Document:
    shown = instructions[:MAX_SHOWN_INSTRUCTION_CHARS] + "…" * (len(instructions) > MAX_SHOWN_INSTRUCTION_CHARS)
    return (*([paragraph(description)] if description else []), *([Quote((paragraph(shown),))] if shown else []))


def attached(_: Locale, agent: AgentView | Proposed) -> dict[str, str]:
    def named(it: Reference) -> str:
        name, access = it.name or it.id, _.say(ACCESS_NAMES[it.access]) if it.access else ""
        return f"{name} ({access})" if access not in ("", name) else name

    lists = {
        _("Tables", "Tablas"): agent.tables,
        _("Knowledge", "Conocimiento"): agent.knowledge,
        _("Memory", "Memoria"): agent.memories,
        _("Skills", "Habilidades"): agent.skills,
    }
    return {label: ", ".join(map(named, references)) for label, references in lists.items()}


def used_by(_: Locale, agents: Sequence[str]) -> str:
    if agents:
        return _("Used by: {agents}.", "La usan: {agents}.", agents=", ".join(agents))
    return _("No agent has it yet.", "Aún no la tiene ningún agente.")


def offers(scene: Scene, kind: str, name: str, holders: Sequence[str]) -> tuple[Button, ...]:
    """Buttons that attach it to the agent here, and to the reader's own newest."""
    tx, reader = scene.tx, scene.reader
    if reader is None:
        return ()
    own = sorted(tx.find_all(Agent, created_by=reader.id, archived_at=None), key=lambda agent: -agent.created_at)
    agents = {agent.handle: agent for agent in (definitions.at(tx, scene.address), *own) if may_edit(reader, agent)}
    return tuple(
        Button(
            scene.locale("Give to {agent}", "Conectar a {agent}", agent=agent.name),
            f"agents.attach_{kind}",
            {"agent": handle, kind: name},
        )
        for handle, agent in agents.items()
        if handle not in holders
    )[:MAX_OFFERS]


def shelf(scene: Scene, title: str, page: Page[CollectionView], hint: str, opens: str, argument: str) -> Card:
    """A list of knowledge bases, memory stores or skills."""
    if not page.items:
        return Card(title, (paragraph(scene.locale("There are none yet.", "Aún no hay ninguna.")), paragraph(hint)))
    lines = [
        " · ".join(filter(None, (it.id, shortened(it.description, 80), ", ".join(it.agents)))) for it in page.items
    ]
    buttons = [Button(it.id, opens, {argument: it.id}) for it in page.items]
    return Card(title, (bullets(lines), paragraph(hint)), buttons=(*buttons, *scene.more(page)))
