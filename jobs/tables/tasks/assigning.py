"""Giving rows a task."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import select
from sqlmodel import col

from engine.kernel import members
from engine.kernel.catalog import Feature
from engine.kernel.phrases import Phrase
from engine.kernel.refusals import Code, NeedsPerson, Refusal
from engine.kernel.roles import Permission
from engine.kernel.tx import Tx
from engine.kernel.values import Name, Switch
from engine.kernel.verbs import Call, Effect, Via
from jobs.tables import questions, records
from jobs.tables.filters import Where
from jobs.tables.questions import Asked
from jobs.tables.sheets import row_ref
from jobs.tables.tasks import assignments, chains, choosing, preparing, progress
from jobs.tables.tasks.assignments import ASK_ABOVE_ROWS, Stage
from jobs.tables.tasks.preparing import Instruction, When
from jobs.tables.tasks.progress import Progress
from storage.tables import Agent
from storage.tables.sheets import Assignment, RowTask

feature = Feature()

OFFER_ABOVE_ROWS = 3
"""What a person in a chat may start without being offered a trial."""
_WHAT_IT_WAITS_FOR = {
    Stage.OFFERED: Phrase(
        "The chat has a card to try one row or start them all. Nothing starts until a person presses it.",
        "El chat tiene una tarjeta para probar con una fila o iniciarlas todas. Nada empieza hasta que alguien pulse.",
    ),
    Stage.SAVED: Phrase(
        "Nothing starts until it is assigned with `when`.", "Nada empieza hasta que se asigne con `when`."
    ),
}


@feature.verb("rows.assign", needs=Permission.TABLE_WRITE, effect=Effect.REVERSIBLE, featured=True)
def assign(
    call: Call,
    table: Name | None = None,
    rows: choosing.Rows | None = None,
    where: Where | None = None,
    agent: Name | None = None,
    instruction: Instruction | None = None,
    when: When | None = None,
    setup: Switch = False,
    confirm: Switch = False,
) -> Progress | Asked:
    """Run `instruction` on each row (where={} is all). when: "now", "3h", a time or {column, value}; else only saved.

    Give `rows`, or `table` and `where`. Each task sees only its row and the instruction, so name the columns to fill,
    and add them first with tables.alter. `agent` is you unless given. Rows that have an instruction saved need none.
    Rows with an unfinished task are left out.
    Only a person may pass `setup`, to switch on tasks and attach the agent, or `confirm`, to skip the offer of a trial.
    """
    tx, (sheet, row_ids) = call.tx, choosing.chosen(call, table, rows, where)
    trigger = preparing.trigger_for(call, sheet, when)
    row_ids, notes = _free(tx, row_ids)
    worker, instruction = _who_and_what(call, row_ids, agent, instruction)
    prepared = preparing.ready(call, sheet, worker, setup=setup)
    if isinstance(prepared, Asked):
        return prepared
    if there := assignments.already_at(tx, sheet, row_ids, trigger.get("column_id"), trigger.get("value")):
        row_ids, already = [row_id for row_id in row_ids if row_id not in there], _already(there, trigger["value"])
        if not row_ids:
            return questions.ask(call, Code.CONFLICT, already, [(Phrase("Run now", "Ejecutar ahora"), {"when": "now"})])
        notes += (
            Phrase("{already} To run them, assign them for now.", "{already} Asígnalas para ahora.", already=already),
        )
    link = _link(call, len(row_ids)) if when else {}
    stage = _stage(call, len(row_ids), has_trigger=when is not None, confirm=confirm)
    in_chat = call.caller.via == Via.CHAT
    warning = progress.read_only_warning(tx, sheet, worker)
    if warning and in_chat and stage == Stage.STARTED and not confirm:
        return questions.ask(call, Code.CONFLICT, warning, [(Phrase("Go ahead", "Adelante"), {"confirm": True})])
    behalf = assignments.behalf_of(call.caller)
    made = tx.insert(
        Assignment,
        sheet_id=sheet.id,
        state=stage,
        agent_id=worker.id,
        instruction=instruction,
        offered=row_ids if stage == Stage.OFFERED else [],
        bulk=len(row_ids) > 1 and not link,
        watched=in_chat or _is_in_a_chat(call),
        created_at=tx.now,
        **trigger | behalf,
    )
    if stage == Stage.STARTED:
        assignments.start(tx, prepared, made, row_ids, behalf | link)
    elif stage == Stage.SAVED:
        assignments.save(tx, made, row_ids)
    if made.bulk and stage != Stage.SAVED and not in_chat:
        progress.show(tx, made)
    if call.caller.is_model and stage in _WHAT_IT_WAITS_FOR:
        notes += (_WHAT_IT_WAITS_FOR[stage],)
    return progress.view(tx, members.locale_of(tx, call.member), made.id, notes)


def _is_in_a_chat(call: Call) -> bool:
    """For an agent: a person is there to be asked and told."""
    run = call.caller.run
    return bool(call.caller.agent and run and run.address and not run.background)


def _stage(call: Call, count: int, *, has_trigger: bool, confirm: bool) -> Stage:
    if call.caller.via == Via.CHAT and not confirm and count > (OFFER_ABOVE_ROWS if has_trigger else 1):
        return Stage.OFFERED
    if not has_trigger:
        return Stage.SAVED
    return Stage.OFFERED if _is_in_a_chat(call) and count > ASK_ABOVE_ROWS else Stage.STARTED


def _link(call: Call, count: int) -> dict[str, Any]:
    try:
        return chains.link(call, count)
    except Refusal as too_long:
        raise NeedsPerson.of(too_long.code, too_long.phrase) from None


def _free(tx: Tx, row_ids: list[int]) -> tuple[list[int], tuple[Phrase, ...]]:
    busy = assignments.busy_among(tx, row_ids)
    free = [row_id for row_id in row_ids if row_id not in busy]
    if not row_ids:
        raise Refusal(Code.NOT_FOUND, "No row matches that.", "Ninguna fila cumple eso.")
    if not free:
        raise Refusal(
            Code.CONFLICT,
            "{rows} an unfinished task. Wait for it to end, or cancel it: /row cancel {ref}",
            "{rows} una tarea sin terminar. Espera a que acabe o cancélala: /fila cancelar {ref}",
            rows=Phrase(
                "{n:That row already has|Those # rows already have}",
                "{n:Esa fila ya tiene|Esas # filas ya tienen}",
                n=len(busy),
            ),
            ref=row_ref(row_ids[0]),
        )
    left_out = Phrase(
        "{n:# row was|# rows were} left out for having an unfinished task.",
        "{n:Se ha omitido # fila|Se han omitido # filas} por tener una tarea sin terminar.",
        n=len(busy),
    )
    return free, (left_out,) * bool(busy)


def _already(there: set[int], value: str) -> Phrase:
    return Phrase(
        "{n:# row is|# rows are} already at {value}, so the trigger would not fire there.",
        "{n:# fila ya está|# filas ya están} en {value}, así que ahí no se activaría.",
        n=len(there),
        value=value,
    )


def _who_and_what(call: Call, row_ids: Sequence[int], agent: str | None, instruction: str | None) -> tuple[Agent, str]:
    if instruction:
        return preparing.agent_for(call, agent), instruction
    tx, latest = call.tx, select(col(RowTask.assignment_id))
    ids = [
        i
        for part in records.in_parts(row_ids)
        for i in tx.execute(latest.where(col(RowTask.row_id).in_(part))).scalars()
    ]
    saved = {(each.agent_id, each.instruction) for each in (tx.get(Assignment, number) for number in set(ids))}
    if len(ids) < len(row_ids) or len(saved) != 1:
        raise Refusal(
            Code.INVALID,
            "Add the instruction for the agent, such as: Score this lead from 1 to 10",
            "Añade la instrucción para el agente, por ejemplo: Puntúa este lead del 1 al 10",
        )
    agent_id, instruction = saved.pop()
    return preparing.agent_for(call, agent or agent_id), instruction
