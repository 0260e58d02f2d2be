"""Writes the reference page from the declarations. `make reference` runs it, and a test checks that it is current."""

import ast
import inspect
from itertools import groupby, pairwise

from bot.features import features
from bot.settings import Settings
from conversations.features import Repertoire
from engine.kernel.catalog import Catalog
from engine.kernel.phrases import Locale
from engine.kernel.roles import PERMISSIONS, Permission, Role
from engine.kernel.verbs import ANYONE, Effect, Via

ENGLISH, SPANISH = Locale("en"), Locale("es")


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def commands():
    rows = [
        [f"`{ENGLISH.say(c.usage)}`", f"`/{SPANISH.say(c.name)}`", ENGLISH.say(c.summary), f"`{c.verb}`"]
        for c in Repertoire(features()).commands.all
    ]
    return table(["Command", "In Spanish", "What it does", "Verb"], rows)


def verbs():
    declared = sorted(Catalog(features()).verbs.values(), key=lambda verb: verb.name)
    header = ["Verb", "What it does", "Least role", "Effect", "Only by"]
    areas = groupby(declared, key=lambda verb: verb.area)
    return "\n\n".join(f"### {area}\n\n{table(header, map(verb_row, alike))}" for area, alike in areas)


def verb_row(verb):
    arguments = ", ".join(name + "?" * (p.default is not p.empty) for name, p in verb.parameters.items())
    return [
        f"`{verb.name}` {arguments}".strip(),
        verb.summary,
        next(role for role in Role if (verb.needs or Permission.SELF) in PERMISSIONS[role]),
        verb.effect if isinstance(verb.effect, Effect) else "depends",
        "" if verb.callers == ANYONE else ", ".join(via for via in Via if via in verb.callers),
    ]


def settings():
    (declaration,) = ast.parse(inspect.getsource(Settings)).body
    told = {
        field.target.id: text.value.value
        for field, text in pairwise(declaration.body)
        if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr)
    }
    rows = [
        [f"`{name.upper()}`", f"`{field.default}`" if isinstance(field.default, str | int) else "", told[name]]
        for name, field in Settings.model_fields.items()
    ]
    return table(["Setting", "Default", "What it is"], rows)


def page():
    return f"""\
# Reference

This page is generated from the code by `make reference`.

## Settings

They come from the environment, else from `.env` in the current folder, else from the `.env` that `relevo setup` writes
in the home folder.

{settings()}

## Commands

They work in every chat, and from the shell without the slash. On Slack they begin with `/relevo`.

{commands()}

## Verbs

`?` marks an optional argument, and `/openapi.json` has the types. When a model calls something irreversible, a person
is asked first; "depends" means that the arguments and the caller decide.

{verbs()}
"""


if __name__ == "__main__":
    print(page(), end="")
