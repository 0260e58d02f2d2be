"""Works out what a job would be after a call, and what is at stake in that. Creating and editing share it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from sqlmodel import col

from engine.agents import definitions
from engine.kernel import access, gate, members, runs
from engine.kernel.inputs import checked
from engine.kernel.phrases import Phrase, folded
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission
from engine.kernel.tx import Tx
from engine.kernel.verbs import Call, Caller, Effect, Stakes, Via
from engine.tools.files.owners import workspace_of
from engine.tools.messages import destinations
from engine.tools.shell import verbs as shell
from engine.tools.web import known
from jobs.schedules import calendars, folders, timers, working
from jobs.schedules.finding import State, lane_of
from storage import files
from storage.prepared import defaults_of, snapshot
from storage.tables import Allowance, Member, Run, StoredFile
from storage.tables.jobs import Job, JobOutput

SCRIPT_LIMIT_S = 5 * 60
MESSAGE_LIMIT_S = 15 * 60
MAX_JOBS_BY_AGENTS = 500
"""In use for one member. People's own jobs have no limit."""

_ACTIONS = ("message", "script", "verb")
OF_SCRIPTS = ("script", "folder", "network", "secrets")
_WHAT_IT_DOES = {*OF_SCRIPTS, "message", "agent", "verb", "args", "inputs"}
_HARMLESS = {"name", "notify", "pattern"}
_AS_GIVEN = ("name", "message", "model", "script", "network", "verb", "args", "confirm", "timeout_s", "notify")
_OF_ITS_WORK = ("message", "script", "folder_id", "verb", "args", "network", "secrets", "member_id", "address")
_SAMPLES = {"text": "x", "number": 1, "boolean": True, "date": "2030-01-01", "object": {}, "list": []}


@dataclass(frozen=True)
class Draft:
    job: Job
    stakes: Stakes


def draft(call: Call, arguments: Mapping[str, Any], *, of: Job | None = None, monitor: bool = False) -> Draft:
    """`arguments` are a verb's: those that are None were not given."""
    given = {name: value for name, value in arguments.items() if value is not None and name != "call"}
    _check_who_asks(call, given, of)
    values = dict(vars(of)) if of else _blank(call, given)
    values |= {name: given[name] for name in _AS_GIVEN if name in given}
    values["name_key"] = folded(values["name"])
    if sum(bool(values[action]) for action in _ACTIONS) != 1:
        raise Refusal(
            Code.INVALID,
            "A job does one thing, which stays of the same kind: give `message`, `script` or `verb`.",
            "Una tarea programada hace una sola cosa, y no cambia de tipo: indica `message`, `script` o `verb`.",
        )
    if "inputs" in given:
        values["inputs"] = [vars(item) for item in given["inputs"]]
    if "to" in given:
        values |= {"address": destinations.address_of(call, given["to"]), "under": None}
    if monitor and call.caller.run:
        values["under"] = call.caller.run.input.get("under")
    if given.keys() & {*_WHAT_IT_DOES, "to"}:
        values["member_id"] = call.member.id
    values |= _agent(call, given, values)
    values |= calendars.timing_of(call, given, values, monitor=monitor)
    values |= _notifying(given, values, monitor=monitor)
    risk = None
    if given.keys() & _WHAT_IT_DOES:
        values["secrets"] = sorted(name.upper() for name in given.get("secrets", values["secrets"]))
        values["cleared"], risk = _vetted(call, snapshot(Job, values))
    elif values["cleared"] and given.keys() - _HARMLESS:
        risk = Phrase("one that an admin had approved", "una que había aprobado un administrador")
    job = snapshot(Job, values)
    _check_it_can_run(call.tx, job, monitor=monitor)
    return Draft(job, _stakes(call, job, given, risk))


def save(call: Call, job: Job) -> Job:
    tx, values = call.tx, dict(vars(job))
    for frozen in call.files():
        values["folder_id"] = files.save(tx, *frozen, run_id=None, now=tx.now).id
    if job.id is None:
        return timers.arm(tx, tx.insert(Job, **values))
    earlier = tx.get(Job, values.pop("id"))
    job = tx.update(earlier, **values)
    if earlier.folder_id != job.folder_id:
        tx.delete(StoredFile, id=earlier.folder_id)
    changed = {name for name, value in values.items() if value != getattr(earlier, name)}
    if changed & {*_OF_ITS_WORK, "pattern"}:
        tx.delete(JobOutput, job_id=job.id)  # Or the edit itself would be reported as a change.
    if changed & set(_OF_ITS_WORK):
        # A run acts for whoever the job did when it was made, and must not do what someone else wrote since.
        timers.stop_work(tx, job, Phrase("Its job was changed.", "Su tarea programada ha cambiado."))
        tx.delete(Allowance, holder=lane_of(job))
        job = tx.update(tx.get(Job, job.id), conversation_id=None)
    return timers.arm(tx, job) if changed & {"schedule", "until", "max_runs", "expires_at"} else job


def _check_who_asks(call: Call, given: Mapping[str, Any], of: Job | None) -> None:
    tx, caller = call.tx, call.caller
    if given.keys() & set(OF_SCRIPTS) and caller.agent is None:
        raise Refusal(
            Code.FORBIDDEN,
            "Only an agent writes or changes a script job. Tell it in plain words what you need.",
            "Solo un agente escribe o cambia un script programado. Cuéntale con tus palabras lo que necesitas.",
        )
    if caller.run and any(run.input.get("monitor") for run in runs.ancestry(tx, caller.run)):
        raise Refusal(
            Code.FORBIDDEN,
            "A monitor cannot create or change monitors or jobs. Report what you found instead.",
            "Un monitor no puede crear ni cambiar monitores o tareas programadas. Informa de lo que hayas visto.",
        )
    in_use = (col(Job.creator_id) == call.member.id, col(Job.listing).in_(["current", "monitors"]))
    if caller.is_model and of is None and tx.count(Job, *in_use) >= MAX_JOBS_BY_AGENTS:
        raise Refusal(
            Code.RATE_LIMITED,
            "{name} already has {most} jobs, and agents may add no more. Archive some.",
            "{name} ya tiene {most} tareas programadas y los agentes no pueden añadir más. Archiva alguna.",
            name=call.member.name,
            most=MAX_JOBS_BY_AGENTS,
        )


def _check_it_can_run(tx: Tx, job: Job, *, monitor: bool) -> None:
    if monitor and not job.schedule:
        raise Refusal(
            Code.INVALID, "A monitor needs a `schedule` or an `at`.", "Un monitor necesita `schedule` o `at`."
        )
    if job.schedule and (unset := next((item["name"] for item in job.inputs if item["default"] is None), None)):
        raise Refusal(
            Code.INVALID,
            "Nobody gives inputs to a scheduled run, so “{name}” needs a default. Or leave the schedule out.",
            "Nadie da datos a una ejecución programada, así que «{name}» necesita un valor por defecto. O quita el "
            "horario.",
            name=unset,
        )
    verb = tx.kernel.catalog.find(job.verb, tx) if job.verb else None
    if verb and verb.private and not members.is_private(tx, tx.get(Member, job.member_id), job.address):
        raise Refusal(
            Code.FORBIDDEN,
            "What {verb} returns is private, so its job can post only to you. Give to=me",
            "Lo que devuelve {verb} es privado, así que solo puede publicarse en tu chat. Indica para=yo",
            verb=verb.name,
        )


def _blank(call: Call, given: Mapping[str, Any]) -> dict[str, Any]:
    return defaults_of(Job) | {
        "state": State.ACTIVE,
        "listing": "current",
        "creator_id": call.member.id,
        "member_id": call.member.id,
        "address": destinations.default_for(call),
        "timeout_s": MESSAGE_LIMIT_S if "message" in given else SCRIPT_LIMIT_S,
        "timezone": None,
        "notify": None,
        "created_at": call.tx.now,
    }


def _agent(call: Call, given: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    tx, caller = call.tx, call.caller
    if not given.keys() & _WHAT_IT_DOES:
        return {}
    if not values["message"]:
        return {"agent_id": caller.agent.id if caller.agent else values["agent_id"] if values["script"] else None}
    access.require(call.member, Permission.AGENT_RUN)
    agent_id = definitions.to_hand_work_to(tx, caller, given["agent"]).id if "agent" in given else values["agent_id"]
    kept = [url for url in values["urls"] if url in values["message"]]
    urls = dict.fromkeys([*kept, *known.vouched_for(call, given.get("message", ""))])
    return {"agent_id": agent_id or (caller.agent or definitions.at(tx, values["address"])).id, "urls": list(urls)}


def _notifying(given: Mapping[str, Any], values: Mapping[str, Any], *, monitor: bool) -> dict[str, Any]:
    pattern = given.get("pattern", values["pattern"]) or None
    # An agent words the same finding anew each time, so it is left to say when there is nothing new.
    polls = monitor and not values["message"] and "schedule" in given
    notify = values["notify"] or ("change" if polls else "match" if pattern else "always")
    if notify == "match" and not pattern:
        raise Refusal(Code.INVALID, "“match” needs a `pattern`.", "«match» necesita un patrón (`pattern`).")
    return {"notify": "match" if notify == "always" and given.get("pattern") else notify, "pattern": pattern}


def _vetted(call: Call, job: Job) -> tuple[str | None, Phrase | None]:
    """What its call needs to be cleared for, and if an admin must approve that, what it is."""
    tx, catalog = call.tx, call.tx.kernel.catalog
    samples = {item["name"]: (item["options"] or [_SAMPLES[item["type"]]])[0] for item in job.inputs}
    values = checked(
        job.inputs, {item["name"]: samples[item["name"]] for item in job.inputs if item["default"] is None}
    )
    if job.message:
        return None, None
    if job.script:
        access.check(catalog.verb("shell.run"), call.caller)
        verb = catalog.verb(working.RUN_SCRIPT)
        asked = unattended = shell.stakes_of(call, job.network, job.secrets)
    else:
        verb, given = catalog.verb(job.verb or "", tx), working.call_of(job, values)[1]
        there = replace(call.caller, address=job.address, private=members.is_private(tx, call.member, job.address))
        access.check(verb, _unattended(there))
        args = verb.parse(given)
        asked, unattended = verb.stakes(Call(tx, there), args), verb.stakes(Call(tx, _unattended(there)), args)
        if call.caller.is_model and given != job.args:  # It could choose other arguments at each run.
            asked = replace(asked, effect=Effect.IRREVERSIBLE)
    risky = asked.effect == Effect.IRREVERSIBLE
    cleared = gate.clearance(verb, unattended) if risky or unattended.effect == Effect.IRREVERSIBLE else None
    return cleared, (asked.summary or Phrase.literal(verb.name)) if risky else None


def _unattended(caller: Caller) -> Caller:
    """As a firing will be: with no key, and in a run that has no conversation."""
    return replace(caller, via=Via.JOB, key=None, run=snapshot(Run, defaults_of(Run) | {"kind": working.KIND}))


def _stakes(call: Call, job: Job, given: Mapping[str, Any], risk: Phrase | None) -> Stakes:
    tx, agent = call.tx, call.caller.agent

    def frozen() -> list[files.Content]:
        if not (job.script and given.keys() & _WHAT_IT_DOES):
            return []
        workspace = workspace_of(tx, call.caller)
        # A new command is approved along with the files that it will run.
        copy = [files.content(tx, job.folder_id)] if job.folder_id else []
        if "folder" in given:
            copy = [folders.freeze(workspace, given["folder"], tx.mask)]
        if given.keys() & {"script", "folder"}:
            folders.require_its_files(workspace, job.script, b"".join(file.data for file in copy))
        return copy

    title = Phrase("Job “{name}”", "Tarea programada «{name}»", name=job.name)
    if risk:
        summary = Phrase(
            "{title}, unasked at each run: {risk}", "{title}, sin preguntar cada vez: {risk}", title=title, risk=risk
        )
        return Stakes(Effect.IRREVERSIBLE, summary, admin_only=True, files=frozen)
    if agent and given.keys() - _HARMLESS and (job.agent_id or agent.id) != agent.id:
        return Stakes(Effect.IRREVERSIBLE, title, files=frozen)  # It would work with another agent's grants.
    places = [job.address] if given.keys() - {"name"} else []
    summary = Phrase("{title}, posting to {to}", "{title}, que publica en {to}", title=title, to=job.address)
    return replace(destinations.stakes_of(call, places, summary), files=frozen)
