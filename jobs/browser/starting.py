"""Starting a run: the one way in for commands, schedules, the API, agents and upstream results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from pydantic import Field, JsonValue
from sqlmodel import col

from engine.kernel import access, outbox, runs
from engine.kernel.addresses import place_of
from engine.kernel.catalog import Feature, RunKind
from engine.kernel.events import RunEnded, Tidying
from engine.kernel.phrases import Phrase, folded
from engine.kernel.refs import run_ref
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission
from engine.kernel.tx import Tx
from engine.kernel.values import Name, Names
from engine.kernel.verbs import Call, Caller, Effect, Scope, Stakes, Via
from engine.tools.files import sources
from engine.tools.files.verbs import enclosure
from engine.tools.web.addresses import host_of
from jobs.browser import neighbours, origins, passwords, progress, variables
from jobs.browser.driver import Limits
from jobs.browser.finding import BOT_KIND, FLOW_KIND, bot_named, bot_of, bot_ref, lane_of, unfinished
from jobs.browser.origins import Origin
from storage import files as stored
from storage.tables import Run
from storage.tables.bots import Bot, BotQuestion, BotRun

feature = Feature()

QUESTION = "bot_question"
"""The kind of notice that asks for a run's inputs."""
MAX_AT_ONCE = 4
"""Browsers for one bot. Each takes a few hundred MB."""
MAX_WAITING_SERIAL = 20
MAX_WAITING = 500
MAX_WAIT_H = 24
MAX_UPLOADS = 5


@dataclass(frozen=True)
class Started:
    id: str | None
    """The run. In chat there is none yet if inputs had to be asked for."""
    state: runs.State | None


def at_once(bot: Bot) -> int:
    return 1 if bot.serial else MAX_AT_ONCE


def stakes_of(call: Call, bot: Bot, files: Sequence[str] = ()) -> Stakes:
    names = {"name": bot.name, "host": host_of(bot.start_url)}
    return Stakes(
        Effect.REVERSIBLE if bot.reads_only and not (files and call.caller.is_model) else Effect.IRREVERSIBLE,
        Phrase("Run the bot “{name}” on {host}", "Ejecutar el bot «{name}» en {host}", **names),
        Scope(bot_ref(bot.id), Phrase("runs of the bot “{name}”", "las ejecuciones del bot «{name}»", name=bot.name)),
        files=partial(read_files, call, files),
    )


def read_files(call: Call, paths: Sequence[str]) -> list[stored.Content]:
    return [enclosure(call.tx, *sources.now(call, path, most_bytes=Limits.file_bytes)) for path in paths]


def _stakes(call: Call, bot: str, inputs: dict[str, Any] | None, row: str | None, files: list[str] | None) -> Stakes:
    found = bot_named(call.tx, bot)
    if call.caller.is_model and call.caller.via != Via.JOB:  # Nobody is asked to approve what cannot run.
        _ready(call.tx, found, _given(call, found, inputs, row)["inputs"])
    return stakes_of(call, found, files or ())


@feature.verb("bots.run", needs=Permission.BOT_RUN, effect=_stakes, featured=True)
def run_(
    call: Call,
    bot: Name,
    inputs: dict[str, JsonValue] | None = None,
    row: Name | None = None,
    files: Annotated[Names, Field(max_length=MAX_UPLOADS)] | None = None,
) -> Started:
    """Start a browser bot. Its result comes later, as a notice.

    `row` is a table's row, whose columns fill the inputs that are not given. `files` are ones that it may upload.
    Programs follow the run with runs.get or bots.report.
    """
    tx, caller, found = call.tx, call.caller, bot_named(call.tx, bot)
    given = _given(call, found, inputs, row)
    # A flow's run is for a document of its own, so it is never skipped for being like another.
    if origins.origin_of(caller) == Origin.SCHEDULE and not (caller.run and caller.run.kind == FLOW_KIND):
        run = _on_schedule(call, found, given)
    elif caller.via == Via.CHAT and caller.address and variables.lacking(found, given["inputs"]):
        _ask_for_inputs(call, caller.address, found, {"inputs": inputs or {}, "row": row, "files": files}, given)
        return Started(None, None)
    else:
        tx.delete(BotQuestion, member_id=call.member.id, place=place_of(caller.address or ""), bot_id=found.id)
        run = start(tx, caller, found, given, call.files())
    return Started(run_ref(run.id), runs.State(run.state))


def start(tx: Tx, caller: Caller, bot: Bot, given: dict[str, Any], uploads: Sequence[stored.Content] = ()) -> Run:
    given = given | {"inputs": _ready(tx, bot, given["inputs"])}
    ahead, most = len(unfinished(tx, bot)), MAX_WAITING_SERIAL if bot.serial else MAX_WAITING
    if ahead - at_once(bot) >= most:
        raise Refusal(
            Code.RATE_LIMITED,
            "“{name}” already has {most} runs waiting. Try again when some have ended.",
            "«{name}» ya tiene {most} ejecuciones en espera. Vuelve a intentarlo cuando terminen algunas.",
            name=bot.name,
            most=most,
        )
    run = _record(tx, caller, bot, given)
    if uploads:
        kept = [stored.save(tx, *file, run_id=run.id, now=tx.now).id for file in uploads]
        run = tx.update(run, input=run.input | {"uploads": kept})
    if ahead >= at_once(bot):
        patience: dict[str, Any] = {"wake_at": tx.now + MAX_WAIT_H * 3600, "input": {"run": run.id}}
        runs.create(tx, _PATIENCE, state=runs.State.PENDING, event_key=RunEnded(run).key, **patience)
    progress.show(tx, run)
    return run


def retry(tx: Tx, failed: Run) -> Run:
    caller, bot = origins.retrier_of(tx, failed), bot_of(tx, failed)
    access.require(caller.member, Permission.BOT_RUN)
    if bot is None:
        raise Refusal(Code.NOT_FOUND, "Its bot is gone.", "Su bot ya no existe.")
    same = {name: value for name, value in failed.input.items() if name in ("inputs", "row", "uploads", "flow_run")}
    return start(tx, caller, bot, same)


def _given(call: Call, bot: Bot, inputs: Mapping[str, Any] | None, row: str | None) -> dict[str, Any]:
    if row is None:
        return {"inputs": dict(inputs or {})}
    found = neighbours.ask(call.tx, call.caller, "rows.get", row=row)
    named = set(map(folded, inputs or {}))
    taken = {name: v for name, v in variables.from_upstream(bot, found["values"]).items() if folded(name) not in named}
    return {"inputs": taken | dict(inputs or {}), "row": {"id": found["id"], "table": found["table"]}}


def _ready(tx: Tx, bot: Bot, inputs: Mapping[str, Any]) -> dict[str, Any]:
    values = variables.checked_inputs(bot, inputs)
    passwords.require_all(tx, bot)
    return values


def _record(tx: Tx, caller: Caller, bot: Bot, given: dict[str, Any]) -> Run:
    run = runs.create(
        tx,
        tx.kernel.catalog.kinds[BOT_KIND],
        lane=lane_of(bot),
        lane_limit=at_once(bot),
        time_left_s=bot.timeout_s,
        **origins.columns_for(tx, caller, given | {"summary": Phrase.literal(bot.name).dump()}),
    )
    tx.insert(BotRun, run_id=run.id, bot_id=bot.id)
    return run


def _on_schedule(call: Call, bot: Bot, given: dict[str, Any]) -> Run:
    """Nobody is there to read a refusal, so what cannot start is a run that says why."""
    tx, busy = call.tx, unfinished(call.tx, bot)
    waiting = [run for run in busy if run.state != runs.State.RUNNING and run.input["origin"] == Origin.SCHEDULE]
    if any(run.input["inputs"].items() >= given["inputs"].items() for run in waiting):
        run = _record(tx, call.caller, bot, given)
        reason = Phrase("An earlier scheduled run is still waiting.", "Aún espera una ejecución programada anterior.")
        runs.end(tx, run, runs.State.SKIPPED, reason=reason)
        return tx.get(Run, run.id)
    try:
        with tx.savepoint():
            return start(tx, call.caller, bot, given, call.files())
    except Refusal as refusal:
        run = _record(tx, call.caller, bot, given)
        runs.fail(tx, run, refusal)
        return tx.get(Run, run.id)


def _ask_for_inputs(call: Call, address: str, bot: Bot, args: dict[str, Any], given: Mapping[str, Any]) -> None:
    tx, missing = call.tx, [item["name"] for item in variables.lacking(bot, given["inputs"])]
    passwords.require_all(tx, bot)
    # What was given is judged first: a misspelt name is the likeliest reason for one to be missing.
    try:
        variables.checked_inputs(bot, given["inputs"], but=missing)
    except Refusal:
        variables.checked_inputs(bot, given["inputs"])
    asked = {"bot_id": bot.id, "args": args, "missing": missing, "asked_at": tx.now}
    tx.put(BotQuestion, member_id=call.member.id, place=place_of(address), **asked)
    payload = {"name": bot.name, "missing": [item for item in bot.variables if item["name"] in missing]}
    outbox.post(tx, address, QUESTION, payload, subject=question_subject(bot.id), reader_id=call.member.id)


def question_subject(bot_id: int) -> str:
    return f"{QUESTION}:{bot_id}"


def _lose_patience(tx: Tx, timer: Run) -> None:
    runs.complete(tx, timer)
    run = tx.get(Run, timer.input["run"])
    if run.started_at is None:
        too_long = Refusal(
            Code.UNAVAILABLE,
            "It waited {hours} hours for its turn, and did not start.",
            "Esperó su turno {hours} horas y no llegó a empezar.",
            hours=MAX_WAIT_H,
        )
        runs.fail(tx, run, too_long)


_PATIENCE = feature.kind(RunKind("bot_timer", _lose_patience))


@feature.on(Tidying)
def _forget_old_questions(tx: Tx, event: Tidying) -> None:
    event.delete(tx, BotQuestion, col(BotQuestion.asked_at) < tx.now - MAX_WAIT_H * 3600)
