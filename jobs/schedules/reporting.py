"""Decides what a job's run has to say at its address: its result, what changed, its error, or nothing."""

import re
from collections import Counter
from typing import Any

import orjson

from engine.kernel import outbox, runs
from engine.kernel.addresses import place_of
from engine.kernel.catalog import Feature
from engine.kernel.events import Happened, RunEnded
from engine.kernel.phrases import Phrase
from engine.kernel.tx import Tx
from engine.kernel.vault import digest
from jobs.schedules import patterns, timers, working
from jobs.schedules.finding import job_ref
from storage.tables import Run
from storage.tables.jobs import Job, JobOutput

feature = Feature()

POST = "job_post"
LATE_AFTER_S = 90
MAX_ERROR_CHARS = 1500
MAX_EVENT_CHARS = 4000


@feature.on(RunEnded)
def _report(tx: Tx, event: RunEnded) -> None:
    run = event.run
    job = tx.find(Job, id=run.input["job"]) if run.kind == working.KIND else None
    if job is None:
        return
    news: dict[str, Any] = {}
    if run.state == runs.State.COMPLETED:
        news = _of_success(tx, job, run)
    elif run.state in (runs.State.FAILED, runs.State.TIMEOUT):
        news = _of_failure(tx, job, run)
    elif run.state == runs.State.SKIPPED and not (job.skipping or run.input.get("missed")):
        tx.update(job, skipping=True)
        news = {"skipped": run.reason}
    posts = bool(news) and job.notify != "never"
    if posts:
        _post(tx, job, run, news, job.address)
    origin = run.input.get("origin")
    if posts and origin and place_of(origin) == place_of(job.address):
        if origin != job.address:  # The same people read both, and its own thread may be far up the chat.
            _post(tx, job, run, news, origin)
    elif origin and run.state != runs.State.CANCELLED:
        outbox.say(tx, origin, _for_its_starter(job, run, posts), reader_id=run.input["by"])
    if news.keys() - {"skipped"}:
        found = news.get("text") or news.get("diff") or str(runs.reason_of(run) or "It works again.")
        ref = job_ref(job.id)
        tx.emit(Happened(f"job:{ref}", f"{job.name}: {found[:MAX_EVENT_CHARS]}", {"job": ref, "state": run.state}))
    if run.state != runs.State.SKIPPED:
        timers.tell_if_over(tx, job)


def _of_success(tx: Tx, job: Job, run: Run) -> dict[str, Any]:
    news: dict[str, Any] = {"recovered": True} if job.failing else {}
    if job.failing:
        tx.update(job, failing=None)
    is_text = isinstance(run.output, str)
    text = run.output.rstrip() if is_text else orjson.dumps(run.output, option=orjson.OPT_INDENT_2).decode()
    if job.message and not text:
        return news
    if job.notify == "change":
        if job.pattern:
            status = text.splitlines()[:1] if job.verb == "pages.read" else []
            text = "\n".join([*status, *patterns.lines_matching(job.pattern, text)])
        last = tx.find(JobOutput, job_id=job.id)
        if last and last.text != text:
            news |= {"text": text} if job.message else {"diff": _difference(last.text, text)}
    elif text and (job.notify != "match" or patterns.lines_matching(job.pattern or "", text)):
        news |= {"text": text} | ({} if is_text else {"verb": run.input["verb"], "result": run.output})
    if job.message or job.notify == "change":
        tx.put(JobOutput, job_id=job.id, text=text)
    return news


def _of_failure(tx: Tx, job: Job, run: Run) -> dict[str, Any]:
    """An error that differs only in its numbers, such as times and ids, is the same one. Who asks, hears."""
    output = run.output[-MAX_ERROR_CHARS:].strip() if isinstance(run.output, str) else ""
    error = digest(str(runs.reason_of(run)) + re.sub(r"\b[0-9a-f]{8,}\b|\d+", "", output))
    if error == job.failing and not (run.input.get("by") or run.retry_of):
        return {}
    tx.update(job, failing=error)
    return {"error": run.reason, "output": output}


def _difference(before: str, after: str) -> str:
    """The lines that went and came. Counting them takes linear time, which aligning them would not."""
    old, new = (Counter(filter(str.strip, text.splitlines())) for text in (before, after))
    lines = [f"- {line}" for line in (old - new).elements()] + [f"+ {line}" for line in (new - old).elements()]
    return "\n".join(lines) or after


def _post(tx: Tx, job: Job, run: Run, news: dict[str, Any], to: str) -> None:
    due = run.input.get("scheduled_for")
    late = {"due": due} if due and (run.started_at or tx.now) - due > LATE_AFTER_S else {}
    about = {"job": job.id, "name": job.name, "run": run.id, "monitor": bool(job.expires_at), "form": _form(job)}
    outbox.post(
        tx,
        to,
        POST,
        about | late | news,
        priority=outbox.Priority.POST,
        # What somebody asked for, with inputs of its own, is not replaced by the next run's result.
        fold=f"job:{job.id}:{'skipped' in news}" if due else None,
        under=job.under,
        reader_id=job.member_id,
        sender_id=job.member_id,
    )


def _form(job: Job) -> str:
    return "markdown" if job.message else "reminder" if job.verb == "reminders.say" else "plain"


def _for_its_starter(job: Job, run: Run, posted: bool) -> Phrase:
    ref = job_ref(job.id)
    if run.state != runs.State.COMPLETED:
        return Phrase(
            "{ref} failed. See: /job history {ref}", "{ref} ha fallado. Mira: /programa historial {ref}", ref=ref
        )
    if posted:
        return Phrase(
            "{ref} ran, and posted to {to}.", "{ref} se ha ejecutado y ha publicado en {to}.", ref=ref, to=job.address
        )
    return Phrase("{ref} ran, and had nothing to post.", "{ref} se ha ejecutado y no tenía nada que publicar.", ref=ref)
