"""Takes a run's result to chat, a table, mail and a webhook. One that fails holds up no other."""

import re
from collections.abc import Callable
from typing import Any

import orjson
import structlog

from engine.kernel import members, outbox, runs
from engine.kernel.addresses import channel_of
from engine.kernel.catalog import Feature
from engine.kernel.events import Happened, NoticeFailed, RunEnded
from engine.kernel.phrases import Locale, Phrase
from engine.kernel.refs import run_ref
from engine.kernel.refusals import Code, Refusal, unexpected
from engine.kernel.tx import Tx
from engine.kernel.verbs import Caller, Via
from engine.tools.mail import letters, posting
from jobs.browser import neighbours, origins, progress, reports, webhooks, wording
from jobs.browser.finding import BOT_KIND, bot_of, bot_ref, key_of
from storage.tables import Member, Run
from storage.tables.bots import Bot

log = structlog.get_logger()
feature = Feature()

RESULT = "bot_result"
"""The kind of notice that shows a run's end in chat. With the run's id, it is the subject of every delivery."""
MAX_EVENT_CHARS = 4000
_MARKUP = re.compile(r"[\\`*_\[\]<>#|~&!]")


@feature.on(RunEnded)
def _deliver(tx: Tx, event: RunEnded) -> None:
    run = event.run
    bot = bot_of(tx, run) if run.kind == BOT_KIND else None
    if bot is None:
        return
    progress.refresh(tx, run)
    origins.tell_agent(tx, run)
    if run.state in (runs.State.CANCELLED, runs.State.SKIPPED):
        return
    subject = f"{RESULT}:{run.id}"
    posted = origins.post_outcome(tx, run, RESULT, bot.creator_id, subject=subject)
    if bot.webhook:
        webhooks.post(tx, bot, run, subject)
    if run.state == runs.State.COMPLETED:
        if bot.address and bot.address not in posted:
            later: dict[str, Any] = {"priority": outbox.Priority.POST, "subject": subject, "reader_id": bot.creator_id}
            outbox.post(tx, bot.address, RESULT, {"run": run.id}, **later)
        if bot.table_ref:
            _try(tx, bot, run, Phrase("the table {ref}", "la tabla {ref}", ref=bot.table_ref), _to_table)
        if bot.email:
            _try(tx, bot, run, Phrase.literal(", ".join(bot.email)), _by_mail)
    found = str(runs.reason_of(run) or orjson.dumps(run.output).decode())[:MAX_EVENT_CHARS]
    about = {"bot": bot_ref(bot.id), "run": run_ref(run.id), "state": run.state}
    tx.emit(Happened(f"bot:{bot_ref(bot.id)}", f"{bot.name}: {found}", about))


@feature.on(NoticeFailed)
def _account_for_it(tx: Tx, event: NoticeFailed) -> None:
    kind, _, number = (event.notice.subject or "").partition(":")
    if kind != RESULT:
        return
    where = Phrase.literal(event.notice.address.removeprefix(f"{posting.MAIL}:"))
    if channel_of(event.notice.address) == webhooks.WEBHOOK:
        webhooks.note_delay(tx, int(number), None)
        where = Phrase("the webhook", "su webhook")
    _warn(tx, tx.get(Run, int(number)), where, event.reason)


def _try(tx: Tx, bot: Bot, run: Run, where: Phrase, deliver: Callable[[Tx, Bot, Run], None]) -> None:
    try:
        with tx.savepoint():
            deliver(tx, bot, run)
    except Refusal as refusal:
        _warn(tx, run, where, refusal.phrase)
    except Exception:  # The work on the site is done, and must not be reported as failed.
        log.exception("delivery.crashed", run=run.id)
        _warn(tx, run, where, unexpected().phrase)


def _warn(tx: Tx, run: Run, where: Phrase, cause: Phrase) -> None:
    warning = Phrase(
        "The result did not reach {where}. {cause}",
        "El resultado no llegó a {where}. {cause}",
        where=where,
        cause=cause,
    )
    runs.warn(tx, run, warning)
    progress.refresh(tx, run)
    if bot := bot_of(tx, run):
        line = Phrase("{ref} · {name}: {w}", "{ref} · {name}: {w}", ref=run_ref(run.id), name=bot.name, w=warning)
        for member in origins.keepers(tx, bot.creator_id):
            outbox.tell(tx, member, line)


def _values(bot: Bot, run: Run) -> dict[str, Any]:
    return {**(run.input["inputs"] if bot.include_inputs else {}), **run.output}


def _to_table(tx: Tx, bot: Bot, run: Run) -> None:
    """Values go to the columns of their names. The row that the run came from is filled in, if it is of this table."""
    writer = Caller(tx.get(Member, bot.table_writer_id), Via.JOB, run=run)
    table, locale = neighbours.ask(tx, writer, "tables.get", table=bot.table_ref), members.locale_of(tx, None)
    columns = {key_of(column["name"]): column["name"] for column in table["columns"]}
    values = _values(bot, run)
    cells = {columns[key_of(name)]: _cell(locale, value) for name, value in values.items() if key_of(name) in columns}
    if not cells:
        raise Refusal(
            Code.INVALID,
            "It has none of these columns: {names}.",
            "No tiene ninguna de estas columnas: {names}.",
            names=", ".join(values),
        )
    row = run.input.get("row")
    if row and row["table"] in (table["id"], table["name"]):
        neighbours.ask(tx, writer, "rows.update", row=row["id"], values=cells)
    else:
        rest = _as_markdown(locale, {name: value for name, value in values.items() if key_of(name) not in columns})
        neighbours.ask(tx, writer, "rows.add", table=table["id"], values=cells, body=rest or None)


def _cell(locale: Locale, value: Any) -> Any:
    if wording.is_file(value) and value["url"].startswith("http"):
        return value["url"]
    return wording.of_value(locale, value) if isinstance(value, dict | list) else value


def _by_mail(tx: Tx, bot: Bot, run: Run) -> None:
    _ = members.locale_of(tx, tx.get(Member, bot.creator_id))
    downloads = reports.report_of(tx, _, run).files
    posting.post(
        tx,
        bot.email,
        _("Result of “{name}” ({ref})", "Resultado de «{name}» ({ref})", name=bot.name, ref=run_ref(run.id)),
        _as_markdown(_, _values(bot, run)) or _("Done.", "Hecho."),
        reports.fitting(downloads, letters.MAX_ATTACHED_BYTES),
        subject_key=f"{RESULT}:{run.id}",
    )


def _as_markdown(locale: Locale, values: dict[str, Any]) -> str:
    """A page's words stay words."""

    def plain(text: str) -> str:
        return _MARKUP.sub(r"\\\g<0>", text).replace("\n", "; ")

    return "\n".join(f"- {plain(name)}: {plain(wording.of_value(locale, value))}" for name, value in values.items())
