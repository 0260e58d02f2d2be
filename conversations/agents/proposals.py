"""A proposal's card, drawn from its present state each time it is shown."""

from collections.abc import Mapping
from itertools import groupby

from conversations.agents.parts import MAX_SHOWN_INSTRUCTION_CHARS, attached, instructions_of
from conversations.cards import Button, Card, File
from conversations.commands import Command
from conversations.document import Block, Code, Span, bullets, paragraph
from conversations.features import ChatFeature, Scene
from engine.agents.definitions import WEB_SEARCH
from engine.kernel.access import granted
from engine.kernel.phrases import Locale, Phrase
from engine.kernel.refs import number_in
from engine.kernel.values import Page
from engine.tools.agents import proposals
from engine.tools.agents.proposals import ProposalSummary, ProposalView, Proposed, State
from storage.tables import Notice
from storage.tables.library import Proposal

feature = ChatFeature()

STATE_NAMES: Mapping[State, Phrase] = {
    State.OPEN: Phrase("Proposal", "Propuesta"),
    State.CREATED: Phrase("Created ✓", "Creado ✓"),
    State.DISCARDED: Phrase("Discarded", "Descartada"),
    State.REPLACED: Phrase("Replaced", "Sustituida"),
}

feature.commands += [
    Command(
        Phrase("agent proposals", "agente propuestas"),
        "agents.list_proposals",
        Phrase("Agents that were drafted for you to confirm", "Agentes redactados para que los confirmes"),
    ),
    Command(
        Phrase("agent proposal", "agente propuesta"),
        "agents.get_proposal",
        Phrase("Open a proposal", "Abrir una propuesta"),
        takes="proposal",
        example=Phrase("P-3", "P-3"),
    ),
    Command(
        Phrase("agent confirm", "agente confirmar"),
        "agents.confirm_proposal",
        Phrase("Create a proposal's agents", "Crear los agentes de una propuesta"),
        takes="proposal",
        example=Phrase("P-3", "P-3"),
    ),
]


def _heading(_: Locale, proposal: ProposalSummary) -> str:
    return f"{_.say(STATE_NAMES[proposal.state])} · {proposal.id} · {', '.join(proposal.names)}"


def _verbs(_: Locale, agent: Proposed) -> str:
    """Grouped by area to fit a phone, with only the name of an area that it gets whole."""
    verbs = sorted([*agent.verbs, *[WEB_SEARCH] * granted(agent.tools, WEB_SEARCH)])
    whole, some = [], []
    for area, group in groupby((verb.partition(".") for verb in verbs), key=lambda parts: parts[0]):
        if f"{area}.*" in agent.tools:
            whole.append(area)
        else:
            some.append(f"{area} ({', '.join(parts[2] for parts in group)})")
    all_of = [_("all those of {areas}", "todas las de {areas}", areas=", ".join(whole))] if whole else []
    return "; ".join(some + all_of)


def _blocks(_: Locale, agent: Proposed) -> list[Block]:
    gets = {_("Tools", "Herramientas"): _verbs(_, agent), **attached(_, agent)}
    settings = {
        _("Starters", "Sugerencias"): " / ".join(agent.starters),
        _("Effort", "Esfuerzo"): agent.effort,
        _("Time zone", "Zona horaria"): agent.timezone,
    }
    lines = [f"{label}: {value or '—'}" for label, value in gets.items()]
    lines += [f"{label}: {value}" for label, value in settings.items() if value]
    name = paragraph(Span(f"{agent.name} ({agent.handle})", bold=True))
    return [name, *instructions_of(agent.description, agent.instructions), bullets(lines)]


@feature.result("agents.get_proposal", subject=lambda view: proposals.subject_of(number_in(view["id"], "P") or 0))
def _review(scene: Scene, proposal: ProposalView) -> Card:
    _, which = scene.locale, {"proposal": proposal.id}
    text = [block for agent in proposal.agents for block in _blocks(_, agent)]
    if proposal.state != State.OPEN:
        return Card(_heading(_, proposal), (*text, *_next_step(_, proposal)))
    changes = _(
        "Nothing exists until you confirm. For changes, paste this to whoever drafted it, and add them:",
        "No existe nada hasta que confirmes. Para pedir cambios, pégale esto a quien la redactó y añádelos:",
    )
    text += [paragraph(changes), Code(proposal.paste_back)]
    cut_short = [agent for agent in proposal.agents if len(agent.instructions) > MAX_SHOWN_INSTRUCTION_CHARS]
    return Card(
        _heading(_, proposal),
        tuple(text),
        files=tuple(File(f"{agent.handle}.md", "text/markdown", agent.instructions.encode()) for agent in cut_short),
        buttons=(
            Button(_("Create", "Crear"), "agents.confirm_proposal", which, "primary"),
            Button(_("Discard", "Descartar"), "agents.discard_proposal", which, "danger"),
        ),
        page=f"proposals/{proposal.id}",
    )


def _next_step(_: Locale, proposal: ProposalView) -> list[Block]:
    first = proposal.agents[0].handle
    line = _("Try it: /agent ask {agent} Hello", "Pruébalo: /agente preguntar {agent} Hola", agent=first)
    return [paragraph(line)] if proposal.state == State.CREATED else []


@feature.result("agents.confirm_proposal", "agents.discard_proposal", quiet="after_press")
def _settled(scene: Scene, proposal: ProposalView) -> Card:
    return Card(_heading(scene.locale, proposal), tuple(_next_step(scene.locale, proposal)))


@feature.result("agents.list_proposals")
def _open_ones(scene: Scene, page: Page[ProposalSummary]) -> Card:
    _ = scene.locale
    if not page.items:
        return Card.saying(_("You have no proposals to confirm.", "No tienes propuestas por confirmar."))
    lines = [f"{proposal.id} · {', '.join(proposal.names)}" for proposal in page.items]
    buttons = tuple(Button(it.id, "agents.get_proposal", {"proposal": it.id}) for it in page.items)
    return Card(_("Proposals", "Propuestas"), (bullets(lines),), buttons=buttons)


# Where cards cannot be edited, a press is answered with its result, so no line is needed at its end.
@feature.notice(proposals.CARD, noted=lambda tx, notice: False)
def _card(scene: Scene, notice: Notice) -> Card:
    proposal = scene.tx.find(Proposal, id=notice.payload["proposal"])
    return _review(scene, proposals.view_of(scene.tx, proposal)) if proposal else Card()
