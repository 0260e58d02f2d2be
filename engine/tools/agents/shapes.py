"""A verb's arguments at a glance: names and types, in a fraction of the room that their JSON Schema takes.

Another server's tools bring schemas of their own, so what is odd, or too deep, is `any`.
"""

from typing import Any

MAX_DEPTH = 8


def shape_of(schema: dict[str, Any]) -> dict[str, str]:
    """Such as `{"path": "string", "files?": "[string]"}`. A name with `?` may be left out."""
    definitions = schema.get("$defs")
    return _fields(schema, dict(definitions) if isinstance(definitions, dict) else {}, 0)


def _fields(schema: dict[str, Any], unspelt: dict[str, Any], depth: int) -> dict[str, str]:
    required = given if isinstance(given := schema.get("required"), list) else []
    fields = schema.get("properties", {}).items()
    return {name + "?" * (name not in required): _type(field, unspelt, depth) for name, field in fields}


def _type(schema: Any, unspelt: dict[str, Any], depth: int) -> str:
    match schema if depth < MAX_DEPTH else None:
        case {"$ref": str(ref)}:
            name = ref.rpartition("/")[2]  # Spelt out only once, since it may hold itself.
            return _type(unspelt.pop(name), unspelt, depth + 1) if unspelt.get(name) else name
        case {"enum": list(values)}:
            return "|".join(map(str, values))
        case {"anyOf": list(kinds)}:
            return "|".join(dict.fromkeys(_type(kind, unspelt, depth + 1) for kind in kinds))
        case {"items": items}:
            return f"[{_type(items, unspelt, depth + 1)}]"
        case {"properties": dict()}:
            fields = _fields(schema, unspelt, depth + 1)
            return "{" + ", ".join(f"{name}: {kind}" for name, kind in fields.items()) + "}"
        case {"type": str(kind)}:
            return kind
    return "any"
