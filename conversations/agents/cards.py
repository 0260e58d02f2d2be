from conversations.cards import Button, Card
from conversations.commands import Command
from conversations.document import Quote, bullets, paragraph
from conversations.features import ChatFeature, Scene
from engine.kernel.phrases import Phrase, shortened
from engine.kernel.roles import Permission, may
from engine.kernel.values import Page
from engine.tools.agents.verbs import AgentSummary, AgentView, Bound

feature = ChatFeature()

MAX_SHOWN_INSTRUCTION_CHARS = 1500
_EXAMPLE = Phrase("sales", "ventas")

feature.commands += [
    Command(
        Phrase("agent", "agente"),
        "agents.list",
        Phrase("See, create and change agents", "Ver, crear y cambiar agentes"),
        also=("agents", "agentes"),
    ),
    Command(Phrase("agent", "agente"), "agents.describe", Phrase("Show one", "Ver uno"), "agent", _EXAMPLE),
    Command(
        Phrase("agent create", "agente crear"),
        "agents.create",
        Phrase("Create one, with a name and instructions", "Crear uno, con nombre e instrucciones"),
        takes="name instructions...",
        example=Phrase(
            "Sales You answer questions about our prices.", "Ventas Respondes dudas sobre nuestros precios."
        ),
        also=("new", "nuevo"),
    ),
    Command(
        Phrase("agent edit", "agente editar"),
        "agents.edit",
        Phrase(
            "Add instructions, or set tools=, hosts=, approvers=, model=, budget=, replace=yes",
            "Añadir instrucciones o fijar herramientas=, hosts=, aprobadores=, modelo=, presupuesto=, reemplazar=sí",
        ),
        takes="agent instructions...",
        example=Phrase("sales Always quote in euros.", "ventas Da siempre los precios en euros."),
    ),
    Command(
        Phrase("agent use", "agente usar"),
        "agents.bind",
        Phrase("Have it answer in this chat", "Que responda en este chat"),
        takes="agent address",
        example=_EXAMPLE,
        also=("bind", "asignar"),
    ),
]


@feature.result("agents.list")
def _agents(scene: Scene, page: Page[AgentSummary]) -> Card:
    _ = scene.locale

    def line(agent: AgentSummary) -> str:
        here = _("answers here", "responde aquí") if agent.here else ""
        return " · ".join(filter(None, (f"{agent.name} ({agent.handle})", shortened(agent.description, 80), here)))

    hint = _("To make one: /agent create NAME INSTRUCTIONS", "Para crear uno: /agente crear NOMBRE INSTRUCCIONES")
    buttons = [Button(agent.name, "agents.describe", {"agent": agent.handle}) for agent in page.items]
    text = (bullets(list(map(line, page.items))), paragraph(hint))
    return Card(_("Agents", "Agentes"), text, buttons=(*buttons, *scene.more(page)))


@feature.result("agents.describe", "agents.create", "agents.edit")
def _agent(scene: Scene, agent: AgentView) -> Card:
    _ = scene.locale
    instructions = agent.instructions[:MAX_SHOWN_INSTRUCTION_CHARS]
    instructions += "…" * (instructions != agent.instructions)
    text = (
        [paragraph(agent.description)] * bool(agent.description),
        [Quote((paragraph(instructions),))] * bool(instructions),
    )
    own = _("all of Relevo's own", "todas las propias de Relevo")
    fields = {
        _("Tools", "Herramientas"): ", ".join(own if tool == "*" else tool for tool in agent.tools),
        _("Reads freely on", "Lee sin preguntar en"): ", ".join(agent.hosts),
        _("Approvers", "Aprobadores"): ", ".join(agent.approvers),
        _("Starters", "Sugerencias"): " / ".join(agent.starters),
        _("Model", "Modelo"): agent.model,
        _("Effort", "Esfuerzo"): agent.effort,
        _("Time zone", "Zona horaria"): agent.timezone,
        _("Budget a day", "Presupuesto diario"): None if agent.budget_usd is None else _.usd(agent.budget_usd),
    }
    can_bind = not agent.here and scene.reader and may(scene.reader, Permission.AGENT_MANAGE)
    use = Button(_("Use here", "Usar aquí"), "agents.bind", {"agent": agent.handle}, "primary")
    return Card(
        f"{agent.name} ({agent.handle})",
        (*text[0], *text[1]),
        tuple((label, value) for label, value in fields.items() if value),
        buttons=(use,) if can_bind else (),
    )


@feature.result("agents.bind", noted=False)
def _bound(scene: Scene, bound: Bound) -> Card:
    _ = scene.locale
    where = _("here", "aquí") if bound.address == scene.address else _("at {to}", "en {to}", to=bound.address)
    return Card.saying(
        _(
            "From now on {agent} answers {where}.",
            "Desde ahora {agent} responde {where}.",
            agent=bound.agent,
            where=where,
        )
    )
