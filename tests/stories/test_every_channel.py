"""One contract for every channel, in terms of what a person does and sees."""

import asyncio
import re
from pathlib import Path

import pytest

from tests.standins.anthropic import calls, says
from tests.standins.server import changed, until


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
    def __init__(self, office, process):
        self.office, self.process, self.screen = office, process, ""
        self.reading = asyncio.create_task(self._read())

    @property
    def files(self):
        return [(path.name, path.read_bytes()) for path in map(Path, re.findall("📎 (/.*)", self.screen))]

    async def says(self, text):
        self.process.stdin.write(f"{text}\n".encode())

    async def sends(self, name, data, media_type, caption=""):
        (self.office.home.parent / name).write_bytes(data)
        await self.says(f"@{name} {caption}")

    async def presses(self, label):
        numbers = await until(lambda: re.findall(rf"\[(\d+)\] {label}", self.screen))
        await self.says(numbers[-1])

    async def _read(self):
        async for line in self.process.stdout:
            self.screen += line.decode()
            changed()


@pytest.fixture(
    params=["telegram", "slack", "signed slack", "whatsapp", pytest.param("terminal", marks=pytest.mark.slow)]
)
async def person(request, closed_office):
    office = closed_office
    office.env["RELEVO_TRANSCRIBE_URL"] = f"{office.venue.url}/hear"
    if request.param == "terminal":
        person = InTheTerminal(office, await office.spawn())
        await person.says("/review")
        await sees(person, "nothing to review", 60)
        yield person
        person.process.stdin.close()
        await person.reading
        return
    if "slack" in request.param:
        await office.add_slack(signed="signed" in request.param)
    if request.param == "whatsapp":
        await office.add_whatsapp()
    await office.start()
    yield OnAPlatform(office, getattr(office, {"telegram": "ben", "whatsapp": "walt"}.get(request.param, "sara")))


async def sees(person, text, seconds=10):
    await until(lambda: text in person.screen, seconds, f"{text!r} in {person.screen!r}")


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
