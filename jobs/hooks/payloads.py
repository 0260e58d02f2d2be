"""Reads a hook's payload as a report. Nothing in a payload is trusted to be there, or to be of its usual type."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import orjson

from engine.kernel.phrases import shortened
from engine.kernel.vault import digest

MAX_LINES = 10
MAX_LINE_CHARS = 300
MAX_RAW_CHARS = 1500
MAX_LABELS = 20
_TITLES = ("title", "subject", "summary", "text", "message", "name", "event")
_PROSE = ("summary", "description", "message")
_GOOD, _BAD = ("success",), ("failure", "error", "timed_out", "startup_failure")


class State(StrEnum):
    FIRING = "firing"
    RESOLVED = "resolved"
    NEWS = "news"
    STORM = "storm"


@dataclass(frozen=True)
class Report:
    key: str
    """The same for every payload about the same thing."""
    state: State
    title: str
    lines: list[str] = field(default_factory=list)
    more: int = 0
    """Lines that were left out."""
    labels: dict[str, str] = field(default_factory=dict)
    url: str = ""
    raw: str = ""


def read(payload: Any, github_event: str | None) -> Report | None:
    """None if it is not worth a card, such as a workflow that has only begun."""
    if github_event and isinstance(payload, dict):
        return _from_github(github_event, payload)
    if _text(payload, "groupKey") and isinstance(_at(payload, "alerts"), list):
        return _from_alertmanager(payload)
    title = next(filter(None, (_text(payload, name) for name in _TITLES)), "")
    whole = orjson.dumps(payload, option=orjson.OPT_INDENT_2).decode()
    return Report(digest(whole), State.NEWS, title, raw=whole[:MAX_RAW_CHARS] + "…" * (len(whole) > MAX_RAW_CHARS))


def _from_alertmanager(payload: dict[str, Any]) -> Report:
    common, resolved = _labels(_at(payload, "commonLabels")), payload.get("status") == "resolved"
    alerts = [alert for alert in payload["alerts"] if resolved or _at(alert, "status") != "resolved"]

    shared = [text for name in _PROSE if (text := _text(payload, "commonAnnotations", name))]

    def line(alert: Any) -> str:
        own = " ".join(f"{name}={value}" for name, value in _labels(_at(alert, "labels")).items() if name not in common)
        said = [text for name in _PROSE if (text := _text(alert, "annotations", name)) not in shared]
        return shortened(" · ".join(filter(None, (own, *said))), MAX_LINE_CHARS)

    title = common.get("alertname") or " ".join(_labels(_at(payload, "groupLabels")).values())
    return Report(
        key=digest(str(payload["groupKey"])),
        state=State.RESOLVED if resolved else State.FIRING,
        title=title,
        lines=[*shared, *filter(None, map(line, alerts[:MAX_LINES]))],
        more=max(0, len(alerts) - MAX_LINES),
        labels={name: value for name, value in common.items() if name != "alertname"},
        url=_link(_at(payload, "commonAnnotations", "runbook_url"))
        or _link(_at(alerts[0], "generatorURL") if alerts else ""),
    )


def _from_github(event: str, payload: dict[str, Any]) -> Report | None:
    repository, action = _text(payload, "repository", "full_name"), _text(payload, "action").replace("_", " ")
    labels = {"repository": repository, "by": _text(payload, "sender", "login")}

    def report(about: str, title: str, lines: list[str], url: Any, state: State = State.NEWS, **more: str) -> Report:
        lines = list(filter(None, lines))
        found = {name: value for name, value in (labels | more).items() if value}
        left_out = max(0, len(lines) - MAX_LINES)
        return Report(digest(f"{repository} {about}"), state, title, lines[:MAX_LINES], left_out, found, _link(url))

    match event:
        case "workflow_run" | "workflow_job" | "check_run" | "check_suite" | "deployment_status":
            run = payload.get(event)
            outcome = _text(run, "conclusion") or _text(run, "state")
            name = _text(run, "name") or _text(run, "environment") or _text(run, "app", "name")
            branch = _text(run, "head_branch") or _text(run, "check_suite", "head_branch")
            if outcome not in (*_GOOD, *_BAD):
                return None
            lines = [_text(run, "display_title") or _text(run, "description")]
            url = _at(run, "html_url") or _at(run, "target_url")
            state = State.FIRING if outcome in _BAD else State.RESOLVED
            return report(f"{event} {name} {branch}", name, lines, url, state, branch=branch)
        case "pull_request" | "issues":
            item = payload.get("pull_request") or payload.get("issue")
            title = f"#{_text(item, 'number')} {_text(item, 'title')}"
            status = "merged" if _at(item, "merged") else _text(item, "state")
            return report(f"#{_text(item, 'number')}", title, [], _at(item, "html_url"), status=status)
        case "push":
            commits = payload["commits"] if isinstance(payload.get("commits"), list) else []
            lines = [
                f"{_text(c, 'id')[:7]} {str(_at(c, 'message') or '').partition(chr(10))[0][:MAX_LINE_CHARS]}"
                for c in commits
            ]
            title = f"push {_text(payload, 'ref').removeprefix('refs/heads/')}"
            return report(f"{title} {_text(payload, 'after')}", title, lines, payload.get("compare"))
    thing = next(filter(None, (payload.get(name) for name in ("comment", "review", "release", event))), None)
    subject = _text(payload, "issue", "title") or _text(payload, "pull_request", "title") or _text(thing, "name")
    lines, title = [subject, _text(thing, "body") or _text(payload, "zen")], f"{event.replace('_', ' ')} {action}"
    return report(f"{title} {_text(thing, 'id')}", shortened(title, 80), lines, _at(thing, "html_url"))


def _at(value: Any, *path: str) -> Any:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _text(value: Any, *path: str) -> str:
    found = _at(value, *path)
    return shortened(str(found), MAX_LINE_CHARS) if isinstance(found, str | int | float) else ""


def _labels(value: Any) -> dict[str, str]:
    names = list(value)[:MAX_LABELS] if isinstance(value, Mapping) else []
    return {shortened(name, 60): _text(value, name) for name in names}


def _link(value: Any) -> str:
    return value if isinstance(value, str) and value.startswith(("https://", "http://")) and len(value) <= 2000 else ""
