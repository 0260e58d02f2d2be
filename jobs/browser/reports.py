"""A bot's runs as callers see them. While one goes on, its latest screenshot is the live view."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlmodel import col

from engine.kernel import members, runs
from engine.kernel.catalog import Feature
from engine.kernel.phrases import Locale, Phrase, shortened
from engine.kernel.refs import number_in, run_ref
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission
from engine.kernel.tx import Tx
from engine.kernel.values import MICROS, PAGE_SIZE, Cursor, Limit, Name, Page, local_time, page_of
from engine.kernel.verbs import Call, Effect
from jobs.browser import wording
from jobs.browser.finding import BOT_KIND, bot_named, bot_ref, file_ref
from jobs.browser.origins import Origin
from storage.tables import Member, Run, Spend, StoredFile
from storage.tables.bots import BotRun, BotStep

feature = Feature()


@dataclass(frozen=True)
class FileView:
    id: str
    name: str
    size: int
    url: str


@dataclass(frozen=True)
class StepView:
    number: int
    do: str
    said: str
    """In the reader's language."""
    error: str | None
    replayed: bool
    at: datetime
    screenshot: str | None


@dataclass(frozen=True)
class RunSummary:
    id: str
    name: str
    state: runs.State
    origin: Origin
    requester: str
    inputs: dict[str, Any]
    created_at: datetime
    duration_s: float | None
    cost_usd: float
    reason: str | None
    warnings: list[str]


@dataclass(frozen=True)
class Report(RunSummary):
    bot: str | None
    """None once it has been deleted."""
    flow_run: str | None
    output: Any
    files: list[FileView]
    steps: list[StepView]
    screenshot: str | None
    """The latest."""
    model_calls: int
    input_tokens: int
    output_tokens: int


@feature.verb("bots.runs", needs=Permission.BOT_RUN, effect=Effect.READ, private=True)
def history(call: Call, bot: Name, limit: Limit = PAGE_SIZE, cursor: Cursor | None = None) -> Page[RunSummary]:
    """List a bot's runs, newest first."""
    tx, locale = call.tx, members.locale_of(call.tx, call.member)
    where = [col(BotRun.bot_id) == bot_named(tx, bot).id, *([col(BotRun.run_id) < int(cursor)] if cursor else [])]
    rows = tx.select(BotRun, *where, order_by=[col(BotRun.run_id).desc()], limit=limit + 1)
    return page_of(rows, limit, lambda row: _summary(tx, locale, tx.get(Run, row.run_id)), lambda row: row.run_id)


@feature.verb("bots.report", needs=Permission.BOT_RUN, effect=Effect.READ, private=True)
def report(call: Call, run: Name) -> Report:
    """Get a bot's run so far: its steps, each with a masked screenshot, and its output, files and cost."""
    found = call.tx.find(Run, id=number_in(run, "R"), kind=BOT_KIND)
    if found is None:
        raise Refusal(
            Code.NOT_FOUND,
            "{ref} is not a bot's run. /bot runs, with the bot's name, lists them.",
            "{ref} no es una ejecución de un bot. Con /bot ejecuciones y el nombre del bot ves la lista.",
            ref=shortened(run, 30),
        )
    return report_of(call.tx, members.locale_of(call.tx, call.member), found)


def report_of(tx: Tx, locale: Locale, run: Run) -> Report:
    entry, flow_run = tx.find(BotRun, run_id=run.id), run.input.get("flow_run")
    steps = [_step(locale, n, step) for n, step in enumerate(tx.find_all(BotStep, run_id=run.id), 1)]
    spent = _calls_of(tx, run)
    return Report(
        **vars(_summary(tx, locale, run)),
        bot=bot_ref(entry.bot_id) if entry else None,
        flow_run=run_ref(flow_run) if flow_run else None,
        output=run.output,
        files=[file_view(tx, file_id) for file_id in entry.downloads] if entry else [],
        steps=steps,
        screenshot=next((step.screenshot for step in reversed(steps) if step.screenshot), None),
        model_calls=len(spent),
        input_tokens=sum(call.input_tokens + call.cache_read_tokens + call.cache_write_tokens for call in spent),
        output_tokens=sum(call.output_tokens for call in spent),
    )


def file_view(tx: Tx, file_id: int) -> FileView:
    file, site = tx.get(StoredFile, file_id), (tx.kernel.config.public_url or "").rstrip("/")
    return FileView(file_ref(file.id), file.name, file.size, f"{site}/files/{file_ref(file.id)}")


def fitting(views: list[FileView], most_bytes: int) -> list[int]:
    """The files that can be attached within that size. The others are left as links."""
    ids = []
    for view in views:
        if view.size <= most_bytes:
            ids.append(number_in(view.id, "F") or 0)
            most_bytes -= view.size
    return ids


def _calls_of(tx: Tx, run: Run) -> list[Spend]:
    """Spending is indexed by its day."""
    zone = tx.kernel.config.locale.zone
    first, last = (local_time(at, zone).date().isoformat() for at in (run.created_at, run.ended_at or tx.now))
    return tx.select(Spend, col(Spend.day).between(first, last), col(Spend.run_id) == run.id)


def _step(locale: Locale, number: int, step: BotStep) -> StepView:
    screenshot = file_ref(step.screenshot_id) if step.screenshot_id else None
    said, at = locale.say(wording.of_step(step)), local_time(step.at, locale.zone)
    return StepView(number, step.do, said, step.error, step.replayed, at, screenshot)


def _summary(tx: Tx, locale: Locale, run: Run) -> RunSummary:
    reason = runs.reason_of(run)
    return RunSummary(
        id=run_ref(run.id),
        name=locale.say(Phrase.load(run.input["summary"])),
        state=runs.State(run.state),
        origin=Origin(run.input["origin"]),
        requester=tx.get(Member, run.requester_id).handle,
        inputs=run.input["inputs"],
        created_at=local_time(run.created_at, locale.zone),
        duration_s=round((run.ended_at or tx.now) - run.started_at, 1) if run.started_at else None,
        cost_usd=run.cost / MICROS,
        reason=locale.say(reason) if reason else None,
        warnings=[locale.say(Phrase.load(warning)) for warning in run.warnings],
    )
