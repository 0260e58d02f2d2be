"""The verbs with which a task's own agent waits, asks and closes."""

from dataclasses import asdict, dataclass, field
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, JsonValue, StringConstraints, with_config

from engine.kernel import decisions, members
from engine.kernel.catalog import Feature
from engine.kernel.phrases import Phrase, folded
from engine.kernel.refs import number_in
from engine.kernel.refusals import Code, Refusal
from engine.kernel.values import Name, moment_in
from engine.kernel.verbs import Call, Effect, Stakes, Via
from engine.tools.decisions.asking import attached
from engine.tools.environments import presence
from engine.tools.files.verbs import FilePath
from engine.tools.messages import destinations
from jobs.tasks import accounts, closing, listening, records, waiting
from jobs.tasks.records import Result
from storage.tables import Decision
from storage.tables.tasks import Task

feature = Feature()

MAX_WAIT_S = 366 * 86400
_ITS_AGENT = frozenset({Via.AGENT})

Line = Annotated[str, StringConstraints(strip_whitespace=True, max_length=600)]
Said = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1500)]
Lines = Annotated[list[Line], Field(max_length=20)]


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class Checkpoint:
    done_when: Said
    last_action: Said
    next_action: Said
    artifacts: Lines = field(default_factory=list)
    assumptions: Lines = field(default_factory=list)
    blocker: Line | None = None
    environment: Name | None = None


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class MailMatch:
    sender: Name | None = None
    subject: Name | None = None
    containing: Name | None = None


@feature.verb("tasks.wait", needs=None, effect=Effect.REVERSIBLE, callers=_ITS_AGENT)
def wait(
    call: Call,
    kind: Literal["time", "event", "environment", "decision"],
    reason: Said,
    checkpoint: Checkpoint,
    until: Name | None = None,
    fallback: Literal["remind", "ask", "block"] | None = None,
    if_late: Line | None = None,
    person: Name | None = None,
    row: Name | None = None,
    where: dict[str, JsonValue] | None = None,
    table: Name | None = None,
    job: Name | None = None,
    hook: Name | None = None,
    mail: MailMatch | None = None,
    decision: Name | None = None,
) -> str:
    """End this leg. kind: time|event|environment|decision. checkpoint: {done_when, last_action, next_action, \
artifacts[], assumptions[], blocker}. An event is one of person, row (+where), table, job, hook, \
mail{sender, subject}. until: ISO 8601 or like 2h. fallback, if it is late: remind|ask|block.

    `reason` says what you wait for, and `until` is the limit: a time in ISO 8601, or like `2h`. A wait for a
    decision, by default your latest open one, has that decision's deadline. At the limit, `fallback` reminds
    whoever owes it, asks whether to go on as `if_late` says, or closes the task as blocked. `where` is the
    {column: value} that the row must come to have, or that a table's new row must have. `job` may be a monitor.
    """
    tx, (task, leg) = call.tx, records.at_work(call)
    if checkpoint.environment not in (None, task.environment):
        raise _wrong(f"The task works in {task.environment}. Moving is a decision: call tasks.move.")
    sources = {"person": person, "row": row, "table": table, "job": job, "hook": hook, "mail": mail}
    source = [name for name, given in sources.items() if given and not (name == "table" and row)]
    if len(source) != (kind == "event"):
        raise _wrong(f"A wait of kind event, and no other, names exactly one of: {', '.join(sources)}.")
    if where and not (row or table):
        raise _wrong("`where` is only for a row or a table.")
    awaited = _awaited(call, task, decision) if kind == "decision" else None
    limit = _limit(call, task, until, awaited)
    owes = members.named(tx, destinations.spelt_out(call, person)) if person else None
    task = tx.update(
        task,
        checkpoint=asdict(checkpoint) | {"environment": task.environment},
        failures=0,
        asked=({str(owes.id): ""} if owes else {}) | task.asked,
    )
    topic = _topic(call, task, source[0], sources, where or {}) if source and not owes else None
    record = {
        "kind": kind,
        "reason": Phrase.literal(reason).dump(),
        "until": limit,
        "fallback": fallback or ("block" if awaited else "remind" if owes else "ask"),
        "if_late": if_late,
        "person": owes and owes.id,
        "source": topic and topic.partition(":")[2],
        "where": where,
        "decision": awaited and awaited.id,
    }
    task = waiting.begin(tx, task, leg, record, checkpoint.last_action)
    if topic:
        listening.listen(tx, task, topic, asdict(mail) if mail else None)
    elif kind == "environment" and not presence.is_online(tx, task.environment):
        records.say(tx, task, presence.offline(task.environment).phrase)
    return "Waiting."


def _awaited(call: Call, task: Task, ref: str | None) -> Decision | None:
    """None if it has been answered meanwhile, and that news will wake the task at once."""
    still_open = decisions.open_in(call.tx, task.conversation_id)
    found = [decision for decision in still_open if ref is None or decision.id == number_in(ref, "D")]
    if not (found or accounts.any_under_way(call.tx, task) or waiting.has_news(call.tx, task)):
        raise _wrong("No such decision of this task is open. First call decisions.ask, or the verb that needs a yes.")
    return found[-1] if found else None


def _limit(call: Call, task: Task, until: str | None, awaited: Decision | None) -> float:
    now, zone = call.tx.now, members.locale_of(call.tx, call.member).zone
    if task.deadline and task.deadline <= now:
        raise _wrong("The task's deadline has passed, so it cannot wait. Close it, and say what is missing.")
    if until is None:
        return awaited.deadline + 1 if awaited else decisions.end_of_next_working_day(now, zone)
    limit = moment_in(until, now=now, zone=zone)
    if not now < limit <= now + MAX_WAIT_S:
        raise _wrong("`until` must be in the future, and within a year.")
    return limit


def _topic(call: Call, task: Task, source: str, given: dict[str, Any], where: dict[str, Any]) -> str:
    found = listening.look_at(call.tx, task, source, {name: given[name] for name in (source, "table") if given[name]})
    columns = list(found.get("values") or [column["name"] for column in found.get("columns", ())])
    if unknown := next((name for name in where if folded(name) not in map(folded, columns)), None):
        raise _wrong(f"There is no column {unknown}. There are: {', '.join(columns)}.")
    return f"{source}:{found['id']}"


def _of_asking(call: Call, person: str) -> Stakes:
    summary = Phrase("Message to {to}", "Mensaje para {to}", to=person)
    return destinations.stakes_of(call, [members.named(call.tx, person).address], summary)


@feature.verb("tasks.ask", needs=None, effect=_of_asking, callers=_ITS_AGENT)
def ask(call: Call, person: Name, text: Said) -> str:
    """Ask a member, in private, for something that the task needs. Their reply and files come back to you."""
    tx, leg, asked = call.tx, call.caller.run, members.named(call.tx, person)
    # It may have been in review since an earlier leg.
    task = (
        records.require_open(tx.get(Task, leg.input["task"]))
        if leg and leg.kind == records.LEG
        else records.at_work(call)[0]
    )
    line = Phrase(
        "On behalf of {name}: {text}\n\nReply to this message, or start yours with {ref}.",
        "De parte de {name}: {text}\n\nResponde a este mensaje o empieza el tuyo por {ref}.",
        name=call.member.name,
        text=text,
        ref=records.task_ref(task.id),
    )
    records.say(tx, tx.update(task, asked=task.asked | {str(asked.id): text}), line, to=asked)
    return f"Asked. To wait for it: tasks.wait with kind event and person {asked.handle}."


@feature.verb("tasks.close", needs=None, effect=Effect.REVERSIBLE, callers=_ITS_AGENT)
def close(
    call: Call,
    result: Literal["done", "blocked", "failed"],
    produced: Said,
    checks: Lines | None = None,
    facts: Lines | None = None,
    assumptions: Lines | None = None,
    risks: Lines | None = None,
    artifacts: Lines | None = None,
    files: Annotated[list[FilePath], Field(max_length=5)] | None = None,
) -> str:
    """End the task as done|blocked|failed. `produced` is text, and the rest are lists: `facts` verified, with \
sources; `files` to attach.

    `produced` says what there now is, `checks` how you tested it, and `artifacts` where things are.
    """
    tx, (task, _) = call.tx, records.at_work(call)
    if accounts.any_under_way(tx, task) or waiting.has_news(tx, task):
        raise _wrong("Not closed: there is news to read first, or an action is under way, for which you can wait.")
    lists = {"checks": checks, "facts": facts, "assumptions": assumptions, "risks": risks, "artifacts": artifacts}
    told: dict[str, Any] = {name: lines for name, lines in lists.items() if lines is not None}
    told |= {"produced": produced, "files": attached(call, files or [])}
    return f"Closed as {closing.close(tx, task, Result(result), told=told).result}."


def _wrong(text: str) -> Refusal:
    """Only a model reads it."""
    return Refusal.of(Code.CONFLICT, Phrase.literal(text))
