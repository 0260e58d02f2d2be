"""What a bot is to bring back or a flow to extract, and checking a model's answer against it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    create_model,
    with_config,
)

from engine.kernel.inputs import TYPES
from engine.kernel.phrases import folded, shortened
from engine.kernel.refusals import Code, Refusal
from jobs.browser.finding import is_none, key_of

MAX_FIELDS = 50
MAX_DEPTH = 4
MAX_FAULTS_TOLD = 10

Declared = Sequence[Mapping[str, Any]]
_SPANISH = {
    "texto": "text",
    "numero": "number",
    "booleano": "boolean",
    "fecha": "date",
    "objeto": "object",
    "lista": "list",
    "archivo": "file",
    "secreto": "secret",
}


def type_named(word: object) -> str:
    return _SPANISH.get(folded(str(word)), folded(str(word)))


def _identifier(name: str) -> str:
    if not name.isidentifier():
        raise Refusal(
            Code.INVALID,
            "“{name}” cannot be a name here. Use letters, digits and _, as in unit_price.",
            "«{name}» no vale como nombre. Usa letras, cifras y _, como en precio_unidad.",
            name=name,
        )
    return name


FieldName = Annotated[str, StringConstraints(strip_whitespace=True, max_length=40), AfterValidator(_identifier)]
Description = Annotated[str, StringConstraints(strip_whitespace=True, max_length=500)]
CaptureType = Annotated[
    Literal["text", "number", "boolean", "date", "object", "list", "file"], BeforeValidator(type_named)
]
_OF_OBJECTS = Field(max_length=MAX_FIELDS, description="Of an object, or of each object in a list.")


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class Capture:
    name: FieldName
    type: CaptureType = "text"
    description: Description = ""
    optional: bool = False
    fields: "Annotated[list[Capture] | None, _OF_OBJECTS]" = None
    items: Annotated[CaptureType | None, Field(description="What a list holds, if not objects.")] = None


def spelt_out(one: Callable[[str], dict[str, Any]]) -> BeforeValidator:
    """A list may be one text with commas, as it is typed in chat."""

    def read(given: Any) -> Any:
        if isinstance(given, str):
            items = [] if is_none(given) else given.split("," if "=" in given or "," in given else None)
            given = list(filter(str.strip, items))
        return [one(item) if isinstance(item, str) else item for item in given] if isinstance(given, list) else given

    return BeforeValidator(read)


def each_once(items: list[Any]) -> list[Any]:
    keys = [key_of(item.name) for item in items]
    if twice := next((item.name for item, key in zip(items, keys, strict=True) if keys.count(key) > 1), None):
        raise Refusal(
            Code.INVALID, "“{name}” is there twice. Keep one.", "«{name}» aparece dos veces. Deja solo uno.", name=twice
        )
    return items


def _one(text: str) -> dict[str, Any]:
    """`price:number`, or `note?` for one that may be left out."""
    name, _, kind = text.replace("?", "").partition(":")
    return {"name": "_".join(name.split()), "type": kind.strip() or "text", "optional": "?" in text}


def _well_nested(captures: list[Capture], depth: int = 1) -> list[Capture]:
    for capture in each_once(captures):
        misplaced = (capture.fields and capture.type not in ("object", "list")) or (
            capture.items and capture.type != "list"
        )
        if misplaced or depth > MAX_DEPTH:
            raise Refusal(
                Code.INVALID,
                "Check “{name}”: `fields` is for an object or a list, `items` for a list, and they nest {most} deep.",
                "Revisa «{name}»: `fields` es para un objeto o una lista, `items` para una lista, y se anidan hasta "
                "{most} niveles.",
                name=capture.name,
                most=MAX_DEPTH,
            )
        _well_nested(capture.fields or [], depth + 1)
    return captures


Captures = Annotated[list[Capture], Field(max_length=MAX_FIELDS), spelt_out(_one), AfterValidator(_well_nested)]


def described(declared: Declared, indent: str = "") -> Iterator[str]:
    """A line each, for a model."""
    for item in declared:
        kind = "date (YYYY-MM-DD)" if item["type"] == "date" else item["type"]
        if kind == "list" and (item["fields"] or item["items"]):
            kind = f"list of {'object' if item['fields'] else item['items']}"
        notes = f"{', or null' * item['optional']}{'. ' * bool(item['description'])}{item['description']}"
        yield f"{indent}- {item['name']}: {kind}{notes}"
        yield from described(item["fields"] or (), indent + "  ")


def validated(declared: Declared, given: object, file: Callable[[str], Any] = str) -> dict[str, Any]:
    """The values as JSON of their types. `file` gives what stands for a file's id, or raises `ValueError`."""
    return dict(_model_of(declared, file).model_validate(given).model_dump(mode="json", by_alias=True))


def faults_in(error: ValidationError) -> str:
    """For the model, which is to try again."""
    faults = [f"{'.'.join(map(str, e['loc'])) or 'output'}: {e['msg']}" for e in error.errors()[:MAX_FAULTS_TOLD]]
    return shortened("; ".join(faults), 200 * MAX_FAULTS_TOLD)


def _model_of(declared: Declared, file: Callable[[str], Any]) -> Any:
    def type_of(kind: str, item: Mapping[str, Any]) -> Any:
        if kind == "file":
            return Annotated[Any, AfterValidator(lambda ref: None if ref is None and item["optional"] else file(ref))]
        if kind == "list" and (item.get("fields") or item.get("items")):
            inner = type_of("object" if item["fields"] else item["items"], {**item, "items": None, "optional": False})
            return list[inner]  # type: ignore[valid-type]
        return _model_of(item["fields"], file) if item.get("fields") else TYPES[kind]

    fields: dict[str, Any] = {}
    for number, item in enumerate(declared):
        kind = type_of(item["type"], item)
        needed = not item["optional"]
        fields[f"f{number}"] = (kind if needed else kind | None, Field(... if needed else None, alias=item["name"]))
    config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)
    return create_model("output", __config__=config, **fields)
