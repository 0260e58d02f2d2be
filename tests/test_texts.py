"""Every text exists in both languages, and both say it with the same values."""

import ast
from pathlib import Path
from string import Formatter

SOURCE = Path(__file__).parents[1]
PACKAGES = ("adapters", "bot", "conversations", "engine", "jobs")
FIRST_TEXT_AT = {"Phrase": 0, "_": 0, "locale": 0, "_say": 0, "_ask": 0, "Refusal": 1, "NeedsPerson": 1}


def pairs():
    for file in (file for package in PACKAGES for file in (SOURCE / package).rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_text())):
            name = isinstance(node, ast.Call) and getattr(node.func, "id", getattr(node.func, "attr", None))
            texts = node.args[FIRST_TEXT_AT[name] :] if name in FIRST_TEXT_AT else []
            if texts and all(isinstance(text, ast.Constant) for text in texts):
                yield f"{file.relative_to(SOURCE)}:{node.lineno}", [text.value for text in texts], node.keywords


def placeholders(text):
    return {name for _, name, _, _ in Formatter().parse(text) if name}


def test_both_languages_use_the_values_that_they_are_given():
    found, wrong = list(pairs()), []
    for where, (english, spanish), keywords in found:
        given = {keyword.arg for keyword in keywords}
        if placeholders(english) != placeholders(spanish) or not (None in given or placeholders(english) <= given):
            wrong.append(where)

    assert len(found) > 300
    assert wrong == []
