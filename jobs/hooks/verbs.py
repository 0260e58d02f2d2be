"""The verbs that make, change and delete hooks."""

import secrets
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import StringConstraints
from sqlmodel import col

from engine.kernel import gate, members
from engine.kernel.addresses import place_of
from engine.kernel.catalog import Feature
from engine.kernel.events import AddressMoved, Happened
from engine.kernel.phrases import Phrase, folded, shortened
from engine.kernel.refs import number_in
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission, is_admin
from engine.kernel.tx import Tx
from engine.kernel.values import PAGE_SIZE, Cursor, Limit, Name, Names, Page, Switch, page_of
from engine.kernel.verbs import NO_AGENT, Call, Effect, Stakes
from engine.tools.messages import destinations
from jobs.hooks.receiving import hook_ref
from storage.tables import Member
from storage.tables.jobs import Hook, Job

feature = Feature()

HookName = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=60)]


@dataclass(frozen=True)
class HookView:
    id: str
    name: str
    url: str
    to: str | None
    starts: str | None
    runbooks: list[str]
    member: str


@dataclass(frozen=True)
class NewHook(HookView):
    token: str


@feature.verb(
    "hooks.create", needs=Permission.HOOK_MANAGE, effect=Effect.REVERSIBLE, callers=NO_AGENT, private=True, secret=True
)
def create(
    call: Call,
    name: HookName,
    to: Name | None = None,
    post: Switch | None = None,
    runbooks: Names | None = None,
    message: Annotated[str, StringConstraints(max_length=20_000)] | None = None,
    agent: Name | None = None,
    job: Name | None = None,
    bot: Name | None = None,
) -> NewHook:
    """Make a URL that takes JSON, with a token that is shown once. What it gets is posted to `to`.

    `runbooks` are jobs that its alerts offer as buttons. It can instead start a `job`, a `bot`, or an `agent`
    with a `message`: they get the payload as data, and its `inputs` field as their inputs. `post` says whether
    it posts too; one that does neither only wakes the tasks that wait for it.
    """
    tx, address = call.tx, destinations.address_of(call, to) if to else destinations.default_for(call)
    if sum(map(bool, (message, job, bot))) > 1 or (agent and not message):
        raise Refusal(
            Code.INVALID,
            "A hook starts one thing: a `job`, a `bot`, or an `agent` with a `message`.",
            "Un hook inicia una sola cosa: un `job`, un `bot` o un `agent` con un `message`.",
        )
    if message:
        job = _id_from(call, "jobs.create", name=name, message=message, agent=agent, to=address)
    starts: dict[str, Any] = {}
    if job:
        starts = {"verb": "jobs.run", "args": {"job": _id_from(call, "jobs.get", job=job)}}
    if bot:
        starts = {"verb": "bots.run", "args": {"bot": _id_from(call, "bots.get", bot=bot)}}
    token = f"rlv_{secrets.token_urlsafe(32)}"
    hook = tx.insert(
        Hook,
        name=name,
        member_id=call.member.id,
        sealed_token=tx.kernel.vault.seal(token),
        address=address if post or (post is None and not starts) else None,
        runbooks=_job_ids(call, runbooks or []),
        created_at=tx.now,
        **starts,
    )
    if message:
        tx.update_where(Job, {"id": number_in(job or "", "J")}, under=_topic_of(hook))
    return NewHook(**vars(_view(tx, hook)), token=token)


@feature.verb("hooks.edit", needs=Permission.HOOK_MANAGE, effect=Effect.REVERSIBLE, callers=NO_AGENT, private=True)
def edit(call: Call, hook: Name, runbooks: Names | None = None, to: Name | None = None) -> HookView:
    """Change where a hook posts, or its `runbooks`, which "none" takes away. Its URL and token stay."""
    found = named(call, hook)
    if to:
        found = call.tx.update(found, address=destinations.address_of(call, to))
    if runbooks is not None:
        found = call.tx.update(found, runbooks=_job_ids(call, runbooks))
    return _view(call.tx, found)


@feature.verb("hooks.list", needs=Permission.HOOK_MANAGE, effect=Effect.READ, private=True)
def list_(call: Call, limit: Limit = PAGE_SIZE, cursor: Cursor = "0") -> Page[HookView]:
    """List your inbound webhooks. Admins see everyone's. Only a person can make one, with /hook create NAME."""
    own = [] if is_admin(call.member) else [col(Hook.member_id) == call.member.id]
    rows = call.tx.select(Hook, col(Hook.id) > int(cursor), *own, limit=limit + 1)
    return page_of(rows, limit, lambda hook: _view(call.tx, hook), lambda hook: hook.id)


@feature.verb("hooks.get", needs=Permission.HOOK_MANAGE, effect=Effect.READ)
def get(call: Call, hook: Name) -> HookView:
    """Get a hook, without its token."""
    return _view(call.tx, named(call, hook, readers_too=True))


def _of_deleting(call: Call, hook: str) -> Stakes:
    name = named(call, hook).name
    return Stakes(Effect.IRREVERSIBLE, Phrase("Delete the hook “{name}”", "Eliminar el hook «{name}»", name=name))


@feature.verb("hooks.delete", needs=Permission.HOOK_MANAGE, effect=_of_deleting)
def delete(call: Call, hook: Name) -> HookView:
    """Delete a hook, with its alerts. Its URL stops working, and the job that its `message` made is archived."""
    found = named(call, hook)
    call.tx.delete(Hook, id=found.id)
    call.tx.emit(Happened(_topic_of(found), "The hook was deleted.", {"closed": True}))
    return _view(call.tx, found)


@feature.on(AddressMoved)
def _follow_the_group(tx: Tx, event: AddressMoved) -> None:
    tx.update_where(Hook, {"address": event.old}, address=event.new)


def _id_from(call: Call, verb: str, **args: Any) -> str:
    """Also checks that the caller may reach it."""
    outcome = gate.submit(call.tx, call.caller, verb, args)
    assert isinstance(outcome, gate.Done)
    return str(outcome.result["id"])


def _job_ids(call: Call, refs: list[str]) -> list[int | None]:
    named = [ref for ref in refs if folded(ref) not in ("none", "ninguno")]
    return [number_in(_id_from(call, "jobs.get", job=ref), "J") for ref in named]


def _topic_of(hook: Hook) -> str:
    return f"hook:{hook_ref(hook.id)}"


def named(call: Call, ref: str, *, readers_too: bool = False) -> Hook:
    hooks = call.tx.find_all(Hook, id=number_in(ref, "H"))
    hooks = hooks or [hook for hook in call.tx.find_all(Hook) if folded(hook.name) == folded(ref)]
    found = [hook for hook in hooks if is_open_to(call, hook, readers_too)]
    if len(found) > 1:
        raise Refusal(
            Code.INVALID,
            "Several hooks are called “{name}”. Say which: {refs}.",
            "Hay varios hooks que se llaman «{name}». Indica cuál: {refs}.",
            name=found[0].name,
            refs=", ".join(hook_ref(hook.id) for hook in found[-10:]),
        )
    if not found:
        raise Refusal(
            Code.NOT_FOUND,
            "There is no hook “{ref}” that you can reach here. /hook lists yours.",
            "Aquí no tienes ningún hook «{ref}». Con /hook ves los tuyos.",
            ref=shortened(ref, 60),
        )
    return found[0]


def is_open_to(call: Call, hook: Hook, readers_too: bool) -> bool:
    manages = hook.member_id == call.member.id or is_admin(call.member)
    if not readers_too:
        return manages
    if hook.address and not call.caller.private:  # Its alerts show only in the group that gets them.
        return place_of(hook.address) == place_of(call.caller.address or "")
    return manages or members.is_at(call.tx, call.member, hook.address or "")


def _view(tx: Tx, hook: Hook) -> HookView:
    ref = hook_ref(hook.id)
    url = f"{tx.kernel.config.public_url or ''}/hooks/in/{ref}"
    starts, runbooks = next(iter(hook.args.values()), None), [f"J-{job.id}" for job in runbooks_of(tx, hook)]
    return HookView(ref, hook.name, url, hook.address, starts, runbooks, tx.get(Member, hook.member_id).handle)


def runbooks_of(tx: Tx, hook: Hook) -> list[Job]:
    jobs = (tx.find(Job, id=job_id) for job_id in hook.runbooks)
    return [job for job in jobs if job and job.state != "archived"]
