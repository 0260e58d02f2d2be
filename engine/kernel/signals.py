"""Live traffic. A signal may be lost and is never the truth: a listener also rereads its row now and then."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar


@dataclass(frozen=True, slots=True)
class Preview:
    """A run's answer so far, and the step under way."""

    run_id: int
    address: str
    reader_id: int | None
    text: str = ""
    step: str = ""


@dataclass(frozen=True, slots=True)
class Cancel:
    run_id: int
    epoch: int
    """By the time it arrives, the run may have begun again."""


@dataclass(frozen=True, slots=True)
class Changed:
    """A run stopped running."""

    run_id: int


@dataclass(frozen=True, slots=True)
class Nudge:
    """A row was written that a running run, or whoever works for it, is watching."""

    run_id: int


@dataclass(frozen=True, slots=True)
class Posted:
    """A notice waits, and another process speaks on its channel."""

    address: str


Signal = Preview | Cancel | Changed | Nudge | Posted
S = TypeVar("S", bound=Signal)


class Listeners:
    """Those in this process who want to hear a signal, of any run or of one."""

    def __init__(self) -> None:
        self._listeners: dict[tuple[type, int | None], list[Callable[[Any], object]]] = defaultdict(list)

    def add(self, kind: type[S], listener: Callable[[S], object]) -> None:
        self._listeners[kind, None].append(listener)

    @contextmanager
    def watching(self, kind: type[S], run_id: int, listener: Callable[[S], object]) -> Iterator[None]:
        listeners = self._listeners[kind, run_id]
        listeners.append(listener)
        try:
            yield
        finally:
            listeners.remove(listener)
            if not listeners:
                del self._listeners[kind, run_id]

    def hear(self, signal: Signal) -> None:
        for run_id in (None,) if isinstance(signal, Posted) else (None, signal.run_id):
            for listener in tuple(self._listeners.get((type(signal), run_id), ())):
                listener(signal)
