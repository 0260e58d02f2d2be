"""The manual says what the product does."""

import re
import shlex
from pathlib import Path

import pytest

from bot.cli import app
from bot.settings import Settings
from conversations.features import Repertoire
from conversations.words import Word, words_in
from engine.kernel import gate
from engine.kernel.phrases import Locale
from engine.kernel.refusals import Code, Refusal
from engine.kernel.verbs import Via
from tests.manual import reference
from tests.promises import ways

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("README*.md"), *(page for page in ROOT.glob("docs/*.md") if page.name != "reference.md")]
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)


def lines_shown(start):
    """Those of code blocks, and of inline code."""
    for page in PAGES:
        text = page.read_text()
        lines = [line.strip() for _, block in BLOCK.findall(text) for line in block.splitlines()]
        inline = [code.replace("\\|", "|").replace("\n", " ") for code in re.findall(r"`([^`]+)`", BLOCK.sub("", text))]
        yield from ((page.name, line, line in lines) for line in lines + inline if re.match(start, line))


def test_the_reference_is_current():
    assert (ROOT / "docs/reference.md").read_text() == reference.page(), "Run `make reference`."


def test_links_lead_somewhere_and_settings_exist():
    broken = []
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            found = page.parent / target if target else page
            headings = re.findall(r"^#+ (.*)", found.read_text(), re.MULTILINE) if anchor and found.exists() else []
            slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            if not found.exists() or (anchor and anchor not in slugs):
                broken.append((page.name, target, anchor))
        names = re.findall(r"\b(?:RELEVO|TELEGRAM|SLACK|WHATSAPP|ANTHROPIC)_[A-Z_]*[A-Z]\b", page.read_text())
        broken += [(page.name, name) for name in names if name.lower() not in Settings.model_fields]

    assert broken == []


async def test_every_chat_command_in_the_manual_and_in_help_is_understood(office):
    """Each is run. What it names may not exist here, but its words and arguments must be right."""
    commands, wrong = office.kernel.part(Repertoire).commands, []
    own = {command.callback.__name__ for command in app.registered_commands}
    typed = [(page, words_in(line.replace("/relevo ", "/")), whole) for page, line, whole in lines_shown(r"/\w+( |$)")]
    for page, line, whole in lines_shown(r"relevo \w"):
        argv = shlex.split(re.split(r" (?:&&|[|<>#]) ", line)[0])[1:]
        if argv[0] not in own:
            typed.append((page, [Word(text, f"{text} ", " " in text and "=" not in text) for text in argv], whole))
    for language in ("en", "es"):
        typed += [("/help", words_in(Locale(language).say(command.usage)), True) for command in commands.all]
    not_ours = {"/healthz", "/metrics", "/newbot", "/invite", "/relevo", "/workspace", "/tmp"}

    def run(tx, words):
        return gate.submit(tx, ways.caller(tx, office.ana, Via.CHAT), *commands.parse(tx.kernel.catalog, words))

    for page, words, whole in (each for each in typed if each[1][0].text not in not_ours):
        outcome = await ways.tried(office, lambda tx, words=words: run(tx, words))
        said = str(outcome) if isinstance(outcome, Refusal) else ""
        only_named = not whole and said.startswith(("Something is missing", "Say which"))
        lacks_its_file = "with this command as its caption" in said
        if "There is no command" in said or (
            said and outcome.code == Code.INVALID and not (only_named or lacks_its_file)
        ):
            wrong.append((page, "".join(word.raw for word in words), said))

    assert len(typed) > 300
    assert not wrong, "\n".join(map(str, wrong))


@pytest.mark.slow
async def test_the_shell_lines_of_the_quick_start_and_the_api_page_run(closed_office):
    lines = [
        line
        for page, line, whole in lines_shown(r"relevo (do|job|me|review) ?")
        if whole and page in ("README.md", "api.md")
    ]
    for line in lines:
        code, output, errors = await closed_office.shell(*shlex.split(line, comments=True)[1:])
        assert code == 0, (line, output, errors)

    assert len(lines) >= 3
