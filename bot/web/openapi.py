"""The API's description, generated from the verbs."""

from importlib.metadata import version
from typing import Any, Literal

from pydantic import TypeAdapter

from bot.web.replies import STATUS
from engine.kernel.catalog import Catalog
from engine.kernel.refusals import Code
from engine.kernel.verbs import Effect, Verb, Via

_REF = "#/components/schemas/{model}"


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties)}


_OWN_SCHEMAS = {
    "Error": _object(error=_object(code={"enum": list(Code)}, message={"type": "string"})),
    "InReview": _object(id={"type": "string"}, state={"const": "needs_review"}, decision={"type": "string"}),
}
_IDEMPOTENCY = {
    "name": "Idempotency-Key",
    "in": "header",
    "schema": {"type": "string"},
    "description": "A call sent again with the same key returns the first one's result, and does nothing more.",
}


def describe(catalog: Catalog) -> dict[str, Any]:
    verbs = sorted((verb for verb in catalog.verbs.values() if Via.API in verb.callers), key=lambda verb: verb.name)
    types: list[tuple[str, Literal["validation", "serialization"], TypeAdapter[Any]]] = []
    for verb in verbs:
        types += [(verb.name, "validation", TypeAdapter(verb.arguments)), (verb.name, "serialization", verb.result)]
    schemas, shared = TypeAdapter.json_schemas(types, ref_template=_REF)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Relevo", "version": version("relevo")},
        "security": [{"key": []}],
        "paths": {
            f"/v1/verbs/{verb.name}": {
                "post": _operation(verb, schemas[verb.name, "validation"], schemas[verb.name, "serialization"])
            }
            for verb in verbs
        },
        "components": {
            "securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": "X-API-Key"}},
            "schemas": shared["$defs"] | _OWN_SCHEMAS,
            "responses": {"Refusal": {"description": "Why it was not done.", **_json(_named("Error"))}},
        },
    }


def _operation(verb: Verb, arguments: dict[str, Any], result: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(verb.effect, Effect):
        result = {"anyOf": [result, _named("InReview")]}
    refusals = {str(status.value): {"$ref": "#/components/responses/Refusal"} for status in sorted(STATUS.values())}
    return {
        "operationId": verb.name,
        "tags": [verb.name.partition(".")[0]],
        "summary": verb.summary,
        "description": verb.doc,
        "parameters": [_IDEMPOTENCY],
        "requestBody": _json(arguments),
        "responses": {"200": {"description": "The result.", **_json(result)}, **refusals},
    }


def _named(model: str) -> dict[str, Any]:
    return {"$ref": _REF.format(model=model)}


def _json(schema: dict[str, Any]) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": schema}}}
