"""What holds for every template."""

import re

from jinja2 import Environment, nodes

from bot.pages.rendering import HERE
from tests.test_texts import placeholders

TEMPLATES = {file.name: file.read_text() for file in (HERE / "templates").iterdir()}


def test_every_text_is_in_both_languages_with_the_same_values():
    calls = [call for source in TEMPLATES.values() for call in Environment().parse(source).find_all(nodes.Call)]
    texts = [call for call in calls if getattr(call.node, "name", None) == "_"]

    assert len(texts) > 100
    for call in texts:
        english, spanish = (text.value for text in call.args)
        assert placeholders(english) == placeholders(spanish) == {value.key for value in call.kwargs}, english


def test_none_turns_escaping_off_or_has_a_script_or_a_style_of_its_own():
    unsafe = re.compile(r"\|\s*safe|autoescape|<style|\sstyle=|\son\w+=|<script(?! src)|https?://")

    assert [name for name, source in TEMPLATES.items() if unsafe.search(source)] == []
