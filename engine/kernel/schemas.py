"""JSON schemas as models are shown them, without what would cost tokens and tell them nothing."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema


class _Terse(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        """What may be left out need not also be said to take null."""
        made = super().default_schema(schema)
        if made.get("default", ...) is not None:
            return made
        del made["default"]
        kinds = [kind for kind in made.pop("anyOf", ()) if kind != {"type": "null"}]
        return made | ({"anyOf": kinds} if kinds[1:] else kinds[0] if kinds else {})


def schema_of(model: type[BaseModel]) -> dict[str, Any]:
    return model.model_json_schema(schema_generator=_Terse)
