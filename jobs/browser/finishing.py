"""The `finish` tool, with which a model ends a bot's run or a flow's extraction."""

from collections.abc import Callable, Mapping
from typing import Any

from pydantic import ValidationError

from engine.kernel import journal, runs
from engine.kernel.phrases import Phrase, shortened
from engine.kernel.refusals import Code, Refusal
from engine.kernel.tx import Tx
from jobs.browser import captures
from storage.tables import Run

MAX_TRIES = 4
MAX_FAILURE_CHARS = 600


def output_in(
    tx: Tx, run: Run, given: Mapping[str, Any], declared: captures.Declared, file: Callable[[str], Any] = str
) -> dict[str, Any] | None:
    """What was asked for, or None if the run has been failed. A mismatch is a `Refusal`, for the model."""
    if failure := given.get("failure"):
        why = shortened(str(failure), MAX_FAILURE_CHARS)
        runs.fail(tx, run, Refusal(Code.FAILED, "It could not be done: {why}", "No se pudo hacer: {why}", why=why))
        return None
    output = given.get("output") or {}
    if isinstance(output, dict) and not declared:
        return tx.mask.deep(output)
    try:
        return tx.mask.deep(captures.validated(declared, output, file))
    except ValidationError as error:
        faults = captures.faults_in(error)
    if _has_given_up(tx, run, f" ({faults})"):
        return None
    raise Refusal.of(Code.INVALID, Phrase.literal(f"{faults}. Correct it, or give `failure`. Never make a value up."))


def nudge(tx: Tx, run: Run, said: str) -> str | None:
    """For a duty's `finish`: words alone end nothing."""
    return None if _has_given_up(tx, run, f" ({shortened(said, 200)})") else "Go on, or call finish."


def _has_given_up(tx: Tx, run: Run, detail: str) -> bool:
    replies = [step.content["blocks"] for step in journal.steps_of(tx, run) if step.kind == journal.Kind.REPLY]
    tries = sum({block["name"] for block in blocks if block["type"] == "tool_use"} <= {"finish"} for blocks in replies)
    if tries >= MAX_TRIES:
        no_result = Refusal(
            Code.FAILED,
            "The model did not come up with what was asked for{detail}. Check the instructions and the fields.",
            "El modelo no consiguió dar lo que se pedía{detail}. Revisa las instrucciones y los campos.",
            detail=detail,
        )
        runs.fail(tx, run, no_result)
    return tries >= MAX_TRIES
