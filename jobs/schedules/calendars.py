"""The part of a job's definition that says when."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from engine.kernel import timing
from engine.kernel.phrases import folded
from engine.kernel.refusals import Code, Refusal
from engine.kernel.timing import Schedule
from engine.kernel.values import last_moment_in
from engine.kernel.verbs import Call
from storage.tables import Agent

MONITOR_LASTS_S = 86400
MONITOR_MOST_S = 7 * 86400
_AMOUNT = re.compile(r"\d+ ?(s|m|min|h|d)", re.IGNORECASE)
_NONE = ("", "none", "never", "ninguno", "nunca")


@dataclass(frozen=True)
class Pace:
    min_interval_s: float


def zone_for(call: Call, agent_id: str | None = None) -> str:
    """A time that a member types is in their zone."""
    agent = call.tx.get(Agent, agent_id) if agent_id else call.caller.agent
    return call.member.timezone or (agent and agent.timezone) or call.tx.kernel.config.locale.zone


def timing_of(call: Call, given: Mapping[str, Any], values: Mapping[str, Any], *, monitor: bool) -> dict[str, Any]:
    now, schedule = call.tx.now, Schedule.load(values["schedule"]) if values["schedule"] else None
    retimed = given.keys() & {"schedule", "at"}
    zone = (
        given.get("timezone")
        or (retimed and call.member.timezone)
        or values["timezone"]
        or zone_for(call, values["agent_id"])
    )
    if len(retimed) > 1:
        raise Refusal(Code.INVALID, "Give `schedule` or `at`, not both.", "Indica `schedule` o `at`, pero no los dos.")
    if retimed:
        text = given.get("schedule", given.get("at"))
        if "schedule" in given and schedule and schedule.text.startswith("every ") and _AMOUNT.fullmatch(text):
            text = f"every {text}"  # Or changing how often a page is watched would end the watching.
        schedule = None if folded(text) in _NONE else _read(call, text, zone, once="at" in given)
    until = values["until"]
    if "until" in given:
        until = None if folded(given["until"]) in _NONE else last_moment_in(given["until"], now=now, zone=zone)
    found = {
        "timezone": zone,
        "schedule": schedule.in_zone(zone).dump() if schedule else None,
        "until": until,
        "max_runs": given.get("max_runs", values["max_runs"]) or None,
    }
    first = schedule.in_zone(zone).after(now) if schedule else None
    if monitor or values["expires_at"]:
        until = found["expires_at"] = _expiry(values, until, first if retimed else None)
    if first and until and first > until and given.keys() & {"schedule", "at", "until"}:
        raise Refusal(
            Code.INVALID,
            "It would never run: its first time, {first:when}, is after its end, {until:when}.",
            "No llegaría a ejecutarse: su primera vez, el {first:when}, es posterior a su final, el {until:when}.",
            first=first,
            until=until,
        )
    return found


def _read(call: Call, text: str, zone: str, *, once: bool) -> Schedule:
    if once:
        timing.instant(text, now=call.tx.now, zone=zone)
    schedule, least = timing.read(text, now=call.tx.now, zone=zone), call.tx.kernel.part(Pace).min_interval_s
    if schedule.shortest_gap_s < least:
        raise Refusal(
            Code.INVALID,
            "That is too often: runs must be at least {least:number} s apart (RELEVO_MIN_INTERVAL_S).",
            "Es demasiado a menudo: entre ejecuciones deben pasar al menos {least:number} s (RELEVO_MIN_INTERVAL_S).",
            least=least,
        )
    return schedule


def _expiry(values: Mapping[str, Any], until: float | None, first: float | None) -> float:
    latest = values["created_at"] + MONITOR_MOST_S
    expires_at = until or max(values["expires_at"] or values["created_at"] + MONITOR_LASTS_S, first or 0)
    if expires_at > latest + 1:
        raise Refusal(
            Code.INVALID,
            "A monitor lasts at most seven days from its creation: until {latest:when}. For longer, make a job.",
            "Un monitor dura como mucho siete días desde que se crea: hasta el {latest:when}. Para más tiempo, "
            "crea una tarea programada.",
            latest=latest,
        )
    return float(min(expires_at, latest))
