from pydantic import BaseModel, Field

from engine.kernel.schemas import schema_of


def test_a_schema_keeps_what_a_model_needs_and_no_padding():
    class Arguments(BaseModel):
        title: str
        limit: int = 20
        note: str | None = Field(None, description="Why.")
        when: str | int | None = None
        cleared: str | None

    assert schema_of(Arguments)["properties"] == {
        "title": {"type": "string"},
        "limit": {"type": "integer", "default": 20},
        "note": {"type": "string", "description": "Why."},
        "when": {"anyOf": [{"type": "string"}, {"type": "integer"}]},
        "cleared": {"anyOf": [{"type": "string"}, {"type": "null"}]},
    }
