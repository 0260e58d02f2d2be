from collections.abc import Sequence
from typing import Any

from conversations.agents.parts import attached, instructions_of, joined
from conversations.cards import Button, Card
from conversations.chat.cards import written
from conversations.commands import Command, IsName
from conversations.document import Block, Span, bullets, paragraph
from conversations.features import ChatFeature, Scene
from conversations.words import Word
from engine.kernel.phrases import Locale, Phrase, shortened
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission, may
from engine.kernel.values import Page
from engine.kernel.verbs import Verb
from engine.tools.agents.authoring import USUAL_TOOLS
from engine.tools.agents.keeping import Bound
from engine.tools.agents.library import KIND_NAMES, Attachment
from engine.tools.agents.running import Progress, progress_of
from engine.tools.agents.talks import LATE_ANSWER
from engine.tools.agents.views import AgentSummary, AgentView
from storage.tables import Notice, Run

feature = ChatFeature()

MAX_NAME_WORDS = 4
_EXAMPLE = Phrase("sales", "ventas")


class _Creating(Command):
    """A name of several words needs no quotes if a colon or a new line ends it."""

    def arguments(self, verb: Verb, words: Sequence[Word], is_name: IsName) -> dict[str, Any]:
        for size, word in enumerate(words[: min(MAX_NAME_WORDS, len(words) - 1)], 1):
            if word.quoted or "=" in word.text or word.text.startswith("--") or word.text.endswith((".", ",")):
                break
            if word.text.endswith(":") or "\n" in word.raw:
                args = super().arguments(verb, [joined(words[:size]), *words[size:]], is_name)
                return args | {"name": args["name"].removesuffix(":")}
        return super().arguments(verb, words, is_name)


def _with_a_change(args: dict[str, Any]) -> dict[str, Any]:
    if args.keys() == {"agent"}:
        raise Refusal(
            Code.INVALID,
            "Say what to add to its instructions, or what to set: tools=, model=, budget=, name=. To rewrite the "
            "instructions, add replace=yes.",
            "Indica qué añadir a sus instrucciones o qué cambiar: herramientas=, modelo=, presupuesto=, nombre=. "
            "Para reescribir las instrucciones, añade reemplazar=sí.",
        )
    return args


feature.commands += [
    Command(
        Phrase("agent", "agente"),
        "agents.list",
        Phrase("See, create and change agents", "Ver, crear y cambiar agentes"),
        also=("agents", "agentes"),
    ),
    Command(Phrase("agent", "agente"), "agents.describe", Phrase("Show one", "Ver uno"), "agent", _EXAMPLE),
    _Creating(
        Phrase("agent create", "agente crear"),
        "agents.create",
        Phrase("Create one, with a name and instructions", "Crear uno, con nombre e instrucciones"),
        takes="name instructions...",
        example=Phrase(
            "Sales: You answer questions about our prices.", "Ventas: Respondes dudas sobre nuestros precios."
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
        refine=_with_a_change,
    ),
    Command(
        Phrase("agent use", "agente usar"),
        "agents.bind",
        Phrase("Have it answer in this chat", "Que responda en este chat"),
        takes="agent address",
        example=_EXAMPLE,
        also=("bind", "asignar"),
    ),
    Command(
        Phrase("agent ask", "agente preguntar"),
        "agents.run",
        Phrase("Ask one that does not answer here", "Preguntar a uno que no responde aquí"),
        takes="agent prompt...",
        example=Phrase("sales What does the large one cost?", "ventas ¿Cuánto cuesta el grande?"),
        also=("run", "try", "probar"),
    ),
    Command(
        Phrase("agent detach", "agente desconectar"),
        "agents.detach",
        Phrase(
            "Take away a tool, table, base, memory or skill",
            "Quitarle una herramienta, tabla, base, memoria o habilidad",
        ),
        takes="agent name...",
        example=Phrase("sales manuals", "ventas manuales"),
    ),
    Command(
        Phrase("agent archive", "agente archivar"),
        "agents.archive",
        Phrase("Take one out of service, deleting nothing", "Retirar uno, sin borrar nada"),
        takes="agent...",
        example=_EXAMPLE,
        also=("delete", "borrar", "eliminar"),
    ),
    Command(
        Phrase("agent archived", "agente archivados"),
        "agents.list",
        Phrase("Those that are archived", "Los que están archivados"),
        fixed={"archived": True},
    ),
    Command(
        Phrase("agent restore", "agente restaurar"),
        "agents.restore",
        Phrase("Bring one back", "Recuperar uno"),
        takes="agent...",
        example=_EXAMPLE,
    ),
]


@feature.result("agents.list")
def _agents(scene: Scene, page: Page[AgentSummary]) -> Card:
    _ = scene.locale

    def line(agent: AgentSummary) -> str:
        here = _("answers here", "responde aquí") if agent.here else ""
        return " · ".join(filter(None, (f"{agent.name} ({agent.handle})", shortened(agent.description, 80), here)))

    if not page.items:
        return Card.saying(_("No agent is archived.", "No hay ningún agente archivado."))
    hint = _("To make one: /agent create NAME: INSTRUCTIONS", "Para crear uno: /agente crear NOMBRE: INSTRUCCIONES")
    buttons = [Button(agent.name, "agents.describe", {"agent": agent.handle}) for agent in page.items]
    listed, buttons = bullets(list(map(line, page.items))), [*buttons, *scene.more(page)]
    if scene.args.get("archived"):
        return Card(_("Archived agents", "Agentes archivados"), (listed,), buttons=tuple(buttons))
    return Card(_("Agents", "Agentes"), (listed, paragraph(hint)), buttons=tuple(buttons))


def _tools(_: Locale, tools: Sequence[str], *, in_full: bool) -> str:
    if not in_full and set(tools) >= set(USUAL_TOOLS):
        tools = [_("the usual ones", "las habituales"), *(tool for tool in tools if tool not in USUAL_TOOLS)]
    return ", ".join(_("all of Relevo's own", "todas las propias de Relevo") if tool == "*" else tool for tool in tools)


@feature.result("agents.describe", "agents.create", "agents.edit", "agents.restore")
def _agent(scene: Scene, agent: AgentView) -> Card:
    _ = scene.locale
    hello = _("/agent ask {agent} Hello", "/agente preguntar {agent} Hola", agent=agent.handle)
    fields = {
        _("Tools", "Herramientas"): _tools(_, agent.tools, in_full=scene.verb == "agents.describe"),
        **attached(_, agent),
        _("Reads freely on", "Lee sin preguntar en"): ", ".join(agent.hosts),
        _("Approvers", "Aprobadores"): ", ".join(agent.approvers),
        _("Starters", "Sugerencias"): " / ".join(agent.starters),
        _("Model", "Modelo"): agent.model,
        _("Effort", "Esfuerzo"): agent.effort,
        _("Time zone", "Zona horaria"): agent.timezone,
        _("Budget a day", "Presupuesto diario"): None if agent.budget_usd is None else _.usd(agent.budget_usd),
        _("Created by", "Creado por"): agent.created_by if scene.verb == "agents.describe" else None,
        _("Try it", "Pruébalo"): hello if scene.verb == "agents.create" else None,
    }
    can_bind = not agent.here and scene.reader and may(scene.reader, Permission.AGENT_MANAGE)
    use = Button(_("Use here", "Usar aquí"), "agents.bind", {"agent": agent.handle}, "primary")
    if agent.archived:
        use = Button(_("Restore", "Restaurar"), "agents.restore", {"agent": agent.handle})
    done = {"agents.create": _(" · created", " · creado"), "agents.edit": _(" · changed", " · cambiado")}
    return Card(
        f"{agent.name} ({agent.handle})" + done.get(scene.verb, _(" · archived", " · archivado") * agent.archived),
        instructions_of(agent.description, agent.instructions),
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


@feature.result("agents.archive")
def _archived(scene: Scene, agent: AgentView) -> Card:
    _ = scene.locale
    line = _(
        "{name} is archived. Its work has stopped, and the default agent answers in its chats.",
        "{name} queda archivado. Su trabajo se ha detenido y en sus chats responde el agente principal.",
        name=agent.name,
    )
    return Card.saying(line, Button(_("Restore", "Restaurar"), "agents.restore", {"agent": agent.handle}))


@feature.result("agents.attach_knowledge", "agents.attach_memory", "agents.attach_skill", "agents.detach")
def _attachment(scene: Scene, attachment: Attachment) -> Card:
    _, values = scene.locale, vars(attachment) | {"kind": KIND_NAMES[attachment.kind]}
    if scene.verb == "agents.detach":
        return Card.saying(
            _("{agent} no longer has {kind} “{name}”.", "{agent} ya no tiene {kind} «{name}».", **values)
        )
    if attachment.changed:
        return Card.saying(_("{agent} now has {kind} “{name}”.", "{agent} ahora tiene {kind} «{name}».", **values))
    return Card.saying(_("{agent} already had {kind} “{name}”.", "{agent} ya tenía {kind} «{name}».", **values))


@feature.result("agents.run")
def _answer(scene: Scene, run: Progress) -> Card:
    _, said = scene.locale, written(scene, run.answer or "")
    text: list[Block] = [*said.text, *([paragraph(run.reason)] if run.reason else [])]
    if run.status in ("running", "needs_review"):
        text.append(paragraph(_("It has not finished yet.", "Aún no ha terminado.")))
    elif run.status == "completed":
        more = _(
            "To go on: /agent ask {agent} conversation={ref} …",
            "Para seguir: /agente preguntar {agent} conversacion={ref} …",
            agent=run.agent,
            ref=run.conversation,
        )
        text.append(paragraph(Span(more, italic=True)))
    if run.url:
        text.append(paragraph(Span(_("See its log", "Ver su registro"), url=run.url)))
    return Card(f"{run.agent} · {run.id}", tuple(text), files=said.files)


@feature.notice(LATE_ANSWER, copy=None)
def _late_answer(scene: Scene, notice: Notice) -> Card:
    return _answer(scene, progress_of(scene.tx, scene.tx.get(Run, notice.payload["run"])))
