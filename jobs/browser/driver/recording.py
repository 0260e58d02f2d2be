"""A run's leading routine steps, in a form that holds for other inputs and outlives refs."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Literal
from urllib.parse import unquote, urlsplit

from pydantic import BaseModel, ConfigDict, ValidationError

from engine.kernel.masking import HIDDEN
from jobs.browser.driver.actions import LOOKING, PASSING, POINTING, Action, actions_in, point_in
from jobs.browser.driver.reading import Control, Reading
from jobs.browser.driver.secrecy import Secrets
from jobs.browser.driver.values import Failed
from jobs.browser.driver.variables import Variables, holds, literal

MAX_STEPS = 200
MAX_CLUE_CHARS = 200


class _Stored(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Locator(_Stored):
    """A control as a person would point it out. Its texts are templates."""

    role: str
    name: str = ""
    host: str
    near: list[str] = []
    """Words that its row must hold."""
    key: str | None = None
    checked: bool = False
    """A click on a box that is already ticked would do the opposite."""

    def matches(self, controls: Iterable[Control], variables: Variables) -> list[Control]:
        name = _plain(variables.fill(self.name))
        near = [variables.fill(words) for words in self.near]
        key = self.key and variables.fill(self.key)
        return [
            control
            for control in controls
            if (control.role, control.host, _plain(control.name)) == (self.role, self.host, name)
            and key in (None, control.key)
            and all(any(holds(cell, words) for cell in control.around) for words in near)
        ]

    def find(self, reading: Reading, variables: Variables) -> Control:
        found = self.matches(reading.controls.values(), variables)
        label = f'{self.role} "{variables.fill(self.name)}"'
        if len(found) != 1:
            raise Failed(f"{label} is on the page {len(found)} times." if found else f"{label} is not on the page.")
        if _is_checked(found[0]) != self.checked:
            raise Failed(f"{label} is {'not' if self.checked else 'already'} checked.")
        return found[0]


class Recorded(_Stored):
    do: str
    page: str
    target: Locator | None = None
    onto: Locator | None = None
    text: str | None = None
    secret: str | None = None
    assumes: dict[str, str] = {}
    """Variables whose values may be in this step. With other values it is not replayed."""
    confirms: bool = False
    """It opened a dialog with a question."""

    def action(self, url: str, reading: Reading, variables: Variables) -> Action:
        """The step for the page as it is now, or why there is doubt."""
        if other := [name for name, value in self.assumes.items() if variables.values.get(name) != value]:
            raise Failed(f"The next step may depend on {', '.join(other)}, which has another value now.")
        if self.do != "goto" and not _same_page(self.page, url):
            raise Failed(f"The next step was recorded on another page ({self.page}).")
        ref = self.target.find(reading, variables).ref if self.target else None
        text = self.onto.find(reading, variables).ref if self.onto else self.text
        return actions_in({"actions": [{"do": self.do, "ref": ref, "text": text, "secret": self.secret}]})[0]


class Recording(_Stored):
    version: Literal[1]
    steps: list[Recorded]


def steps_in(stored: object) -> list[Recorded]:
    """One that cannot be understood is as good as none: the model does the work, and it is renewed."""
    with suppress(ValidationError):
        return Recording.model_validate(stored).steps
    return []


class Recorder:
    def __init__(self, variables: Variables, secrets: Secrets) -> None:
        self._variables, self._secrets = variables, secrets
        self._steps: list[Recorded] = []
        self._ended = False
        self.mail = ""
        """What has come by mail, which will not be the same next time."""

    def dump(self) -> dict[str, Any] | None:
        return Recording(version=1, steps=self._steps).model_dump(exclude_defaults=True) if self._steps else None

    def draft(self, action: Action, url: str, reading: Reading) -> Recorded | None:
        """Before the action, while the page is as the step will need to find it."""
        if self._ended or not action.routine or action.do in LOOKING:
            return None
        assumed: dict[str, str] = {}
        step = Recorded(do=action.do, page=_page_of(self._secrets.hide(url), self._variables), secret=action.secret)
        try:
            if action.ref:
                step.target = self._locator(reading.controls[action.ref], reading, assumed)
            if action.do == "drag" and action.text in reading.controls:
                step.onto = self._locator(reading.controls[action.text], reading, assumed)
            elif action.text is not None:
                step.text = self._text(action, action.text, assumed)
        except (Failed, KeyError):
            return None
        step.assumes = {name: self._secrets.hide(value) for name, value in assumed.items()}
        return step

    def add(self, action: Action, step: Recorded | None) -> None:
        """After it was done. Once something is done that is not kept, later steps would start from another page."""
        if step and not self._ended and len(self._steps) < MAX_STEPS:
            self._steps.append(step)
        elif action.do not in (*LOOKING, *PASSING):
            self.end()

    def end(self) -> None:
        self._ended = True

    def _text(self, action: Action, text: str, assumed: dict[str, str]) -> str:
        if action.do in ("press", "scroll", "tab", "close_tab") or (action.do == "wait" and text.isdecimal()):
            return text
        if action.do in (*POINTING, "drag") and point_in(text):
            raise Failed("A point cannot be checked.")
        template = self._variables.generalise(text, assumed, url=action.do == "goto", exact=True)
        copied = action.do in ("type", "goto") and template.strip() and template in self.mail
        if copied or self._secrets.hide(template) != template:
            raise Failed("It is not the same in every run, or not to be kept.")
        return template

    def _locator(self, control: Control, reading: Reading, assumed: dict[str, str]) -> Locator:
        """The plainest description that fits this control alone."""

        def template(text: str) -> str:
            return self._variables.generalise(literal(text), assumed)

        # In a row that shows an input, the input is what chose the row, even if it is the only one this time.
        shown = [self._variables.values[name] for name in self._variables.shown_in("\n".join(control.around))]
        near = [template(value) for value in dict.fromkeys(shown)]
        name = template(control.name)
        plain = Locator(role=control.role, name=name, host=control.host, near=near, checked=_is_checked(control))
        clues = [cell for cell in control.around[:2] if len(cell) <= MAX_CLUE_CHARS]
        candidates = [
            plain,
            *(plain.model_copy(update={"near": [*near, template(clue)]}) for clue in clues),
            plain.model_copy(update={"key": template(control.key)}),
        ]
        for locator in candidates:
            if locator.matches(reading.controls.values(), self._variables) == [control]:
                return locator
        raise Failed("Nothing tells it from the others.")


def _is_checked(control: Control) -> bool:
    return control.role != "radio" and "checked" in control.states.split()


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


def _page_of(url: str, variables: Variables) -> str:
    """Host and path, with `*` for each part that looks like an id or holds an input."""
    parts = urlsplit(url)
    segments = [
        "*" if re.search(r"\d", segment) or HIDDEN in segment or variables.shown_in(unquote(segment)) else segment
        for segment in parts.path.split("/")
    ]
    return parts.netloc + "/".join(segments)


def _same_page(recorded: str, url: str) -> bool:
    parts = urlsplit(url)
    return bool(re.fullmatch(re.escape(recorded).replace(r"\*", "[^/]*"), parts.netloc + parts.path))
