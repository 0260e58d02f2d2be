"""The line being typed, with the progress of a turn just above it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from prompt_toolkit import ANSI, PromptSession
from prompt_toolkit.application import get_app, in_terminal
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.history import FileHistory, History
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys
from rich.console import Console
from rich.text import Text

from adapters.terminal.files import dropped
from adapters.terminal.render import styled
from conversations.cards import Card
from conversations.layout import flatten_card, tail, text_of
from conversations.port import Door
from engine.kernel.phrases import Locale, folded

PROMPT = "\x1b[1;36m› \x1b[0m"
DIM = "\x1b[2m{}\x1b[0m"
MAX_PREVIEW_LINES = 12
STOP = "/stop"
LEAVING_WORDS = ("exit", "quit", "salir")


class Prompt:
    def __init__(
        self, door: Door, locale: Locale, console: Console, history: Path, is_busy: Callable[[], bool]
    ) -> None:
        self._locale = locale
        self._console = console
        self._is_busy = is_busy
        self._progress = ""
        self._unsent = ""
        keys = KeyBindings()
        keys.add("c-c")(self._interrupt)
        keys.add(Keys.BracketedPaste)(_paste)
        self._session: PromptSession[str] = PromptSession(
            self._message,
            history=_history(history),
            completer=_Commands(door, locale),
            # Room for the menu is kept whenever this is on, which would push the chat up the screen.
            complete_while_typing=Condition(lambda: get_app().current_buffer.text.startswith("/")),
            key_bindings=keys,
        )

    async def line(self) -> str | None:
        """The next line, or None if the person leaves."""
        unsent, self._unsent = self._unsent, ""
        try:
            # Signals and the loop's errors belong to the service.
            line = await self._session.prompt_async(default=unsent, handle_sigint=False, set_exception_handler=False)
        except EOFError:
            return None
        return None if folded(line.strip()).removeprefix("/") in LEAVING_WORDS else line

    def set_aside(self) -> AbstractAsyncContextManager[None]:
        """What is printed meanwhile appears above the prompt."""
        return in_terminal()

    def show_progress(self, card: Card | None) -> None:
        hint = self._locale("Working… Ctrl-C stops it.", "Trabajando… Ctrl-C para detener.")
        with self._console.capture() as captured:
            for line in (*(self._last_lines(card) if card else ()), Text(hint, "dim")):
                self._console.print(line)
        self._progress = captured.get()
        self._session.app.invalidate()

    def clear_progress(self) -> None:
        self._progress = ""
        self._session.app.invalidate()

    def _last_lines(self, card: Card) -> list[Text]:
        width, height = self._console.size
        most = max(1, min(MAX_PREVIEW_LINES, height // 2))
        ending = tail(flatten_card(card), lambda run: len(text_of(run)) <= 2 * most * width)
        return list(styled(ending).wrap(self._console, max(1, width - 1)))[-most:]

    def _message(self) -> ANSI:
        """The last drawing of a prompt stays on the screen, so it leaves the progress out."""
        return ANSI(PROMPT if get_app().is_done else self._progress + PROMPT)

    def _interrupt(self, event: KeyPressEvent) -> None:
        if self._is_busy():
            self._unsent = event.current_buffer.text
            event.current_buffer.text = STOP
            event.app.exit(result=STOP)
        elif event.current_buffer.text:
            event.current_buffer.text = ""
        else:
            self._progress = DIM.format(self._locale("Ctrl-D leaves.", "Ctrl-D sale.")) + "\n"


class _Commands(Completer):
    def __init__(self, door: Door, locale: Locale) -> None:
        self._door = door
        self._say = locale.say

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        *before, typed = document.text_before_cursor.split(" ")
        for entry in self._door.menu:
            command = f"/{self._say(entry.name)}"
            if not before and typed and folded(command).startswith(folded(typed)):
                yield Completion(command, -len(typed), display_meta=self._say(entry.summary))
            elif [folded(word) for word in before] == [folded(command)]:
                words = (word for word in map(self._say, entry.words) if folded(word).startswith(folded(typed)))
                yield from (Completion(word, -len(typed)) for word in words)


def _paste(event: KeyPressEvent) -> None:
    """A dropped file arrives as a paste of its path. The `@` shows, before it is sent, that it will be attached."""
    buffer, text = event.current_buffer, "\n".join(event.data.splitlines())
    before = buffer.document.text_before_cursor
    if not before.endswith("@") and (paths := dropped(text)):
        text = f" {paths} " if before[-1:].strip() else f"{paths} "
    buffer.insert_text(text)


def _history(path: Path) -> History:
    path.touch(mode=0o600)  # It holds whatever was typed.
    return FileHistory(path)
