"""The states of a row's task, as people type them."""

from engine.kernel.phrases import Phrase, shortened
from engine.kernel.refusals import Code, Refusal
from engine.kernel.runs import State
from jobs.tables.columns import name_key

_SPANISH = {
    "ninguna": None,
    "pendiente": State.PENDING,
    "en cola": State.QUEUED,
    "en curso": State.RUNNING,
    "por revisar": State.NEEDS_REVIEW,
    "hecha": State.COMPLETED,
    "fallida": State.FAILED,
    "sin tiempo": State.TIMEOUT,
    "cancelada": State.CANCELLED,
}
_ENGLISH = {state or "none": state for state in _SPANISH.values()}
_AS_SHOWN = {"": None, "done": State.COMPLETED, "timed out": State.TIMEOUT, "needs review": State.NEEDS_REVIEW}
_WORDS = _SPANISH | _ENGLISH | _AS_SHOWN


def state_named(word: object) -> State | None:
    """None stands for having no task."""
    if name_key(str(word)) not in _WORDS:
        raise Refusal(
            Code.INVALID,
            "A task is never “{word}”. Its states are: {states}.",
            "Una tarea nunca está «{word}». Sus estados son: {states}.",
            word=shortened(str(word), 40),
            states=Phrase(", ".join(_ENGLISH), ", ".join(_SPANISH)),
        )
    return _WORDS[name_key(str(word))]
