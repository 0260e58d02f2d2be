"""The states of a row's task, as people type them."""

from engine.kernel.phrases import Phrase, shortened
from engine.kernel.refusals import Code, Refusal
from engine.kernel.runs import STATE_NAMES, State
from jobs.tables.columns import name_key

_STATES = [state for state in State if state != State.SKIPPED]
_WORDS: dict[str, State | None] = {"": None, "none": None, "ninguna": None} | {
    name_key(word): state for state in _STATES for word in (state, STATE_NAMES[state].en, STATE_NAMES[state].es)
}


def state_named(word: object) -> State | None:
    """None stands for having no task."""
    if name_key(str(word)) not in _WORDS:
        raise Refusal(
            Code.INVALID,
            "A task is never “{word}”. Its states are: none, {states}.",
            "Una tarea nunca está «{word}». Sus estados son: ninguna, {states}.",
            word=shortened(str(word), 40),
            states=Phrase(", ".join(_STATES), ", ".join(STATE_NAMES[state].es.lower() for state in _STATES)),
        )
    return _WORDS[name_key(str(word))]
