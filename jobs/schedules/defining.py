"""The verbs that create and change jobs and monitors."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, JsonValue, StringConstraints

from engine.kernel.catalog import Feature
from engine.kernel.inputs import Inputs
from engine.kernel.phrases import folded
from engine.kernel.roles import Permission
from engine.kernel.values import Name, Names, Switch, Zone
from engine.kernel.verbs import Call, Stakes
from engine.tools.files.verbs import FilePath
from jobs.schedules import drafts, finding
from jobs.schedules.views import JobSummary, Notify, summary_of
from jobs.signatures import taking

feature = Feature()

_IN_SPANISH = {"siempre": "always", "cambio": "change", "cambios": "change", "coincide": "match", "nunca": "never"}

JobName = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=80)]
When = Annotated[str, StringConstraints(strip_whitespace=True, max_length=200)]
Instruction = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=20_000)]
Pattern = Annotated[str, StringConstraints(max_length=500)]
NotifyName = Annotated[Notify, BeforeValidator(lambda word: _IN_SPANISH.get(folded(str(word)), folded(str(word))))]
Seconds = Annotated[float, Field(ge=2, le=6 * 3600)]
Count = Annotated[int, Field(ge=0, le=10**9)]


def _of_a_new_job(call: Call, **arguments: Any) -> Stakes:
    return drafts.draft(call, arguments).stakes


def _of_a_new_monitor(call: Call, **arguments: Any) -> Stakes:
    return drafts.draft(call, arguments, monitor=True).stakes


def _of_an_edit(call: Call, job: str, **arguments: Any) -> Stakes:
    return drafts.draft(call, arguments, of=finding.named(call, job)).stakes


@feature.verb("jobs.create", needs=Permission.CRONJOB_CREATE, effect=_of_a_new_job, featured=True)
def create(
    call: Call,
    name: JobName,
    schedule: When | None = None,
    at: When | None = None,
    message: Instruction | None = None,
    script: Instruction | None = None,
    folder: FilePath | None = None,
    verb: Name | None = None,
    args: dict[str, JsonValue] | None = None,
    to: Name | None = None,
    notify: NotifyName | None = None,
    pattern: Pattern | None = None,
    timezone: Zone | None = None,
    until: When | None = None,
    max_runs: Count | None = None,
    agent: Name | None = None,
    model: Name | None = None,
    network: bool | None = None,
    secrets: Names | None = None,
    inputs: Inputs | None = None,
    confirm: Switch | None = None,
    timeout_s: Seconds | None = None,
) -> JobSummary:
    """Schedule (cron or words) a self-contained `message` for you, a `verb`, or a `script` (describe this first).

    Only a message has a model cost. `schedule` is cron, `every 10m`, hourly, daily, weekdays, weekly or everyday
    words; `at` is one time. With neither it is a runbook, started with jobs.run or by an alert's button.
    Tell the person the `when` and `next` that come back.
    The result goes to `to`, by default this chat. `notify`: always; change (the first result is a silent
    baseline, and a `pattern` picks the lines that count); match (only if a line has `pattern`); never.
    `script` is a shell command. First write its files in a workspace `folder` of their own: a frozen, read-only
    copy is its working folder. It keeps state in $STATE_DIR, and what it prints is posted. It has no network
    or `secrets` (names, as environment variables) unless an admin approves them, once. In it,
    `relevo-ask "question"` prints your answer; add `-` to pass standard input too. Only that costs anything.
    `inputs` are [{name, type, options, default}]. A script gets them as $INPUT_NAME; in `args`, a value that is
    exactly "{name}" is replaced. With `confirm`, each run asks first.
    """
    return summary_of(call, drafts.save(call, drafts.draft(call, locals()).job))


@feature.verb("monitors.create", needs=Permission.CRONJOB_CREATE, effect=_of_a_new_monitor, featured=True)
@taking(create, "schedule", "at", "until", *drafts.OF_SCRIPTS, "message", "verb", "args", "notify", "pattern")
def monitor(call: Call, name: JobName, **given: Any) -> JobSummary:
    """Check once later, or poll, speaking here only on a change. It ends in a day. For a page: verb pages.read.

    `until` gives it up to seven days. The other arguments are those of jobs.create. Polling a page, with args
    {"url": …}, costs nothing. Stop it with jobs.archive when it has served.
    """
    return summary_of(call, drafts.save(call, drafts.draft(call, given | {"name": name}, monitor=True).job))


@feature.verb("jobs.edit", needs=Permission.CRONJOB_EDIT, effect=_of_an_edit)
@taking(create)
def edit(call: Call, job: Name, **given: Any) -> JobSummary:
    """Change a job or a monitor. The arguments are those of jobs.create, and what is not given stays.

    "none" takes away a schedule or an `until`, and 0 a `max_runs`. Give `folder` to freeze a script's files anew.
    """
    return summary_of(call, drafts.save(call, drafts.draft(call, given, of=finding.named(call, job)).job))
