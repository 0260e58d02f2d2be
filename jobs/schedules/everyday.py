"""Jobs made in one line. Reminders and watched pages only call a verb, so they need no model."""

import re
from typing import Annotated, Any

from pydantic import StringConstraints

from engine.agents.model import NOT_CONFIGURED, Model
from engine.kernel import timing
from engine.kernel.catalog import Feature
from engine.kernel.phrases import shortened
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission
from engine.kernel.values import Name, Zone
from engine.kernel.verbs import IN_PERSON, Call, Effect, Errand, Stakes, Via
from engine.tools.web import verbs as web
from engine.tools.web.addresses import target_of
from jobs.schedules import calendars, drafts, firing, timers
from jobs.schedules.defining import Count, JobName, NotifyName, Pattern, When
from jobs.schedules.finding import State
from jobs.schedules.views import JobSummary, summary_of
from storage.tables.jobs import Job

feature = Feature()

MAX_NAME_CHARS = 60
_OF_A_WATCH = ("name_key", "creator_id", "member_id", "address", "verb", "pattern")
Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4000)]


def _when_and_what(call: Call, line: str, zone: str | None = None) -> tuple[str, str]:
    schedule, text = timing.split(line, now=call.tx.now, zone=zone or calendars.zone_for(call))
    if not text:
        raise Refusal(
            Code.INVALID,
            "That says when, but not what. For example: tomorrow at 9 call the bank",
            "Eso dice cuándo, pero no qué. Por ejemplo: mañana a las 9 llamar al banco",
        )
    return schedule.text, text


def _instruction(call: Call, text: str, **more: Any) -> drafts.Draft:
    when, message = _when_and_what(call, text, more["timezone"])
    name = more.pop("name") or shortened(message, MAX_NAME_CHARS)
    return drafts.draft(call, {"name": name, "schedule": when, "message": message, **more})


@feature.verb("jobs.instruct", needs=Permission.CRONJOB_CREATE, effect=Effect.REVERSIBLE, callers=IN_PERSON)
def instruct(
    call: Call,
    text: Words,
    name: JobName | None = None,
    agent: Name | None = None,
    to: Name | None = None,
    notify: NotifyName | None = None,
    pattern: Pattern | None = None,
    timezone: Zone | None = None,
    until: When | None = None,
    max_runs: Count | None = None,
    model: Name | None = None,
) -> JobSummary:
    """Make a job from one line that says when, and what the agent is to do."""
    if not call.tx.kernel.part(Model).configured:
        raise Refusal.of(Code.UNAVAILABLE, NOT_CONFIGURED)
    return summary_of(call, drafts.save(call, _instruction(**locals()).job))


def _reminder(call: Call, text: str, when: str | None, to: str | None) -> drafts.Draft:
    when, text = (when, text) if when else _when_and_what(call, text)
    action = {"verb": "reminders.say", "args": {"text": text}}
    return drafts.draft(call, {"name": shortened(text, MAX_NAME_CHARS), "schedule": when, "to": to, **action})


@feature.verb(
    "reminders.create",
    needs=Permission.CRONJOB_CREATE,
    effect=lambda call, text, when, to: _reminder(call, text, when, to).stakes,
    featured=True,
)
def remind(call: Call, text: Words, when: When | None = None, to: Name | None = None) -> JobSummary:
    """Post this text at a time or on a schedule, in everyday words or ISO 8601.

    With no `when`, it is read from the start or the end of the text.
    """
    return summary_of(call, drafts.save(call, _reminder(call, text, when, to).job))


@feature.verb("reminders.say", needs=None, effect=Effect.READ, callers=frozenset({Via.JOB}))
def say(call: Call, text: Words) -> str:
    """Return the text, for its job to post."""
    return text


def _watch(call: Call, url: str, every: str, pattern: str | None, to: str | None) -> drafts.Draft:
    url = f"https://{url}" if "." in url and "://" not in url else url
    name = shortened(target_of(url).url.partition("://")[2].rstrip("/"), MAX_NAME_CHARS)
    schedule = f"every {every}" if re.fullmatch(r"[\d.,]+ ?[^\W\d]+", every) else every
    action: dict[str, Any] = {"verb": "pages.read", "args": {"url": url}, "notify": "change", "pattern": pattern}
    new = drafts.draft(call, {"name": name, "schedule": schedule, "to": to, **action})
    alike = call.tx.find_all(Job, listing="current", **{column: getattr(new.job, column) for column in _OF_A_WATCH})
    earlier = next((job for job in alike if job.args == new.job.args), None)
    return drafts.draft(call, {"schedule": schedule}, of=earlier) if earlier else new


@feature.verb(
    "pages.watch",
    needs=Permission.CRONJOB_CREATE,
    effect=lambda call, url, every, pattern, to: _watch(call, url, every, pattern, to).stakes,
)
def watch(
    call: Call, url: web.Url, every: When = "1h", pattern: Pattern | None = None, to: Name | None = None
) -> JobSummary:
    """Post what changes in a page's status or text, until it is stopped. `pattern` picks the lines that count.

    Asking for the same watch again only sets how often, and resumes it.
    """
    draft = _watch(call, url, every, pattern, to).job
    job = drafts.save(call, draft)
    if draft.id is None:
        firing.start(call.tx, job, {})  # The baseline is the page as it is now.
    elif job.state == State.PAUSED:
        job = timers.arm(call.tx, call.tx.update(job, state=State.ACTIVE))
    return summary_of(call, job)


def _of_reading(call: Call, url: str) -> Stakes:
    """A job's URL was judged when the job was made."""
    return Stakes(Effect.READ) if call.caller.via == Via.JOB else web.stakes_of(call, url, "GET", None, None)


@feature.verb("pages.read", needs=Permission.TOOL_USE, effect=_of_reading)
async def read(errand: Errand, url: web.Url) -> str:
    """Get a page's status and readable text, for a job or a monitor to compare."""
    page = await web.request(errand, url)
    return f"HTTP {page.status}\n{page.text}"
