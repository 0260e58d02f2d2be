"""Typed inputs that saved work declares, and that each of its runs is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    StringConstraints,
    ValidationError,
    create_model,
    with_config,
)

from engine.kernel.invalid import refusal_for
from engine.kernel.phrases import folded
from engine.kernel.values import Names, Number, Switch, json_in

InputType = Literal["text", "number", "boolean", "date", "object", "list"]


def _typed_json(given: Any) -> Any:
    """In chat, an object or a list is typed as JSON."""
    return json_in(given.encode()) if isinstance(given, str) and given.lstrip().startswith(("{", "[")) else given


TYPES: Mapping[str, Any] = {
    "text": Annotated[str, StringConstraints(max_length=10_000)],
    "number": Number,
    "boolean": Switch,
    "date": date,
    "object": Annotated[dict[str, JsonValue], BeforeValidator(_typed_json)],
    "list": Annotated[Names | list[JsonValue], BeforeValidator(_typed_json)],
}


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class Input:
    name: Annotated[str, StringConstraints(pattern="^[A-Za-z][A-Za-z0-9_]{0,39}$")]
    type: InputType = "text"
    options: Names | None = None
    """The only values that it takes."""
    default: JsonValue = None


def _spelt_out(given: Any) -> Any:
    """`service, replicas:number, env:prod|staging`, as it is typed in chat, or a mapping from names to the rest."""
    if isinstance(given, dict):
        return [_named(name, rest) for name, rest in given.items()]
    if isinstance(given, str):
        given = given.replace(",", " ").split()
    return [_one(item) if isinstance(item, str) else item for item in given] if isinstance(given, list) else given


def _named(name: str, rest: Any) -> dict[str, Any]:
    """`rest` is its type, its options, or all but its name."""
    if isinstance(rest, dict):
        return {"name": name, **rest}
    return {"name": name, "options": rest} if isinstance(rest, list) else _one(f"{name}:{rest or ''}")


def _one(text: str) -> dict[str, Any]:
    name, _, kind = text.partition(":")
    return {"name": name, "options": kind.split("|")} if "|" in kind else {"name": name, "type": kind or "text"}


Inputs = Annotated[list[Input], Field(max_length=30), BeforeValidator(_spelt_out)]


def checked(declared: Sequence[Mapping[str, Any]], given: Mapping[str, Any]) -> dict[str, Any]:
    """The given values as JSON of their types, with the defaults. Names are read whatever their case."""
    if not (declared or given):
        return {}
    names = {folded(item["name"]): item["name"] for item in declared}
    fields: dict[str, Any] = {
        f"f{n}": (
            Literal[tuple(item["options"])] if item.get("options") else TYPES[item["type"]],
            Field(... if item.get("default") is None else item["default"], alias=item["name"], validate_default=True),
        )
        for n, item in enumerate(declared)
    }
    config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)
    try:
        values = {names.get(folded(name), name): value for name, value in given.items()}
        model = create_model("inputs", __config__=config, **fields).model_validate(values)
    except ValidationError as error:
        raise refusal_for(error, known=list(names.values())) from None
    return dict(model.model_dump(mode="json", by_alias=True))
