"""Finding bots and flows, which belong to the whole team."""

from difflib import get_close_matches
from typing import Annotated, TypeVar

from pydantic import StringConstraints

from engine.kernel import runs
from engine.kernel.phrases import Phrase, folded, shortened
from engine.kernel.refs import number_in
from engine.kernel.refusals import Code, Refusal
from engine.kernel.tx import Tx
from storage.tables import Run
from storage.tables.bots import Bot, BotRun, Flow

BOT_KIND = "bot"
FLOW_KIND = "flow"
MAX_TITLE_CHARS = 80

Title = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_TITLE_CHARS)]
Named = TypeVar("Named", Bot, Flow)


def bot_ref(bot_id: int) -> str:
    return f"B-{bot_id}"


def flow_ref(flow_id: int) -> str:
    return f"X-{flow_id}"


def file_ref(file_id: int) -> str:
    return f"F-{file_id}"


def key_of(name: str) -> str:
    """The same for `unit_price` and `Unit price`."""
    return " ".join(folded(name).replace("_", " ").split())


def is_none(text: str) -> bool:
    """The word that takes a setting away."""
    return folded(text) in ("", "none", "ninguno", "ninguna", "nada")


def lane_of(bot: Bot) -> str:
    return f"bot:{bot.id}"


def unfinished(tx: Tx, bot: Bot) -> list[Run]:
    return [run for state in runs.UNFINISHED for run in tx.find_all(Run, state=state, lane=lane_of(bot))]


def bot_of(tx: Tx, run: Run) -> Bot | None:
    entry = tx.find(BotRun, run_id=run.id)
    return tx.get(Bot, entry.bot_id) if entry else None


def bot_named(tx: Tx, ref: str) -> Bot:
    if found := tx.find(Bot, name_key=key_of(ref)) or tx.find(Bot, id=number_in(ref, "B")):
        return found
    raise Refusal(
        Code.NOT_FOUND,
        "No bot is called “{name}”. {hint}",
        "No hay ningún bot que se llame «{name}». {hint}",
        name=shortened(ref, 60),
        hint=_how_to_run_the_nearest(tx, key_of(ref)) or Phrase("/bot lists them.", "Con /bot ves la lista."),
    )


def _how_to_run_the_nearest(tx: Tx, key: str) -> Phrase | None:
    """The words after a bot's name are most likely its inputs, without their names."""
    bots = {bot.name_key: bot for bot in tx.select(Bot)}
    begun = [name for name, bot in bots.items() if key.startswith((f"{name} ", f"{key_of(bot_ref(bot.id))} "))]
    near = begun or get_close_matches(key, bots, 1)
    if not near:
        return None
    bot = bots[near[0]]
    words = " ".join([bot.name, *(f"{item['name']}=…" for item in bot.variables if item["source"] != "static")])
    return Phrase(
        "To run “{name}”: /bot run {words}", "Para ejecutar «{name}»: /bot ejecutar {words}", name=bot.name, words=words
    )


def flow_named(tx: Tx, ref: str) -> Flow:
    if found := tx.find(Flow, name_key=key_of(ref)) or tx.find(Flow, id=number_in(ref, "X")):
        return found
    raise Refusal(
        Code.NOT_FOUND,
        "No flow is called “{name}”. /flow lists them.",
        "No hay ningún flujo que se llame «{name}». Con /flujo ves la lista.",
        name=shortened(ref, 60),
    )


def naming(tx: Tx, model: type[Named], name: str, own: Named | None = None) -> dict[str, str]:
    """The columns that give it this name, if no other has it and it cannot be taken for an id."""
    holder = tx.find(model, name_key=key_of(name))
    if holder and not (own and own.id == holder.id):
        raise Refusal(
            Code.CONFLICT,
            "The name “{name}” is taken. Choose another.",
            "El nombre «{name}» ya está en uso. Elige otro.",
            name=name,
        )
    if number_in(name, "B" if model is Bot else "X") is not None:
        raise Refusal(
            Code.INVALID,
            "“{name}” would be taken for an id. Choose another name.",
            "«{name}» se confundiría con un identificador. Elige otro nombre.",
            name=name,
        )
    return {"name": name, "name_key": key_of(name)}
