"""Standing rules, which assign a task by themselves."""

from dataclasses import dataclass

from engine.kernel import members
from engine.kernel.catalog import Feature
from engine.kernel.phrases import Phrase, folded, shortened
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission
from engine.kernel.values import Name, Page, Switch
from engine.kernel.verbs import NO_AGENT, Call, Effect, Stakes
from jobs.tables import reach, views
from jobs.tables.questions import Asked
from jobs.tables.tasks import assignments, preparing, progress, stopping
from jobs.tables.tasks.assignments import Stage
from jobs.tables.tasks.preparing import Becomes, Instruction
from jobs.tables.tasks.steering import assignment_in_reach
from jobs.tables.views import Trigger
from storage.tables import Agent, Member
from storage.tables.sheets import Assignment, Sheet

feature = Feature()

_NEW_ROW = ("new", "new row", "new_row", "nueva", "fila nueva", "nueva fila")


@dataclass(frozen=True)
class RuleView:
    id: str
    table: str
    agent: str
    instruction: str
    when: Trigger
    made_by: str
    notes: list[str]


def _stakes(call: Call, table: str, agent: str | None) -> Stakes:
    sheet = reach.table(call, table, "write")
    if call.caller.via not in NO_AGENT:  # Nobody is asked to approve what would then be refused.
        preparing.ready(call, sheet, preparing.agent_for(call, agent), setup=False)
    summary = Phrase("Add a standing rule to {table}", "Añadir una regla a {table}", table=sheet.name)
    return reach.for_a_person_to_decide(call, summary)


@feature.verb("tables.add_rule", needs=Permission.TABLE_WRITE, effect=_stakes)
def add(
    call: Call,
    table: Name,
    instruction: Instruction,
    when: Becomes | Name,
    agent: Name | None = None,
    setup: Switch = False,
) -> RuleView | Asked:
    """Assign a task to every new row (when="new"), or whenever a column becomes a value (when={column, value}).

    The tasks act for you. A row with an unfinished task is passed over, so an agent's change to its own row fires
    no rule. An import that would fire it for more than 20 rows asks first.
    """
    tx, sheet, worker = call.tx, reach.table(call, table, "write"), preparing.agent_for(call, agent)
    trigger = {"column_id": None, "value": None} if folded(str(when)) in _NEW_ROW else preparing.on_value(sheet, when)
    if trigger is None:
        raise Refusal(
            Code.INVALID,
            "A rule is for every new row (when=new) or for a value (when=Stage=Qualified).",
            "Una regla es para cada fila nueva (cuando=nueva) o para un valor (cuando=Etapa=Calificado).",
        )
    if isinstance(prepared := preparing.ready(call, sheet, worker, setup=setup), Asked):
        return prepared
    standing = {"sheet_id": sheet.id, "state": Stage.RULE}
    wanted = {"agent_id": worker.id, "instruction": instruction, **assignments.behalf_of(call.caller)}
    if rival := tx.find(Assignment, **standing, **trigger):
        if all(getattr(rival, name) == value for name, value in wanted.items()):
            return _view(call, sheet, rival)
        raise Refusal(
            Code.CONFLICT,
            "{ref} already fires then, and a row has one task at a time. Remove it first: /table remove-rule {ref}",
            "{ref} ya se activa en ese caso, y una fila tiene una sola tarea a la vez. Quítala antes: /tabla "
            "quitar-regla {ref}",
            ref=views.assignment_ref(rival.id),
        )
    return _view(call, sheet, tx.insert(Assignment, **standing, **trigger, **wanted, created_at=tx.now))


@feature.verb("tables.rules", needs=Permission.TABLE_READ, effect=Effect.READ)
def list_(call: Call, table: Name) -> Page[RuleView]:
    """List a table's standing rules."""
    sheet = reach.table(call, table, "read")
    return Page(
        [_view(call, sheet, rule) for rule in call.tx.find_all(Assignment, sheet_id=sheet.id, state=Stage.RULE)]
    )


@feature.verb("tables.remove_rule", needs=Permission.TABLE_WRITE, effect=Effect.REVERSIBLE)
def remove(call: Call, rule: Name) -> RuleView:
    """Remove a standing rule. The tasks that it has started go on."""
    sheet, found = assignment_in_reach(call, rule, "write")
    if found.state != Stage.RULE:
        raise Refusal(
            Code.NOT_FOUND,
            "{ref} is not a standing rule. /table rules TABLE lists them.",
            "{ref} no es una regla vigente. Con /tabla reglas TABLA ves la lista.",
            ref=shortened(rule, 30),
        )
    stopping.close(call.tx, found)
    return _view(call, sheet, found)


def _view(call: Call, sheet: Sheet, rule: Assignment) -> RuleView:
    tx, agent = call.tx, call.tx.get(Agent, rule.agent_id)
    return RuleView(
        id=views.assignment_ref(rule.id),
        table=sheet.name,
        agent=agent.handle,
        instruction=rule.instruction,
        when=views.trigger_of(sheet, rule, members.locale_of(tx, call.member).zone),
        made_by=tx.get(Member, rule.requester_id).handle,
        notes=views.said(call, filter(None, [progress.read_only_warning(tx, sheet, agent)])),
    )
