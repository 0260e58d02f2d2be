"""The cards of a bot's run: one that follows it, and one with its result."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import orjson

from conversations.cards import Button, Card, File
from conversations.document import Block, Items, Span, Table, bullets, paragraph
from conversations.features import ChatFeature, Scene
from engine.kernel.phrases import Locale, shortened
from engine.kernel.refs import number_in
from engine.kernel.runs import STATE_NAMES, UNFINISHED, State
from engine.kernel.tx import Tx
from engine.kernel.values import Page
from jobs.browser import delivering, progress, reports, wording
from jobs.browser.reports import Report, RunSummary
from jobs.browser.starting import Started
from storage.tables import Notice, Run

feature = ChatFeature()

STEPS_IN_PROGRESS = 5
STEPS_IN_REPORT = 40
MAX_ROWS = 20
MAX_VALUE_CHARS = 600
MAX_INPUTS_CHARS = 200
MAX_ATTACHED_BYTES = 25 * 2**20


def _state(_: Locale, run: RunSummary) -> str:
    if run.state == State.COMPLETED and run.warnings:
        return _("Completed with warnings", "Hecha con avisos")
    if run.state == State.NEEDS_REVIEW:
        return _("Waiting for the budget or the model", "A la espera del presupuesto o del modelo")
    return _.say(STATE_NAMES[run.state])


def _title(_: Locale, run: RunSummary) -> str:
    return f"{run.id} · {run.name} · {_state(_, run)}"


def _inputs(_: Locale, run: RunSummary) -> str:
    return shortened(wording.of_value(_, run.inputs), MAX_INPUTS_CHARS)


def _lines(*texts: str | None) -> list[Block]:
    return [paragraph(text) for text in texts if text]


def _steps(run: Report, most: int) -> list[Block]:
    shown = run.steps[-most:]
    return [Items(tuple((paragraph(step.said),) for step in shown), start=shown[0].number)] if shown else []


def _effort(_: Locale, run: Report) -> str | None:
    if run.duration_s is None:
        return None
    replayed = sum(step.replayed for step in run.steps)
    parts = (
        _("{n:# step|# steps}", "{n:# paso|# pasos}", n=len(run.steps))
        + _(" ({n:number} with no model)", " ({n:number} sin modelo)", n=replayed) * bool(replayed),
        f"{_.number(round(run.duration_s))} s",
        _("{n:# model call|# model calls}", "{n:# llamada|# llamadas} al modelo", n=run.model_calls),
        _.usd(run.cost_usd),
    )
    return " · ".join(parts)


def _cancel(_: Locale, run: Report) -> list[Button]:
    return [Button(_("Cancel", "Cancelar"), "runs.cancel", {"run": run.id}, "danger")] * (run.state in UNFINISHED)


def retry_button(scene: Scene, run: Run, ref: str) -> list[Button]:
    is_theirs = scene.reader is not None and scene.reader.id == run.requester_id
    offered = is_theirs and run.state in (State.FAILED, State.TIMEOUT)
    return [Button(scene.locale("Retry", "Reintentar"), "runs.retry", {"run": ref})] * offered


def card_of_values(_: Locale, values: Mapping[str, Any]) -> Card:
    """A list of objects is a table. If anything has to be cut, the whole is attached."""
    text: list[Block] = []
    fields, cut = [], False
    for name, value in values.items():
        rows = value if isinstance(value, list) else []
        if rows and all(isinstance(row, dict) and not wording.is_file(row) for row in rows):
            header = list(rows[0])
            cells = [[wording.of_value(_, row.get(column)) for column in header] for row in rows[:MAX_ROWS]]
            cut |= len(rows) > MAX_ROWS or any(len(cell) > MAX_VALUE_CHARS for row in cells for cell in row)
            body = tuple(tuple((Span(shortened(cell, MAX_VALUE_CHARS)),) for cell in row) for row in cells)
            text.append(paragraph(Span(f"{name} ({_.number(len(rows))})", bold=True)))
            text.append(Table(tuple((Span(column),) for column in header), body))
        else:
            whole = wording.of_value(_, value)
            cut |= len(whole) > MAX_VALUE_CHARS
            fields.append((name, shortened(whole, MAX_VALUE_CHARS) or "—"))
    everything = File("result.json", "application/json", orjson.dumps(values, option=orjson.OPT_INDENT_2))
    return Card(text=tuple(text), fields=tuple(fields), files=(everything,) * cut)


def _outcome(scene: Scene, run: Report, *more: Block) -> Card:
    _, values = scene.locale, card_of_values(scene.locale, run.output or {})
    attached = reports.fitting(run.files, MAX_ATTACHED_BYTES)
    linked = [wording.of_value(_, vars(file)) for file in run.files if number_in(file.id, "F") not in attached]
    too_large = linked and _("Too large to attach: {names}", "No caben como adjunto: {names}", names=", ".join(linked))
    screenshot = [number_in(run.screenshot, "F") or 0] if run.screenshot else []
    row = scene.tx.get(Run, number_in(run.id, "R"))
    return Card(
        _title(_, run),
        (*_lines(_inputs(_, run), run.reason, *run.warnings, too_large or None), *more, *values.text),
        values.fields,
        (*map(scene.file, (*screenshot, *attached)), *values.files),
        (*_cancel(_, run), *retry_button(scene, row, run.id)),
        page=f"runs/{run.id}",
    )


def _report_for(scene: Scene, notice: Notice) -> Report:
    return reports.report_of(scene.tx, scene.locale, scene.tx.get(Run, notice.payload["run"]))


def _cancelled(scene: Scene, notice: Notice) -> Card | None:
    """Any other end has a card of its own."""
    run = _report_for(scene, notice)
    return Card.saying(_title(scene.locale, run)) if run.state == State.CANCELLED else None


@feature.notice(progress.CARD, noted=lambda tx, notice: False, ending=_cancelled)
def _progress(scene: Scene, notice: Notice) -> Card:
    _, run = scene.locale, _report_for(scene, notice)
    if run.state in UNFINISHED:
        text = (*_lines(_inputs(_, run)), *_steps(run, STEPS_IN_PROGRESS))
    else:
        text = tuple(_lines(run.reason if run.state == State.CANCELLED else None, *run.warnings, _effort(_, run)))
    steps = Button(_("Steps", "Pasos"), "bots.report", {"run": run.id})
    return Card(_title(_, run), text, buttons=(*_cancel(_, run), steps), page=f"runs/{run.id}")


def is_news_to_the_agent(tx: Tx, notice: Notice) -> bool:
    run = tx.get(Run, notice.payload["run"])
    return run.parent_id is None or run.address != notice.address


@feature.notice(delivering.RESULT, noted=is_news_to_the_agent, copy=None)
def _result(scene: Scene, notice: Notice) -> Card:
    return _outcome(scene, _report_for(scene, notice))


@feature.result("bots.report")
def _report(scene: Scene, run: Report) -> Card:
    _ = scene.locale
    tokens = _(
        "Tokens: {read:number} read, {written:number} written",
        "Tokens: {read:number} leídos, {written:number} escritos",
        read=run.input_tokens,
        written=run.output_tokens,
    )
    effort = _lines(_effort(_, run), tokens * bool(run.model_calls))
    card = _outcome(scene, run, *_steps(run, STEPS_IN_REPORT), *effort)
    again = [Button(_("Refresh", "Actualizar"), "bots.report", {"run": run.id})] * (run.state in UNFINISHED)
    return replace(card, buttons=(*again, *card.buttons))


@feature.result("bots.runs")
def _history(scene: Scene, page: Page[RunSummary]) -> Card:
    _ = scene.locale
    if not page.items:
        return Card.saying(_("It has not run yet.", "Aún no se ha ejecutado."))
    facts = [(run.id, _state(_, run), _.when(run.created_at), _inputs(_, run)) for run in page.items]
    opens = [Button(run.id, "bots.report", {"run": run.id}) for run in page.items]
    lines = [" · ".join(filter(None, parts)) for parts in facts]
    return Card(page.items[0].name, (bullets(lines),), buttons=(*opens, *scene.more(page)))


@feature.result("bots.run", "flows.run", quiet="in_chat")
def _started(scene: Scene, run: Started) -> Card:
    _ = scene.locale
    return Card.saying(
        _(
            "{ref} is queued, for the running service to do. To see how it goes: /run {ref}",
            "{ref} está en cola y la hará el servicio en marcha. Para ver cómo va: /ejecucion {ref}",
            ref=run.id,
        )
    )
