"""The verbs of flows."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Annotated, Any

from pydantic import Field, StringConstraints
from sqlmodel import col

from engine.kernel import audiences, outbox, runs
from engine.kernel.catalog import Feature
from engine.kernel.phrases import Phrase
from engine.kernel.refs import run_ref
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission
from engine.kernel.values import PAGE_SIZE, Cursor, Limit, Name, Names, Page, Switch, page_of
from engine.kernel.verbs import Call, Effect, Scope, Stakes, Via, reviewed_for_agents
from engine.tools.runs.verbs import stored_file
from jobs.browser import starting, variables
from jobs.browser.captures import Captures
from jobs.browser.finding import Title, bot_named, flow_named, flow_ref, is_none, naming
from jobs.browser.flows import extracting
from storage.prepared import defaults_of, snapshot
from storage.tables.bots import Bot, Flow

feature = Feature()

MAX_OFFERED = 10
Fields = Annotated[Captures, Field(min_length=1)]
Cleanup = Annotated[str, StringConstraints(strip_whitespace=True, max_length=5000)]
Path = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]


@dataclass(frozen=True)
class FlowView:
    id: str
    name: str
    fields: list[dict[str, Any]]
    cleanup: str
    review: bool
    bot: str | None
    """Its name."""


@dataclass(frozen=True)
class Offer:
    file: str
    name: str
    flows: dict[str, str]
    """Names, by id."""


@feature.verb(
    "flows.create", needs=Permission.BOT_MANAGE, effect=reviewed_for_agents(Phrase("Create a flow", "Crear un flujo"))
)
def create(
    call: Call,
    name: Title,
    fields: Fields,
    cleanup: Cleanup = "",
    review: Switch = True,
    bot: Name | None = None,
    reviewers: Names | None = None,
) -> FlowView:
    """Create a flow, which extracts typed `fields` from a PDF or an image and starts a `bot` with them.

    `cleanup` says in plain words how to tidy the values. With `review`, a person first approves or corrects them:
    whoever gave the document, or else the `reviewers` (members, roles or addresses). A field fills the bot's
    variable of the same name.
    """
    given = locals()
    made = defaults_of(Flow) | {"creator_id": call.member.id, "created_at": call.tx.now}
    return _view(call, call.tx.insert(Flow, **made | _changes(call, given, snapshot(Flow, made))))


@feature.verb(
    "flows.edit", needs=Permission.BOT_MANAGE, effect=reviewed_for_agents(Phrase("Change a flow", "Cambiar un flujo"))
)
def edit(
    call: Call,
    flow: Name,
    name: Title | None = None,
    fields: Fields | None = None,
    cleanup: Cleanup | None = None,
    review: Switch | None = None,
    bot: Name | None = None,
    reviewers: Names | None = None,
) -> FlowView:
    """Change a flow. What is not given stays, and "none" takes away its bot or its reviewers."""
    given = locals()
    found = flow_named(call.tx, flow)
    return _view(call, call.tx.update(found, **{"name": found.name} | _changes(call, given, found)))


@feature.verb("flows.delete", needs=Permission.BOT_MANAGE, effect=Effect.IRREVERSIBLE)
def delete(call: Call, flow: Name) -> FlowView:
    """Delete a flow, and cancel its runs. Its bot stays."""
    tx, found = call.tx, flow_named(call.tx, flow)
    for run in extracting.unfinished(tx, found):
        runs.cancel(tx, run, Phrase("Its flow was deleted.", "Se eliminó su flujo."))
    tx.delete(Flow, id=found.id)
    return _view(call, found)


@feature.verb("flows.list", needs=Permission.BOT_RUN, effect=Effect.READ)
def list_(call: Call, limit: Limit = PAGE_SIZE, cursor: Cursor = "0") -> Page[FlowView]:
    """List the flows, which extract fields from a document and start a browser bot with them."""
    rows = call.tx.select(Flow, col(Flow.id) > int(cursor), limit=limit + 1)
    return page_of(rows, limit, partial(_view, call), lambda flow: flow.id)


@feature.verb("flows.get", needs=Permission.BOT_RUN, effect=Effect.READ)
def get(call: Call, flow: Name) -> FlowView:
    """Get a flow's definition."""
    return _view(call, flow_named(call.tx, flow))


@feature.verb("flows.offer", needs=Permission.BOT_RUN, effect=Effect.READ, callers=frozenset({Via.CHAT}), audited=True)
def offer(call: Call, file: Name) -> Offer:
    """List the flows that a document can be given to."""
    flows = call.tx.select(Flow, order_by=[col(Flow.id).desc()], limit=MAX_OFFERED)
    return Offer(file, stored_file(call, file).name, {flow_ref(flow.id): flow.name for flow in reversed(flows)})


def _of_running(call: Call, flow: str, file: str) -> Stakes:
    found = flow_named(call.tx, flow)
    reading = Stakes(Effect.REVERSIBLE, files=partial(starting.read_files, call, [file]))
    if found.review or found.bot_id is None:
        return reading
    stakes = starting.stakes_of(call, call.tx.get(Bot, found.bot_id), [file])
    return replace(
        stakes,
        # Even a bot that only reads may upload the document, which by mail is a stranger's.
        effect=Effect.IRREVERSIBLE if call.caller.via == Via.JOB else stakes.effect,
        scope=Scope(
            f"{flow_ref(found.id)}:{found.bot_id}", Phrase("the flow “{name}”", "el flujo «{name}»", name=found.name)
        ),
    )


@feature.verb("flows.run", needs=Permission.BOT_RUN, effect=_of_running)
def run_(call: Call, flow: Name, file: Path) -> starting.Started:
    """Give a document to a flow. `file` is a workspace path, or an id such as F-12. The result comes as a notice."""
    tx, found = call.tx, flow_named(call.tx, flow)
    run = extracting.start(tx, call.caller, found, call.files()[0], call.purpose)
    if run.address and call.caller.via == Via.CHAT:
        reading = Phrase(
            "{ref} · {name}: reading the document…",
            "{ref} · {name}: leyendo el documento…",
            ref=run_ref(run.id),
            name=found.name,
        )
        outbox.say(tx, run.address, reading, reader_id=call.member.id)
    return starting.Started(run_ref(run.id), runs.State(run.state))


def _changes(call: Call, arguments: Mapping[str, Any], flow: Flow) -> dict[str, Any]:
    tx, given = call.tx, {name: value for name, value in arguments.items() if value is not None}
    values: dict[str, Any] = {name: given[name] for name in ("cleanup", "review") if name in given}
    if "name" in given:
        values |= naming(tx, Flow, given["name"], flow)
    if "fields" in given:
        values["fields"] = list(map(asdict, given["fields"]))
        _require_no_files(values["fields"])
    if "reviewers" in given:
        values["reviewers"] = audiences.resolve(tx, [ref for ref in given["reviewers"] if not is_none(ref)]).rows()
    if "bot" in given:
        values["bot_id"] = None if is_none(given["bot"]) else bot_named(tx, given["bot"]).id
    after = vars(flow) | values
    if after["bot_id"]:
        _require_fed(tx.get(Bot, after["bot_id"]), after["fields"])
    return values


def _require_no_files(fields: list[dict[str, Any]]) -> None:
    for field in fields:
        _require_no_files(field["fields"] or [])
        if "file" in (field["type"], field["items"]):
            raise Refusal(
                Code.INVALID,
                "“{name}” cannot be a file. The bot is given the document itself, to upload if its mission says so.",
                "«{name}» no puede ser un archivo. El bot recibe el propio documento y lo sube si su misión lo pide.",
                name=field["name"],
            )


def _require_fed(bot: Bot, fields: list[dict[str, Any]]) -> None:
    if lacking := variables.lacking(bot, variables.from_upstream(bot, {field["name"]: True for field in fields})):
        raise Refusal(
            Code.INVALID,
            "The bot “{name}” needs {names}, which the flow does not extract. Add that to its fields.",
            "El bot «{name}» necesita {names}, y el flujo no lo extrae. Añádelo a sus campos.",
            name=bot.name,
            names=", ".join(item["name"] for item in lacking),
        )


def _view(call: Call, flow: Flow) -> FlowView:
    bot = call.tx.find(Bot, id=flow.bot_id)
    return FlowView(flow_ref(flow.id), flow.name, flow.fields, flow.cleanup, flow.review, bot.name if bot else None)
