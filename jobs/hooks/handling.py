"""The verbs with which people look at alerts and take them on."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import orjson
from sqlmodel import col

from engine.agents import inbox, prompt
from engine.kernel import members, outbox
from engine.kernel.catalog import Feature
from engine.kernel.phrases import shortened
from engine.kernel.refs import number_in
from engine.kernel.refusals import Code, Refusal
from engine.kernel.roles import Permission
from engine.kernel.values import PAGE_SIZE, Cursor, Limit, Name, Page, local_time, moment_in, page_of
from engine.kernel.verbs import NO_AGENT, Call, Effect, Via
from jobs.hooks import alerts
from jobs.hooks.payloads import State
from jobs.hooks.verbs import is_open_to, named, runbooks_of
from storage.tables import Copy
from storage.tables.jobs import Alert, Hook

feature = Feature()


@dataclass(frozen=True)
class AlertView:
    id: str
    state: State
    title: str
    at: datetime


@dataclass(frozen=True)
class AlertDetail(AlertView):
    since: datetime
    report: dict[str, Any]
    runbooks: list[str]
    """The jobs that its hook offers."""


@feature.verb("alerts.list", needs=Permission.HOOK_MANAGE, effect=Effect.READ)
def list_alerts(call: Call, hook: Name, limit: Limit = PAGE_SIZE, cursor: Cursor | None = None) -> Page[AlertView]:
    """List what a hook has reported, newest first."""
    found = named(call, hook, readers_too=True)
    where = [col(Alert.hook_id) == found.id, col(Alert.state) != State.STORM]
    where += [col(Alert.id) < int(cursor)] if cursor else []
    rows = call.tx.select(Alert, *where, order_by=[col(Alert.id).desc()], limit=limit + 1)
    return page_of(rows, limit, lambda alert: _alert_view(call, alert), lambda alert: alert.id)


@feature.verb("alerts.get", needs=Permission.HOOK_MANAGE, effect=Effect.READ)
def get_alert(call: Call, alert: Name) -> AlertDetail:
    """Get all that an alert says, and the runbooks that it offers."""
    return _detail(call, _alert(call, alert))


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
    data = orjson.dumps([_detail(call, each) for each in inside]).decode()
    words = members.locale_of(tx, call.member)(
        "What does this alert mean, and what should we do?", "¿Qué significa esta alerta y qué deberíamos hacer?"
    )
    blocks = [prompt.tagged("data", data, of="an alert"), prompt.tagged("message", words, **{"from": call.member.name})]
    conversation = tx.update(inbox.conversation_at(tx, caller.address or ""), private=caller.private)
    card = tx.find(Copy, subject=alerts.subject_of(found), address=caller.address)
    inbox.deliver(tx, conversation.id, call.member.id, blocks, message_id=card.message_id if card else None)
    return _alert_view(call, found)


def _alert(call: Call, ref: str) -> Alert:
    alert = call.tx.find(Alert, id=number_in(ref, "E"))
    if alert is None or not is_open_to(call, call.tx.get(Hook, alert.hook_id), True):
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


def _alert_view(call: Call, alert: Alert) -> AlertView:
    title = alert.content.get("title") or shortened(alert.content.get("raw", ""), 80)
    zone = members.locale_of(call.tx, call.member).zone
    return AlertView(f"E-{alert.id}", State(alert.state), title, local_time(alert.changed_at, zone))


def _detail(call: Call, alert: Alert) -> AlertDetail:
    tx, view = call.tx, _alert_view(call, alert)
    return AlertDetail(
        **vars(view),
        since=datetime.fromtimestamp(round(alert.created_at), view.at.tzinfo),
        report={name: value for name, value in alert.content.items() if value and name != "title"},
        runbooks=[f"J-{job.id} {job.name}" for job in runbooks_of(tx, tx.get(Hook, alert.hook_id))],
    )
