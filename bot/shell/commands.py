"""Any chat command, from the shell: `relevo review`, `relevo yo clave despliegues`."""

import re
import sys
from collections.abc import Collection, Sequence
from dataclasses import replace
from difflib import get_close_matches

from rich.console import Console

from adapters.terminal import render
from bot import app
from bot.settings import Settings
from bot.shell.calling import do_here, here
from conversations.cards import Card
from conversations.features import Repertoire, Scene
from conversations.results import card_for
from conversations.words import Word
from engine.kernel import members
from engine.kernel.addresses import TERMINAL
from engine.kernel.refusals import Code, Refusal
from engine.kernel.tx import Tx

SLASH = "relevo "
"""What stands before a chat command here, in the hints that it gives."""
_OPTION = re.compile(r"(--)?[\w-]+=")


async def run(settings: Settings, argv: Sequence[str], own: Collection[str]) -> None:
    """`own` are the shell's own commands, which a typo may have been meant for."""
    try:
        await _run(settings, argv, own)
    except Refusal as refusal:
        sys.exit(replace(settings.locale, slash=SLASH).say(refusal.phrase))


async def _run(settings: Settings, argv: Sequence[str], own: Collection[str]) -> None:
    if settings.relevo_url:
        raise Refusal(
            Code.INVALID,
            "RELEVO_URL is set, and only `relevo do` and `relevo ask` reach another machine. Unset it to work here.",
            "RELEVO_URL está definida, y solo `relevo do` y `relevo ask` llegan a otra máquina. Quítala para "
            "trabajar aquí.",
        )
    if {"--help", "-h"} & set(argv[1:]):
        argv = ["help", argv[0]]
    words = [Word(text, f"{text} ", quoted=" " in text and not _OPTION.match(text)) for text in argv]
    async with here(settings) as kernel:
        commands = kernel.part(Repertoire).commands
        typed = "serve" if argv[0] == "start" else argv[0].lower()  # In a chat, /start is the help.
        if (meant := get_close_matches(typed, own, 1, cutoff=0.8)) and not commands.knows(typed):
            raise Refusal(Code.INVALID, "Did you mean /{meant}?", "¿Querías decir /{meant}?", meant=meant[0])
        verb, args = commands.parse(kernel.catalog, words)
        result = await do_here(kernel, verb, args)
        if isinstance(result, dict) and result.get("state") == "needs_review" and "decision" in result:
            verb, args = "decisions.get", {"decision": result["decision"]}
            result = await do_here(kernel, verb, args)

        def card(tx: Tx) -> Card:
            reader = app.operator(tx).member
            return card_for(
                Scene(tx, replace(members.locale_of(tx, reader), slash=SLASH), reader, TERMINAL), verb, args, result
            )

        render.show(await kernel.read(card), Console(), settings.relevo_home)
