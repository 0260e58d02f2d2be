"""The stand-in is worth something only if it refuses what Meta refuses."""

import pytest

from tests.standins import whatsapp_rules as rules

ENVELOPE = {"messaging_product": "whatsapp", "recipient_type": "individual", "to": "+34600111222"}
TEXT = {"type": "text", "text": {"body": "Hola"}}


def replies(*titles, body="¿Cuál?"):
    buttons = [{"type": "reply", "reply": {"id": str(at), "title": title}} for at, title in enumerate(titles)]
    return interactive("button", body, buttons=buttons)


def rows(*titles):
    listed = [{"id": str(at), "title": title} for at, title in enumerate(titles)]
    return interactive("list", "¿Cuál?", button="Ver", sections=[{"rows": listed}])


def interactive(kind, body, **action):
    return {"type": "interactive", "interactive": {"type": kind, "body": {"text": body}, "action": action}}


def template(text):
    components = [{"type": "body", "parameters": [{"type": "text", "text": text}]}]
    language = {"policy": "deterministic", "code": "es"}
    return {"type": "template", "template": {"name": "t", "language": language, "components": components}}


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        (TEXT, TEXT | {"parse_mode": "HTML"}),
        (TEXT, TEXT | {"to": "ES.123"}),
        (TEXT, TEXT | {"recipient": "ES.123"}),
        (TEXT, TEXT | {"text": {"body": " "}}),
        (TEXT | {"text": {"body": "x" * 4096}}, TEXT | {"text": {"body": "x" * 4097}}),
        (replies("a", body="x" * 1024), replies("a", body="x" * 1025)),
        (replies(*"abc"), replies(*"abcd")),
        (replies("x" * 20), replies("x" * 21)),
        (replies(*"ab"), replies(*"aa")),
        (rows(*"abcdefghij"), rows(*"abcdefghijk")),
        (rows("x" * 24), rows("x" * 25)),
        (template("a b"), template("a\nb")),
    ],
)
def test_a_message_just_past_a_rule_is_refused(right, wrong):
    rules.check_message(ENVELOPE | right)
    with pytest.raises(rules.Malformed):
        rules.check_message(ENVELOPE | wrong)


def test_a_csv_is_refused_under_its_own_type():
    with pytest.raises(rules.Malformed, match="following types"):
        rules.check_upload(
            {"messaging_product": "whatsapp", "type": "text/csv", "media_type": "text/csv", "data": b"a"}
        )
