"""A bot's variables: how they are declared, and where a run gets their values."""

import re
from collections.abc import Mapping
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
_PAIR = re.compile(r"(?:^|[\s,;]+)([^\W\d]\w*) ?=\s*")
_QUOTED = re.compile(r"[\"“«'‘](.*)[\"”»'’]", re.DOTALL)


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class Variable:
    name: FieldName
    type: Annotated[InputType, BeforeValidator(type_named)] = "text"
    value: JsonValue = None
    """For an input, its default."""
    secret: bool = False
    source: Literal["static", "input", "upstream"] | None = None
    """By default, static if it has a value or is secret, and otherwise an input."""
    field: Name | None = None
    """The upstream's field or column, if that has another name."""
    options: Names | None = None
    description: Description = ""


def _one(text: str) -> dict[str, Any]:
    """`part`, `quantity:number`, `user=compras` or `password:secret`."""
    head, equals, value = text.partition("=")
    name, _, kind = head.partition(":")
    secret = type_named(kind) == "secret"
    kind = "text" if secret or not kind else kind
    return {"name": name, "type": kind, "secret": secret, "value": value.strip() if equals else None}


def _settled(variable: Variable) -> Variable:
    fixed = variable.secret or variable.value is not None
    variable = replace(variable, source=variable.source or ("upstream" if variable.field else None))
    variable = replace(variable, source=variable.source or ("static" if fixed else "input"))
    if variable.secret:
        require_fit_for_secret(vars(variable))
        if variable.value not in (None, SET):
            raise Refusal(
                Code.INVALID,
                "Leave out the value of “{name}”. A secret is set on the server, never in chat: "
                "relevo secret {name} --bot BOT",
                "No indiques el valor de «{name}». Un secreto se guarda en el servidor, nunca por chat: "
                "relevo secret {name} --bot BOT",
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
    return [
        vars(Variable(field["name"], field["type"], source="upstream", description=field["description"]))
        | {"value": "" if field["optional"] and field["type"] == "text" else None}
        for field in fields
    ]


def inputs_of(bot: Bot) -> list[dict[str, Any]]:
    return [{**item, "default": item["value"]} for item in bot.variables if item["source"] != "static"]


def static_values(bot: Bot) -> dict[str, Any]:
    return {item["name"]: item["value"] for item in bot.variables if item["source"] == "static" and not item["secret"]}


def lacking(bot: Bot, given: Mapping[str, Any]) -> list[dict[str, Any]]:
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
