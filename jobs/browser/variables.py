"""A bot's variables: how they are declared, and where a run gets their values."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, JsonValue, with_config

from engine.kernel.inputs import InputType, checked
from engine.kernel.phrases import folded
from engine.kernel.refusals import Code, Refusal
from engine.kernel.values import Name, Names
from jobs.browser.captures import MAX_FIELDS, Declared, Description, FieldName, each_once, spelt_out, type_named
from jobs.browser.finding import key_of
from storage.tables.bots import Bot

SET = "set"
"""All that is ever shown of a secret's value."""
_PASSWORD_NAMES = ("password", "passwd", "pwd", "contrasena")
_PAIR = re.compile(r"(?:^|[\s,;]+)([^\W\d]\w*) ?=\s*")
_QUOTED = re.compile(r"[\"“«'‘](.*)[\"”»'’]", re.DOTALL)


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class Variable:
    name: FieldName
    type: Annotated[InputType, BeforeValidator(type_named)] = "text"
    value: Annotated[JsonValue, Field(description="With `source` input or upstream, its default.")] = None
    secret: bool = False
    source: Literal["static", "input", "upstream"] | None = None
    """By default, static if it has a value or is secret, and otherwise an input."""
    field: Annotated[Name | None, Field(description="The flow's field or row's column, if named otherwise.")] = None
    options: Names | None = None
    description: Description = ""
    optional: bool = False


def _one(text: str) -> dict[str, Any]:
    """`part`, `quantity:number`, `user=compras`, `password:secret`, or `note?` for one that may be left out."""
    head, equals, value = text.partition("=")
    name, _, kind = head.replace("?", "").partition(":")
    name, kind = "_".join(name.split()), kind.strip()
    secret = type_named(kind) == "secret"
    kind = "text" if secret or not kind else kind
    given = value.strip() if equals else None
    return {"name": name, "type": kind, "secret": secret, "value": given, "optional": "?" in head}


def _settled(variable: Variable) -> Variable:
    # A password that is not secret would be shown on cards and given to the model.
    variable = replace(variable, secret=variable.secret or folded(variable.name) in _PASSWORD_NAMES)
    fixed = variable.secret or variable.value is not None
    variable = replace(variable, source=variable.source or ("upstream" if variable.field else None))
    variable = replace(variable, source=variable.source or ("static" if fixed else "input"))
    if variable.secret:
        require_fit_for_secret(vars(variable))
        if variable.value not in (None, SET):
            raise Refusal(
                Code.INVALID,
                "Leave out the value of “{name}”: a secret is entered afterwards on a page, never in chat. If you "
                "typed it here, delete that message and change it on the site.",
                "No indiques el valor de «{name}»: un secreto se introduce después en una página, nunca por chat. Si "
                "lo escribiste aquí, borra ese mensaje y cámbialo en el sitio.",
                name=variable.name,
            )
        return replace(variable, value=None)
    if variable.value is None and variable.source != "static":
        return variable
    given = {} if variable.value is None else {variable.name: variable.value}
    return replace(variable, value=checked([vars(variable)], given)[variable.name])


Variables = Annotated[
    list[Annotated[Variable, AfterValidator(_settled)]],
    Field(max_length=MAX_FIELDS),
    spelt_out(_one),
    AfterValidator(each_once),
]


def require_fit_for_secret(variable: Mapping[str, Any]) -> None:
    if (variable["source"], variable["type"]) != ("static", "text"):
        raise Refusal(
            Code.INVALID,
            "“{name}” cannot be secret: only a static text variable can. Declare it as {name}:secret.",
            "«{name}» no puede ser secreta: solo puede serlo una variable fija de texto. Declárala como "
            "{name}:secreto.",
            name=variable["name"],
        )


def fed_by(fields: Declared) -> list[dict[str, Any]]:
    """A variable for each of a flow's fields."""
    shared = ("name", "type", "description", "optional")
    return [vars(Variable(source="upstream", **{key: field[key] for key in shared})) for field in fields]


def inputs_of(bot: Bot) -> list[dict[str, Any]]:
    return [{**item, "default": item["value"]} for item in bot.variables if item["source"] != "static"]


def checked_inputs(bot: Bot, given: Mapping[str, Any], *, but: Collection[str] = ()) -> dict[str, Any]:
    """An optional one that has no value is left out."""
    left_out = {*but, *(item["name"] for item in _without_a_value(bot, given) if item.get("optional"))}
    return checked([item for item in inputs_of(bot) if item["name"] not in left_out], given)


def values_for(bot: Bot, given: Mapping[str, Any]) -> dict[str, Any]:
    """Of every variable that is not secret."""
    return {item["name"]: item["value"] for item in bot.variables if not item["secret"]} | checked_inputs(bot, given)


def lacking(bot: Bot, given: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [item for item in _without_a_value(bot, given) if not item.get("optional")]


def _without_a_value(bot: Bot, given: Mapping[str, Any]) -> list[dict[str, Any]]:
    names = set(map(folded, given))
    return [item for item in inputs_of(bot) if item["default"] is None and folded(item["name"]) not in names]


def from_upstream(bot: Bot, result: Mapping[str, Any]) -> dict[str, Any]:
    values = {key_of(name): value for name, value in result.items() if value is not None}
    keys = {item["name"]: key_of(item["field"] or item["name"]) for item in inputs_of(bot)}
    return {name: values[key] for name, key in keys.items() if key in values}


def pairs_in(text: str) -> dict[str, str]:
    """`part=AX 22, quantity=3`: a value runs on to the next name. Empty unless the text begins with a pair."""
    before, *rest = _PAIR.split(text.strip())
    values = [quoted[1] if (quoted := _QUOTED.fullmatch(value)) else value for value in rest[1::2]]
    return {} if before else dict(zip(rest[::2], values, strict=True))
