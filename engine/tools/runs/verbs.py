from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

from pydantic import Field
from sqlmodel import col

from engine.agents import toolbox
from engine.agents.parts import Part, parts_of
from engine.kernel import access, journal, members, runs
from engine.kernel.catalog import Feature
from engine.kernel.phrases import Locale, Phrase, shortened
from engine.kernel.refs import number_in, run_ref
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission, is_admin, may
from engine.kernel.values import MICROS, PAGE_SIZE, Cursor, Limit, Name, Page, local_time, page_of
from engine.kernel.verbs import NO_AGENT, Call, Effect
from storage import files
from storage.tables import Agent, Audit, Member, Run, StoredFile

feature = Feature()

MAX_CALL_CHARS = 600


@dataclass(frozen=True)
class RunView:
    id: str
    kind: str
    state: runs.State
    about: str
    created_at: datetime
    cost_usd: float
    reason: str | None
    can_retry: bool


@dataclass(frozen=True)
class RunRecord(RunView):
    output: Any
    warnings: list[str]
    log: list[str]


@dataclass(frozen=True)
class FileRecord:
    id: str
    name: str
    media_type: str
    size: int


@dataclass(frozen=True)
class AuditRecord:
    at: datetime
    member: str | None
    agent: str | None
    via: str
    verb: str
    args: dict[str, Any]
    outcome: str
    approved_by: str | None
    run: str | None


@feature.verb("runs.list", needs=Permission.RUN_READ, effect=Effect.READ, private=True)
def list_(call: Call, limit: Limit = PAGE_SIZE, cursor: Cursor | None = None) -> Page[RunView]:
    """List the runs that worked for you, newest first."""
    where = [col(Run.requester_id) == call.member.id, ~col(Run.awaited) | col(Run.fingerprint).is_not(None)]
    where += [col(Run.id) < int(cursor)] if cursor else []
    rows = call.tx.select(Run, *where, order_by=[col(Run.id).desc()], limit=limit + 1)
    return page_of(rows, limit, lambda run: view_of(call, run), lambda run: run.id)


@feature.verb("runs.get", needs=Permission.RUN_READ, effect=Effect.READ, private=True, audited=True)
def get(call: Call, run: Name) -> RunRecord:
    """Get a run's state, output, warnings and log."""
    found, locale = openable(call, run), members.locale_of(call.tx, call.member)
    return RunRecord(
        **vars(view_of(call, found)),
        output=found.output,
        warnings=[locale.say(Phrase.load(warning)) for warning in found.warnings],
        log=[_line(locale, part) for step in journal.steps_of(call.tx, found) for part in parts_of(step)],
    )


def _line(_: Locale, part: Part) -> str:
    if part.kind == "call":
        return " ".join(filter(None, ("→", part.purpose, part.name, part.text[:MAX_CALL_CHARS])))
    if part.kind in ("result", "error"):
        return f"← {part.text[:MAX_CALL_CHARS]}"
    who = {"message": part.name, "said": _("Agent", "Agente"), "thought": _("Thought", "Pensó")}.get(part.kind)
    return f"{who}: {part.text}" if who else part.text


@feature.verb("runs.cancel", needs=Permission.RUN_READ, effect=Effect.REVERSIBLE, private=True)
def cancel(call: Call, run: Name) -> RunView:
    """Stop a run, and withdraw its decisions."""
    found = _own(call, run)
    runs.cancel(call.tx, found, stopped_by(call.member))
    return view_of(call, call.tx.get(Run, found.id))


@feature.verb("runs.retry", needs=Permission.AGENT_RUN, effect=Effect.REVERSIBLE, callers=NO_AGENT)
def retry(call: Call, run: Name) -> RunView:
    """Try a run that failed again, as a new run that knows what the earlier ones carried out."""
    tx, found = call.tx, _own(call, run)
    again = tx.kernel.catalog.kinds[found.kind].retry
    if again is None or not _can_retry(call, found) or found.requester_id != call.member.id:
        raise Refusal(
            Code.CONFLICT,
            "{ref} cannot be retried: that is for a run of yours that failed or ran out of time.",
            "{ref} no se puede reintentar: solo vale para una ejecución tuya que falló o se quedó sin tiempo.",
            ref=run_ref(found.id),
        )
    key = f"retry:{found.id}"
    return view_of(call, tx.find(Run, key=key) or tx.update(again(tx, found), key=key, retry_of=found.id))


@feature.verb("results.read", needs=None, effect=Effect.READ, audited=True)
def read_result(call: Call, ref: Name, offset: Annotated[int, Field(ge=0)] = 0) -> str:
    """Read a page of a long result, from a character offset."""
    file = stored_file(call, ref)
    return toolbox.page_of(call.tx.mask(files.load(call.tx, file.id).decode(errors="replace")), ref, offset)


@feature.verb("runs.file", needs=Permission.RUN_READ, effect=Effect.READ, callers=NO_AGENT, private=True, audited=True)
def get_file(call: Call, file: Name) -> FileRecord:
    """Get a stored file's name and size. A key that covers this can download it, with GET /files/F-1."""
    found = stored_file(call, file)
    return FileRecord(f"F-{found.id}", found.name, found.media_type, found.size)


@feature.verb("audit.list", needs=Permission.AUDIT_READ, effect=Effect.READ, private=True)
def audit(call: Call, limit: Limit = PAGE_SIZE, cursor: Cursor | None = None) -> Page[AuditRecord]:
    """List who asked, who decided and what ran, newest first."""
    tx, zone = call.tx, members.locale_of(call.tx, call.member).zone

    def handle(model: type[Member] | type[Agent], key: object) -> str | None:
        return str(vars(tx.get(model, key))["handle"]) if key else None

    def view(row: Audit) -> AuditRecord:
        who = (handle(Member, row.member_id), handle(Agent, row.agent_id), row.via)
        outcome = (row.outcome, handle(Member, row.approved_by), run_ref(row.run_id) if row.run_id else None)
        return AuditRecord(local_time(row.at, zone), *who, row.verb, row.args, *outcome)

    where = [col(Audit.id) < int(cursor)] if cursor else []
    rows = tx.select(Audit, *where, order_by=[col(Audit.id).desc()], limit=limit + 1)
    return page_of(rows, limit, view, lambda row: row.id)


def stored_file(call: Call, ref: str) -> StoredFile:
    """For an agent, one of its conversation or of a run that it started. For a person, of a run open to them."""
    file, asking = call.tx.find(StoredFile, id=number_in(ref, "F")), call.caller.run
    run = call.tx.find(Run, id=file.run_id) if file else None
    line = (run, call.tx.find(Run, id=run.parent_id)) if run else ()
    talks = [one.conversation_id for one in line if one]
    if file is None or run is None or (asking and asking.conversation_id not in talks):
        raise Refusal(
            Code.NOT_FOUND,
            "There is no file {ref} here.",
            "Aquí no hay ningún archivo {ref}.",
            ref=shortened(ref, 30),
        )
    if not (asking and asking.conversation_id):  # A verb job has none, and neither has many another's run.
        openable(call, run_ref(run.id))
    return file


def stopped_by(member: Member) -> Phrase:
    return Phrase("{name} stopped it.", "{name} lo detuvo.", name=member.name)


def openable(call: Call, ref: str) -> Run:
    """A run is open to its requester, the people at its address, and admins, whose reading is audited."""
    tx, member = call.tx, call.member
    run = tx.find(Run, id=number_in(ref, "R"))
    if run and (run.requester_id == member.id or (run.address and members.is_at(tx, member, run.address))):
        return run
    kind = run and tx.kernel.catalog.kinds.get(run.kind)
    if run and kind and kind.open_to and may(member, kind.open_to):
        return run
    if run and is_admin(member):
        access.audit_reading(tx, call.caller, "runs.get", {"run": run_ref(run.id)}, run_id=run.id)
        return run
    raise Refusal(
        Code.NOT_FOUND,
        "There is no run {ref} that you can open. /run lists yours.",
        "No hay ninguna ejecución {ref} que puedas abrir. Con /ejecucion ves las tuyas.",
        ref=shortened(ref, 30),
    )


def _own(call: Call, ref: str) -> Run:
    run = openable(call, ref)
    if run.requester_id is None or not (run.requester_id == call.member.id or is_admin(call.member)):
        raise Refusal(
            Code.FORBIDDEN,
            "{ref} does not work for you. Its requester or an admin can do that.",
            "{ref} no trabaja para ti. Puede hacerlo quien la pidió o un administrador.",
            ref=run_ref(run.id),
        )
    return run


def _can_retry(call: Call, run: Run) -> bool:
    return run.state in (runs.State.FAILED, runs.State.TIMEOUT) and bool(call.tx.kernel.catalog.kinds[run.kind].retry)


def view_of(call: Call, run: Run) -> RunView:
    locale, reason = members.locale_of(call.tx, call.member), runs.reason_of(run)
    return RunView(
        id=run_ref(run.id),
        kind=run.kind,
        state=runs.State(run.state),
        about=locale.say(Phrase.load(run.input["summary"])) if "summary" in run.input else run.kind,
        created_at=local_time(run.created_at, locale.zone),
        cost_usd=run.cost / MICROS,
        reason=locale.say(reason) if reason else None,
        can_retry=_can_retry(call, run),
    )
