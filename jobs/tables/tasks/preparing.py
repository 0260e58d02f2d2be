"""What assigning a task and making a rule have in common: the agent, the trigger and the steps that are missing."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field, StringConstraints

from engine.agents import definitions
from engine.kernel import access, members
from engine.kernel.phrases import Phrase, folded, joined
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission
from engine.kernel.values import Name, moment_in
from engine.kernel.verbs import IN_PERSON, Call
from jobs.tables import columns, questions, sheets, terms
from jobs.tables.columns import CHOICES
from jobs.tables.questions import Asked
from jobs.tables.sheets import columns_of
from jobs.tables.tasks import settings
from storage.tables import Agent
from storage.tables.sheets import Sheet

MAX_INSTRUCTION_CHARS = 20_000
PAST_WITHIN_S = 60

Instruction = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_INSTRUCTION_CHARS)]


@dataclass(frozen=True)
class Becomes:
    column: Name
    value: Name


When = Annotated[Becomes | Name, Field(description="`now`, a delay such as `3h`, a date and time, or {column, value}.")]


def agent_for(call: Call, agent: str | None) -> Agent:
    """Unless one is named, the one that calls, or the one that answers here."""
    if agent:
        return definitions.to_hand_work_to(call.tx, call.caller, agent)
    return call.caller.agent or definitions.at(call.tx, call.caller.address or "")


def on_value(sheet: Sheet, when: Becomes | str) -> dict[str, Any] | None:
    """An assignment's columns for `{column, value}`, or for `column=value` as text."""
    whole = columns_of(sheet)
    if isinstance(when, str):
        typed = terms.terms_in(when, ["="], lambda name: False)
        if not typed:
            return None
        when = Becomes(typed[0].name, typed[0].value)
    column = columns.named(whole, when.column)
    if column.type not in CHOICES:
        raise columns.no_choice(column.name)
    return {"column_id": column.id, "value": column.option(when.value)}


def trigger_for(call: Call, sheet: Sheet, when: Becomes | str | None) -> dict[str, Any]:
    if when is None or (isinstance(when, str) and folded(when) in ("now", "ahora", "ya")):
        return {}
    if becomes := on_value(sheet, when):
        return becomes
    at = moment_in(str(when), now=call.tx.now, zone=members.locale_of(call.tx, call.member).zone)
    if at < call.tx.now - PAST_WITHIN_S:
        raise Refusal(
            Code.INVALID,
            "That time has passed ({at:when}). Give a later one, or “now”.",
            "Esa hora ya pasó ({at:when}). Indica una posterior o «ahora».",
            at=at,
        )
    return {"at": at}


def ready(call: Call, sheet: Sheet, agent: Agent, *, setup: bool) -> Sheet | Asked:
    """The table, with tasks on and the agent attached. If a person says `setup`, this does what is missing."""
    tx = call.tx
    access.require(call.member, Permission.AGENT_RUN)
    is_off, is_detached = sheet.max_concurrent is None, sheets.attachment(tx, sheet, agent) is None
    if not (is_off or is_detached):
        return sheet
    if setup and call.caller.via in IN_PERSON:
        if is_detached:
            sheets.attach(tx, sheet, agent, "write")
        return settings.set_limits(call, sheet) if is_off else sheet
    names = {"table": sheet.name, "agent": agent.name}
    missing = [
        Phrase("Row tasks are off in {table}.", "Las tareas de fila están desactivadas en {table}.", **names),
        Phrase("{agent} is not attached to {table}.", "{agent} no tiene conectada {table}.", **names),
    ]
    problem = joined([phrase for phrase, lacks in zip(missing, (is_off, is_detached), strict=True) if lacks], " ")
    if call.caller.via not in IN_PERSON:
        verbs = ["tables.enable_tasks(table)"] * is_off + ["agents.attach_database(agent, table)"] * is_detached
        first = Phrase("First call {verbs}.", "Antes llama a {verbs}.", verbs=", ".join(verbs))
        raise Refusal.of(Code.CONFLICT, joined([problem, first], " "))
    if is_detached:
        writes = Phrase("Setting up lets it read and write it.", "Al prepararlo podrá leerla y escribir en ella.")
        problem = joined([problem, writes], " ")
    return questions.ask(
        call, Code.CONFLICT, problem, [(Phrase("Set up and go on", "Preparar y seguir"), {"setup": True})]
    )
