import asyncio
import io
import os
import pty
import re
import subprocess
import sys
import threading
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import pytest
from prompt_toolkit.application import create_app_session
from rich.console import Console

from adapters.terminal.channel import TerminalChannel
from adapters.terminal.render import show
from conversations.cards import Button, Card, File
from conversations.markup import parse
from conversations.port import MenuEntry, Message, Outgoing, Press, Quoted
from engine.kernel.phrases import Locale, Phrase
from engine.kernel.refusals import Refusal
from tests.clock import ControlledClock
from tests.standins.server import changed, until

HERE = "terminal:local"
CTRL_C, CTRL_D, UP = "\x03", "\x04", "\x1b[A"
SEND, WAIT, PAUSE = (Button(label, label) for label in ("Enviar", "Esperar", "Pausar"))


class Door:
    menu = (MenuEntry(Phrase("task", "tarea"), Phrase("Tasks", "Tus tareas"), (Phrase("create", "crear"),)),)

    def __init__(self):
        self.events = []
        self.waits = []  # How many events had come in at each wait.
        self.reply = None
        self.idle = asyncio.Event()
        self.idle.set()

    async def receive(self, events):
        self.events += events
        changed()
        return [self.reply]

    async def settled(self, address):
        self.waits.append(len(self.events))
        changed()
        await self.idle.wait()


@pytest.fixture(autouse=True)
def in_a_home_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def door():
    return Door()


def new_channel(**options):
    return TerminalChannel(locale=Locale("es"), clock=ControlledClock(), home=Path.cwd(), **options)


async def post(channel, card):
    return [await channel.send(Outgoing(HERE, part, "key")) for part in channel.split(card)][-1]


@pytest.fixture
def pipe_in(door, tmp_path, monkeypatch):
    """Gives a channel these lines from a file, and returns the events that they became."""

    async def pipe_in(channel, text):
        (tmp_path / "input").write_bytes(text.encode())
        with (tmp_path / "input").open() as stdin, monkeypatch.context() as patch:
            patch.setattr(sys, "stdin", stdin)
            await channel.listen(door)
        return door.events

    return pipe_in


# From a pipe


async def test_each_piped_line_is_a_message_and_waits_for_the_one_before(door, pipe_in, capsys):
    first, second = await pipe_in(new_channel(welcome=Card("Hola")), "\ufeff/ayuda\r\r\n\raño")
    assert (first.text, second.text, door.waits) == ("/ayuda", "año", [0, 1, 2])
    assert (first.address, first.sender.account, first.private) == (HERE, HERE, True)
    assert capsys.readouterr().out == ""


async def test_a_slow_pipe_is_read_as_it_comes_and_dev_null_ends_at_once(door, monkeypatch):
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        listening = asyncio.create_task(new_channel().listen(door))
        await until(lambda: door.waits)
        os.write(writing, b"uno\na\xc3")
        await until(lambda: door.events)
        os.write(writing, b"\xb1o\n")
        os.close(writing)
        await listening
    with os.fdopen(os.open(os.devnull, os.O_RDONLY)) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        await new_channel().listen(door)
    assert [event.text for event in door.events] == ["uno", "año"]


async def test_keys_and_ids_are_not_used_again_after_a_restart(pipe_in):
    await pipe_in(new_channel(), "hola")
    first, second = await pipe_in(new_channel(), "hola")
    assert first.key != second.key
    assert await post(new_channel(), Card("a")) != await post(new_channel(), Card("a"))


async def test_piped_output_is_plain_and_unwrapped_with_no_previews(capsys):
    channel = new_channel()
    await channel.preview(HERE, 1, Card("Pensando"), None)
    await post(channel, Card(text=parse("**lote_7 < 3** [red]" + " y" * 100)))
    assert capsys.readouterr().out == "lote_7 < 3 [red]" + " y" * 100 + "\n"


async def test_numbers_count_on_across_cards_and_a_token_keeps_its_own(door, pipe_in, capsys):
    channel = new_channel()
    decision = await post(channel, Card("D-1", buttons=(SEND, WAIT)))
    await post(channel, Card("J-1", buttons=(PAUSE, WAIT)))
    door.reply = "Ya estaba decidido."
    (press,) = await pipe_in(channel, "1")
    assert (press.message_id, press.token) == (decision, SEND.token)
    assert capsys.readouterr().out.splitlines() == [
        "D-1",
        "[1] Enviar   [2] Esperar",
        "J-1",
        "[3] Pausar   [2] Esperar",
        "Ya estaba decidido.",
    ]


async def test_a_used_buttons_number_is_not_sent_and_any_other_is_a_message(pipe_in, capsys):
    channel = new_channel()
    decision = await post(channel, Card("D-1", buttons=(SEND,)))
    for _ in range(2):
        await channel.replace(HERE, decision, Card("Enviada"))
    assert [event.text for event in await pipe_in(channel, "1\n1.\n42\n²")] == ["1.", "42", "²"]
    shown = capsys.readouterr().out
    assert (shown.count("Enviada"), shown.count("El botón 1 ya no está")) == (1, 1)


async def test_a_number_after_an_agents_question_presses_no_button_from_before_it(door, pipe_in):
    channel = new_channel()
    await post(channel, Card("D-1", buttons=(SEND,)))
    await pipe_in(channel, "reserva mesa")
    await post(channel, Card("D-2", buttons=(WAIT,)))
    await post(channel, Card.saying("¿Para cuántos?"))
    _, newer, older, answer = await pipe_in(channel, "2\n[1]\n1")
    assert (newer.token, older.token, answer.text) == (WAIT.token, SEND.token, "1")


async def test_a_card_that_changes_is_printed_whole_again_only_if_there_is_something_new_to_decide(capsys):
    channel = new_channel()
    task = await post(channel, Card("Aceptada", parse("Uno")))
    await channel.replace(HERE, task, Card("Abierta", parse("Uno"), buttons=(PAUSE,)))
    await channel.replace(HERE, task, Card("Cambiada", parse("Uno\n\nDos"), buttons=(PAUSE,)))
    await channel.replace(HERE, task, Card("Hecha", parse("Uno\n\nDos\n\nTres")))
    shown = " ".join(capsys.readouterr().out.split())
    assert shown == "Aceptada Uno Abierta [1] Pausar Cambiada Uno Dos [1] Pausar Hecha Tres"


async def test_the_line_after_a_question_answers_it_even_if_an_older_card_has_that_number(pipe_in):
    channel = new_channel()
    await post(channel, Card("D-1", buttons=(SEND,)))
    question = await post(channel, Card("¿Cuántas?", asks_reply=True))
    answer, press = await pipe_in(channel, "1\n1")
    assert (answer.text, answer.quoted) == ("1", Quoted(question, "¿Cuántas?", "Relevo"))
    assert isinstance(press, Press)


async def test_a_command_after_a_question_is_no_reply(pipe_in):
    channel = new_channel()
    await post(channel, Card("¿Cuántas?", asks_reply=True))
    assert [event.quoted for event in await pipe_in(channel, "/tarea\nhola")] == [None, None]


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("@{0}/a b.csv", ""),
        ("@'{0}/a b.csv' it's here", "it's here"),
        ("@{0}/a\\ b.csv sum", "sum"),
        ("sum @'a b.csv' for @ana", "sum for @ana"),
        ("'{0}/a b.csv' ", ""),
        ("{0}/a b.csv", ""),
    ],
)
async def test_an_at_sign_and_a_path_attach_that_file(pipe_in, tmp_path, line, text):
    (tmp_path / "a b.csv").write_bytes(b"1,2")
    channel = new_channel()
    (message,) = await pipe_in(channel, line.format(tmp_path))
    (file,) = message.attachments
    assert (message.text, file.name, file.media_type) == (text, "a b.csv", "text/csv")
    assert await channel.download(file) == b"1,2"

    (tmp_path / "a b.csv").unlink()
    with pytest.raises(Refusal, match="attach it again"):
        await channel.download(file)


@pytest.mark.parametrize("line", ["@ana hola", "@", "@~nobody-at-all/x", "@it's", "@" + "x" * 5000])
async def test_an_at_sign_before_anything_else_is_text(pipe_in, line):
    (message,) = await pipe_in(new_channel(), line)
    assert (message.text, message.attachments) == (line, ())


async def test_a_path_that_is_only_mentioned_attaches_nothing_and_a_missing_file_is_said(pipe_in, tmp_path, capsys):
    (tmp_path / "keys.txt").write_text("private")
    (message,) = await pipe_in(new_channel(), f"{tmp_path}/keys.txt is what?\n@leeds.csv sum")
    assert message.attachments == ()
    assert "No existe el archivo leeds.csv" in capsys.readouterr().out


def test_files_are_saved_privately_under_safe_names_and_overwrite_none(tmp_path, capsys):
    files = tuple(File("../../.año $(x).txt", "text/plain", data) for data in (b"one", b"two", b"one"))
    show(Card(files=files), Console(), tmp_path)
    paths = list(map(Path, re.findall("📎 (.*)", capsys.readouterr().out)))

    assert [(str(path.relative_to(tmp_path)), path.read_bytes()) for path in paths] == [
        ("downloads/año_x_.txt", b"one"),
        ("downloads/año_x_-2.txt", b"two"),
        ("downloads/año_x_.txt", b"one"),
    ]
    assert paths[0].parent.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("on_screen", [True, False])
def test_no_text_can_send_the_terminal_a_control_code(on_screen):
    bad = "a\x1b[2J\x1b]0;x\x07\x9b\rb\u202e"
    markdown = f"# {bad}\n- [{bad}](https://example.com)\n```py\n{bad}\n```\n|{bad[:6]}|\n|-|\n|{bad[:6]}|"
    output = io.StringIO()
    console = Console(file=output, force_terminal=on_screen, color_system=None)
    show(Card(bad, parse(markdown), ((bad, bad),), buttons=(SEND,)), console, Path.cwd())
    assert output.getvalue().replace("\n", "").isprintable()
    assert "Enviar" not in output.getvalue()


@pytest.mark.slow
def test_printing_a_card_does_not_load_the_line_editor():
    check = "import sys, adapters.terminal.render; sys.exit('prompt_toolkit' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True, cwd=Path(__file__).parents[2])


# At a keyboard


class Screen:
    """The far side of a pseudo-terminal."""

    def __init__(self, descriptor):
        self._descriptor = descriptor
        self._written = b""

    def watch(self, loop):
        with suppress(OSError):  # That is how a pseudo-terminal says that it was closed.
            while chunk := os.read(self._descriptor, 4096):
                self._written += chunk
                loop.call_soon_threadsafe(changed)

    def type(self, keys):
        os.write(self._descriptor, keys.encode())

    async def shows(self, text):
        """Wait for it, then forget all that has been written."""
        await until(lambda: text in re.sub(r"\x1b\[[\d;?]*\w", "", self._written.decode(errors="ignore")))
        self._written = b""


@pytest.fixture
def keyboard(door, monkeypatch):
    @asynccontextmanager
    async def keyboard(leave=CTRL_D, **options):
        far, near = pty.openpty()
        screen = Screen(far)
        watcher = threading.Thread(target=screen.watch, args=[asyncio.get_running_loop()], daemon=True)
        watcher.start()
        with (
            os.fdopen(near) as stdin,
            os.fdopen(os.dup(near), "w") as stdout,
            monkeypatch.context() as patch,
            create_app_session(),
        ):
            patch.setenv("TERM", "xterm")
            patch.setenv("PROMPT_TOOLKIT_NO_CPR", "1")  # Nobody is there to say where the cursor is.
            patch.setattr(sys, "stdin", stdin)
            patch.setattr(sys, "stdout", stdout)
            channel = new_channel(**options)
            listening = asyncio.create_task(channel.listen(door))
            await screen.shows("›")
            yield channel, screen
            screen.type(leave)
            await listening
        watcher.join()
        os.close(far)

    return keyboard


async def test_cards_and_previews_appear_while_a_line_is_being_typed(door, keyboard):
    async with keyboard() as (channel, screen):
        door.idle.clear()
        screen.type("ho")
        await channel.preview(HERE, 1, Card.saying("Buscando"), None)
        await screen.shows("Buscando")
        await post(channel, Card("D-1", buttons=(SEND,)))
        await screen.shows("[1] Enviar")
        screen.type("la\r1\r")
        await until(lambda: len(door.events) == 2)
    assert [type(event) for event in door.events] == [Message, Press]
    assert door.events[0].text == "hola"


async def test_ctrl_c_clears_the_line_when_idle_and_stops_what_is_running(door, keyboard):
    async with keyboard() as (_, screen):
        door.idle.clear()
        screen.type(f"oops{CTRL_C}work\r")
        await until(lambda: 1 in door.waits)
        screen.type(f"next{CTRL_C}\r")
        await until(lambda: len(door.events) == 3)
    assert [event.text for event in door.events] == ["work", "/stop", "next"]


def pasted(text):
    return f"\x1b[200~{text}\x1b[201~"


async def test_pasted_commands_are_given_one_by_one_and_other_pasted_lines_together(door, keyboard):
    async with keyboard(leave="/salir\r") as (_, screen):
        screen.type(pasted("/tarea\r\r/ayuda yo\r") + "\r" + pasted("/tarea mira\r/var/log") + "\r")
        await until(lambda: len(door.events) == 3)
    assert [event.text for event in door.events] == ["/tarea", "/ayuda yo", "/tarea mira\n/var/log"]


async def test_a_file_dropped_after_some_words_is_attached_to_them(door, keyboard, tmp_path):
    (tmp_path / "a b.csv").write_text("1,2")
    async with keyboard() as (_, screen):
        screen.type("suma" + pasted(f"'{tmp_path}/a b.csv' ") + "\r")
        (message,) = await until(lambda: door.events)
    assert (message.text, [file.name for file in message.attachments]) == ("suma", ["a b.csv"])


async def test_commands_and_their_next_word_complete_in_the_readers_language(keyboard):
    async with keyboard() as (_, screen):
        screen.type("/TA")
        await screen.shows("Tus tareas")
        screen.type("rea c")
        await screen.shows("crear")
        screen.type(CTRL_C)


async def test_history_is_private_and_outlives_a_restart(door, keyboard, tmp_path):
    history = tmp_path / "history"
    async with keyboard() as (_, screen):
        screen.type("hola\r")
        await until(lambda: door.events)
    async with keyboard() as (_, screen):
        screen.type(f"{UP}\r")
        await until(lambda: len(door.events) == 2)
    assert door.events[1].text == "hola"
    assert history.stat().st_mode & 0o077 == 0
