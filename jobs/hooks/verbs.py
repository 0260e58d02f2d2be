import secrets
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

import orjson
from pydantic import StringConstraints
from sqlmodel import col

from engine.agents import inbox, prompt
from engine.kernel import gate, members, outbox
from engine.kernel.addresses import place_of
from engine.kernel.catalog import Feature
from engine.kernel.events import AddressMoved, Happened
from engine.kernel.phrases import Phrase, folded, shortened
from engine.kernel.refs import number_in
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission, is_admin
from engine.kernel.tx import Tx
from engine.kernel.values import PAGE_SIZE, Cursor, Limit, Name, Names, Page, Switch, local_time, moment_in, page_of
from engine.kernel.verbs import NO_AGENT, Call, Effect, Stakes, Via
from engine.tools.messages import destinations
from jobs.hooks import alerts
from jobs.hooks.payloads import State
from jobs.hooks.receiving import hook_ref
from storage.tables import Copy, Member
from storage.tables.jobs import Alert, Hook

feature = Feature()

HookName = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=60)]


@dataclass(frozen=True)
class HookView:
    id: str
    name: str
    url: str
    to: str | None
    starts: str | None
    member: str


@dataclass(frozen=True)
class NewHook(HookView):
    token: str


@dataclass(frozen=True)
class AlertView:
    id: str
    state: State
    title: str
    at: datetime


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
        runbooks=[number_in(_id_from(call, "jobs.get", job=runbook), "J") for runbook in runbooks or ()],
        created_at=tx.now,
        **starts,
    )
    return NewHook(**vars(_view(tx, hook)), token=token)


@feature.verb("hooks.list", needs=Permission.HOOK_MANAGE, effect=Effect.READ, private=True)
def list_(call: Call, limit: Limit = PAGE_SIZE, cursor: Cursor = "0") -> Page[HookView]:
    """List your hooks. Admins see everyone's."""
    own = [] if is_admin(call.member) else [col(Hook.member_id) == call.member.id]
    rows = call.tx.select(Hook, col(Hook.id) > int(cursor), *own, limit=limit + 1)
    return page_of(rows, limit, lambda hook: _view(call.tx, hook), lambda hook: hook.id)


@feature.verb("hooks.get", needs=Permission.HOOK_MANAGE, effect=Effect.READ)
def get(call: Call, hook: Name) -> HookView:
    """Get a hook, without its token."""
    return _view(call.tx, _named(call, hook, readers_too=True))


def _of_deleting(call: Call, hook: str) -> Stakes:
    name = _named(call, hook).name
    return Stakes(Effect.IRREVERSIBLE, Phrase("Delete the hook “{name}”", "Eliminar el hook «{name}»", name=name))


@feature.verb("hooks.delete", needs=Permission.HOOK_MANAGE, effect=_of_deleting)
def delete(call: Call, hook: Name) -> HookView:
    """Delete a hook, with its alerts. Its URL stops working."""
    found = _named(call, hook)
    call.tx.delete(Hook, id=found.id)
    call.tx.emit(Happened(f"hook:{hook_ref(found.id)}", "The hook was deleted."))
    return _view(call.tx, found)


@feature.verb("alerts.list", needs=Permission.HOOK_MANAGE, effect=Effect.READ)
def list_alerts(call: Call, hook: Name, limit: Limit = PAGE_SIZE, cursor: Cursor | None = None) -> Page[AlertView]:
    """List what a hook has reported, newest first."""
    found = _named(call, hook, readers_too=True)
    where = [col(Alert.hook_id) == found.id, col(Alert.state) != State.STORM]
    where += [col(Alert.id) < int(cursor)] if cursor else []
    rows = call.tx.select(Alert, *where, order_by=[col(Alert.id).desc()], limit=limit + 1)
    return page_of(rows, limit, lambda alert: _alert_view(call, alert), lambda alert: alert.id)


@feature.verb("alerts.get", needs=Permission.HOOK_MANAGE, effect=Effect.READ)
def get_alert(call: Call, alert: Name) -> AlertView:
    """Get one alert."""
    return _alert_view(call, _alert(call, alert))


@feature.verb("alerts.acknowledge", needs=Permission.HOOK_MANAGE, effect=Effect.REVERSIBLE, callers=NO_AGENT)
def acknowledge(call: Call, alert: Name) -> AlertView:
    """Say that you are on it. It is not brought up again while it lasts."""
    found = _alert(call, alert)
    return _changed(call, found, acknowledged_by=found.acknowledged_by or call.member.id)


@feature.verb("alerts.snooze", needs=Permission.HOOK_MANAGE, effect=Effect.REVERSIBLE, callers=NO_AGENT)
def snooze(call: Call, alert: Name, until: Name = "4h") -> AlertView:
    """Post nothing new about an alert until then, even if it resolves and fires again."""
    zone = members.locale_of(call.tx, call.member).zone
    return _changed(call, _alert(call, alert), snoozed_until=moment_in(until, now=call.tx.now, zone=zone))


@feature.verb("alerts.ask", needs=Permission.AGENT_RUN, effect=Effect.REVERSIBLE, callers=frozenset({Via.CHAT}))
def ask(call: Call, alert: Name) -> AlertView:
    """Have the agent of this chat look into an alert."""
    tx, caller, found = call.tx, call.caller, _alert(call, alert)
    inside = tx.select(Alert, col(Alert.storm_id) == found.id, limit=50) or [found]
    data = orjson.dumps([{"state": each.state, **each.content} for each in inside]).decode()
    words = members.locale_of(tx, call.member)(
        "What does this alert mean, and what should we do?", "¿Qué significa esta alerta y qué deberíamos hacer?"
    )
    blocks = [prompt.tagged("data", data, of="an alert"), prompt.tagged("message", words, **{"from": call.member.name})]
    conversation = tx.update(inbox.conversation_at(tx, caller.address or ""), private=caller.private)
    card = tx.find(Copy, subject=alerts.subject_of(found), address=caller.address)
    inbox.deliver(tx, conversation.id, call.member.id, blocks, message_id=card.message_id if card else None)
    return _alert_view(call, found)


@feature.on(AddressMoved)
def _follow_the_group(tx: Tx, event: AddressMoved) -> None:
    tx.update_where(Hook, {"address": event.old}, address=event.new)


def _id_from(call: Call, verb: str, **args: Any) -> str:
    """Also checks that the caller may reach it."""
    outcome = gate.submit(call.tx, call.caller, verb, args)
    assert isinstance(outcome, gate.Done)
    return str(outcome.result["id"])


def _named(call: Call, ref: str, *, readers_too: bool = False) -> Hook:
    hooks = call.tx.find_all(Hook, id=number_in(ref, "H"))
    hooks = hooks or [hook for hook in call.tx.find_all(Hook) if folded(hook.name) == folded(ref)]
    found = [hook for hook in hooks if _is_open_to(call, hook, readers_too)]
    if len(found) != 1:
        raise Refusal(
            Code.NOT_FOUND,
            "No single hook that you can reach here is “{ref}”. /hook lists yours, with their ids.",
            "Aquí no tienes un único hook «{ref}». Con /hook ves los tuyos y sus identificadores.",
            ref=shortened(ref, 60),
        )
    return found[0]


def _is_open_to(call: Call, hook: Hook, readers_too: bool) -> bool:
    manages = hook.member_id == call.member.id or is_admin(call.member)
    if not readers_too:
        return manages
    if hook.address and not call.caller.private:  # Its alerts show only in the group that gets them.
        return place_of(hook.address) == place_of(call.caller.address or "")
    return manages or members.is_at(call.tx, call.member, hook.address or "")


def _alert(call: Call, ref: str) -> Alert:
    alert = call.tx.find(Alert, id=number_in(ref, "E"))
    if alert is None or not _is_open_to(call, call.tx.get(Hook, alert.hook_id), True):
        raise Refusal(
            Code.NOT_FOUND,
            "There is no alert {ref} that you can reach here.",
            "Aquí no tienes ninguna alerta {ref}.",
            ref=shortened(ref, 30),
        )
    return alert


def _changed(call: Call, alert: Alert, **values: Any) -> AlertView:
    """What is done to a storm is done to all that it holds."""
    call.tx.update_where(Alert, {"storm_id": alert.id}, **values)
    outbox.refresh(call.tx, alerts.subject_of(alert), alerts.CARD, {"alert": alert.id})
    return _alert_view(call, call.tx.update(alert, **values))


def _view(tx: Tx, hook: Hook) -> HookView:
    ref = hook_ref(hook.id)
    url = f"{tx.kernel.config.public_url or ''}/hooks/in/{ref}"
    return HookView(
        ref, hook.name, url, hook.address, next(iter(hook.args.values()), None), tx.get(Member, hook.member_id).handle
    )


def _alert_view(call: Call, alert: Alert) -> AlertView:
    title = alert.content.get("title") or shortened(alert.content.get("raw", ""), 80)
    zone = members.locale_of(call.tx, call.member).zone
    return AlertView(f"E-{alert.id}", State(alert.state), title, local_time(alert.changed_at, zone))
