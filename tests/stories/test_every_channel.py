"""One contract for every channel, in terms of what a person does and sees."""

import os
import re
from contextlib import asynccontextmanager
from pathlib import Path
from unittest.mock import patch

import pytest

from adapters.terminal.channel import TerminalChannel
from bot import service
from tests.office import eventually
from tests.standins.anthropic import calls, says
from tests.standins.server import until


class OnAPlatform:
    def __init__(self, office, person):
        self.office, self.person = office, person
        self.says, self.sends = person.says, person.sends

    @property
    def shown(self):
        return getattr(self.person, "chat", self.person).shown

    @property
    def screen(self):
        return "\n".join(message.text for message in self.shown)

    @property
    def files(self):
        return [tuple(message.file) for message in self.shown if message.file]

    async def presses(self, label):
        offers = await until(lambda: [message for message in self.shown if label in message.buttons])
        await self.person.presses(offers[-1], label)


class InTheTerminal:
    def __init__(self, office, keys, capsys):
        self.office, self.keys, self.capsys, self._screen = office, keys, capsys, ""

    @property
    def screen(self):
        self._screen += self.capsys.readouterr().out
        return self._screen

    @property
    def files(self):
        return [(path.name, path.read_bytes()) for path in map(Path, re.findall("📎 (/.*)", self.screen))]

    async def says(self, text):
        print(text, file=self.keys, flush=True)

    async def sends(self, name, data, media_type, caption=""):
        (self.office.home.parent / name).write_bytes(data)
        await self.says(f"@{name} {caption}")

    async def presses(self, label):
        await sees(self, f"] {label}")
        await self.says(re.findall(rf"\[(\d+)\] {label}", self.screen)[-1])


@asynccontextmanager
async def in_the_terminal(office, capsys):
    """As `relevo` with its input piped, without the wait for a process to start."""
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "w") as keys, patch("sys.stdin", stdin):
        terminal = TerminalChannel(locale=office.settings.locale, clock=office.clock, home=office.home)
        person = InTheTerminal(office, keys, capsys)
        async with (
            service.prepared(office.settings, office.clock) as kernel,
            service.serving(kernel, {"terminal": terminal}),
        ):
            await person.says("/review")
            await sees(person, "nothing to review")
            yield person


@pytest.fixture(params=["telegram", "slack", "signed slack", "whatsapp", "terminal"])
async def person(request, closed_office, capsys):
    office = closed_office
    office.env["RELEVO_TRANSCRIBE_URL"] = f"{office.venue.url}/hear"
    if request.param == "terminal":
        async with in_the_terminal(office, capsys) as person:
            yield person
        return
    if "slack" in request.param:
        await office.add_slack(signed="signed" in request.param)
    if request.param == "whatsapp":
        await office.add_whatsapp()
    await office.start()
    yield OnAPlatform(office, getattr(office, {"telegram": "ben", "whatsapp": "walt"}.get(request.param, "sara")))


async def sees(person, text):
    async def is_shown():
        return text in person.screen

    await eventually(is_shown, f"{text!r} after {person.screen!r}")


async def test_a_message_gets_its_answer_and_text_stays_text(person):
    tricky = "lote_7 < 3 & <!channel> 2*3*4 ñ 🎉"
    person.office.model.will(says(f"**Got** {tricky}"))
    await person.says(tricky)

    await sees(person, f"Got {tricky}")
    assert tricky in person.office.model.requests[0].last


async def test_a_long_answer_with_a_table_arrives_whole_and_in_order(person):
    rows = "\n".join(f"| item{n} | {n} |" for n in range(150))
    prose = "\n\n".join(f"Paragraph item{n} {'and so on ' * 10}" for n in range(150, 250))
    person.office.model.will(says(f"| Name | Count |\n|---|---|\n{rows}\n\n{prose}"))
    await person.says("report")

    await sees(person, "item249")
    assert re.findall(r"item(\d+)", person.screen) == [str(n) for n in range(250)]


async def test_commands_work_in_both_languages_with_no_model_call(person):
    await person.says("/me language es")
    await sees(person, "Idioma: español")
    await person.says("/revisar")

    await sees(person, "No tienes nada por revisar.")
    assert person.office.model.requests == []


async def test_an_action_waits_for_its_approval_and_the_outcome_is_shown(person):
    office = person.office
    office.model.will(calls("http.request", method="POST", url=office.venue.url), says("Asked."), says("Booked."))
    await person.says("book it")
    await sees(person, "Asked.")
    assert office.venue.posts == []
    await person.presses("Approve")

    await sees(person, "chose “Approve”")
    await sees(person, "Booked.")
    assert len(office.venue.posts) == 1


async def test_a_decision_can_be_answered_in_words_by_its_id(person):
    await person.says("/ask Which day? | Friday | Monday")
    await sees(person, "Which day?")
    await person.says("d-1 monday")

    await sees(person, "chose “Monday”")


async def test_files_go_both_ways(person):
    person.office.model.will(calls("files.send", path="inbox/notes.txt"), says("There."))
    await person.sends("notes.txt", "Muñoz: 3".encode(), "text/plain", caption="send it back")

    await sees(person, "There.")
    assert "Muñoz: 3" in person.office.model.requests[0].last
    assert person.files == [("notes.txt", "Muñoz: 3".encode())]


async def test_a_voice_note_is_quoted_back_and_answered(person):
    person.office.venue.page("/hear", {"text": "Book the venue."})
    person.office.model.will(says("On it."))
    await person.sends("voice.ogg", b"OggS", "audio/ogg")

    await sees(person, "On it.")
    assert "🎤 “Book the venue.”" in person.screen


@pytest.mark.slow
@pytest.mark.parametrize(("channel", "name"), [("slack", "sara"), ("whatsapp", "walt")])
async def test_an_approval_outlives_a_kill_and_counts_once(real_office, channel, name):
    office = real_office
    await getattr(office, f"add_{channel}")()
    await office.start()
    person = OnAPlatform(office, getattr(office, name))
    office.model.will(calls("http.request", method="POST", url=office.venue.url), says("Asked."), says("Booked."))
    await person.says("book it")
    card = await person.person.next_card()
    await sees(person, "Asked.")
    await office.crash()
    for _ in range(2):
        await person.person.presses(card, "Approve")

    await sees(person, "Booked.")
    await sees(person, f"{name.title()} chose “Approve”")
    assert len(office.venue.posts) == 1
