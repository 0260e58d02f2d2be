"""Patterns that people give us. They run on pydantic's Rust engine, whose time is linear, so none can hang us."""

from functools import lru_cache

from pydantic_core import SchemaError, SchemaValidator, core_schema

from engine.kernel.phrases import folded


def lines_matching(pattern: str, text: str) -> list[str]:
    """Whatever the case: as a regular expression, or as plain words such as `C++ (new)`."""
    expression, words = _compiled(pattern), folded(pattern)
    return [
        line
        for line in text.splitlines()
        if (expression and expression.isinstance_python(line))
        or words in (line.lower() if line.isascii() else folded(line))
    ]


@lru_cache(maxsize=64)
def _compiled(pattern: str) -> SchemaValidator | None:
    try:
        return SchemaValidator(core_schema.str_schema(pattern=f"(?i){pattern}", regex_engine="rust-regex"))
    except SchemaError:
        return None
