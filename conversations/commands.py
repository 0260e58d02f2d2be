"""A command is a verb with a short syntax. Dispatch, /help and every platform's menu come from these."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError

from conversations.options import in_spanish
from conversations.port import MenuEntry
from conversations.words import Word, as_text, option_at
from engine.kernel.catalog import Catalog
from engine.kernel.invalid import refusal_for
from engine.kernel.phrases import Locale, Phrase, folded, joined, shortened
from engine.kernel.refusals import Code, Refusal
from engine.kernel.verbs import Verb

MAX_SUGGESTIONS = 3
MAX_NAME_WORDS = 8
_PAIR = re.compile(r"(?:--|[—–])?([^\W\d]\w*)=(.*)", re.DOTALL)
_SIGN = re.compile(r"[=<>~]")
_PROSE = ("message", "mission", "cleanup")
"""Their signs and links are part of them."""

IsName = Callable[[str, str], bool]
"""Given an argument and some words, whether they name something that it could take."""


def _names_nothing(argument: str, text: str) -> bool:
    return False


@dataclass(frozen=True)
class Command:
    name: Phrase
    """One word or two, such as `agent create`."""
    verb: str
    summary: Phrase
    takes: str = ""
    """The arguments that need no name, in order. The last may end in `...`, for the rest of the text,
    or in `=`, for all the `name=value` pairs that follow. The one before those may be of several words."""
    example: Phrase | None = None
    """What follows the name."""
    fixed: Mapping[str, Any] = field(default_factory=dict)
    refine: Callable[[dict[str, Any]], dict[str, Any]] | None = None
    also: tuple[str, ...] = ()
    """Other spellings of its last word."""
    only: str | None = None
    """A pattern for the word after its name, where the same words could also begin another command's free text."""
    spaced: tuple[str, ...] = ()
    """Options whose value needs no quotes: it runs on to the next word with a sign in it that follows no comma.
    Prose runs on to the next option."""

    @property
    def noun(self) -> str:
        return self.name.en.split()[0]

    @property
    def spellings(self) -> set[str]:
        return {folded(word) for word in (self.name.en.split()[-1], self.name.es.split()[-1], *self.also)}

    @property
    def usage(self) -> Phrase:
        if self.example is None:
            return Phrase("/{name}", "/{name}", name=self.name)
        return Phrase("/{name} {example}", "/{name} {example}", name=self.name, example=self.example)

    def fits(self, words: Sequence[Word]) -> bool:
        return self.only is None or bool(re.fullmatch(self.only, words[0].text if words else "", re.IGNORECASE))

    def arguments(self, verb: Verb, words: Sequence[Word], is_name: IsName) -> dict[str, Any]:
        """Options may stand before or after the rest of the text, and never inside it."""
        args, names, words = dict(self.fixed), self.takes.split(), self._run_on(verb, words)
        switches = [name for name, parameter in verb.parameters.items() if parameter.default is False]
        while words:
            names = [name for name in names if name.rstrip(".") not in args]
            if names and names[0].endswith("="):
                args[names[0][:-1]] = self._pairs(words)
                break
            in_text = bool(names) and names[0].endswith("...")
            if option := option_at(words, verb.parameters, switches, strict=in_text):
                if not verb.parameters:
                    raise self._unexpected(words[0])
                args[option[0]], words = option[1], words[option[2] :]
            elif in_text:
                words, trailing = _without_trailing_options(words, verb, switches)
                args |= trailing | {names[0].rstrip("."): as_text(words)}
                break
            elif names:
                before_pairs = len(names) > 1 and names[1].endswith("=")
                size = next((n for n, word in enumerate(words) if n and _pair_in(word)), len(words))
                size = size if before_pairs else _words_in_name(names[0], words[:size], is_name)
                args[names[0]], words = as_text(words[:size]), words[size:]
            else:
                raise self._unexpected(words[0])
        args = self.refine(args) if self.refine else args
        if any(p.default is p.empty and name not in args for name, p in verb.parameters.items()):
            raise self._misused(Phrase("Something is missing.", "Falta algo."))
        self._check(verb, args)
        return args

    def _run_on(self, verb: Verb, words: Sequence[Word]) -> list[Word]:
        whole, running = list[Word](), None

        def goes_on(name: str, word: Word) -> bool:
            if name in _PROSE:
                return option_at([word], verb.parameters, (), strict=True) is None
            return whole[-1].text.endswith(",") or not (_SIGN.search(word.text) or word.text[:2] == "--")

        for word in words:
            if running and goes_on(running[0], word):
                raw = whole.pop().raw + word.raw
                whole.append(Word(raw.strip(), raw))
            else:
                is_bare = _pair_in(word) and word.raw.split() == [word.text]
                running = option_at([word], self.spaced, (), strict=True) if is_bare else None
                whole.append(word)
        return whole

    def _check(self, verb: Verb, args: Mapping[str, Any]) -> None:
        """The gate checks them too, but it answers programs: with no example, and with English names."""
        try:
            verb.arguments.model_validate(args)
        except ValidationError as error:
            problem = _what_is_wrong(error, list(verb.parameters))
            raise (self._misused(problem) if self.example else Refusal.of(Code.INVALID, problem)) from None

    def _pairs(self, words: Sequence[Word]) -> dict[str, str]:
        """A value runs on to the next name, so it needs no quotes."""
        pairs: dict[str, str] = {}
        name, gap = None, ""
        for word in words:
            if pair := _pair_in(word):
                name, pairs[pair[1]] = pair[1], pair[2]
            elif name:
                pairs[name] += gap + word.raw.rstrip()
            else:
                raise self._unexpected(word)
            gap = word.raw[len(word.raw.rstrip()) :]
        return pairs

    def _unexpected(self, word: Word) -> Refusal:
        return self._misused(Phrase("I didn't expect “{word}”.", "Sobra «{word}».", word=shortened(word.text, 40)))

    def _misused(self, problem: Phrase) -> Refusal:
        return Refusal(
            Code.INVALID,
            "{problem} For example: {usage}",
            "{problem} Por ejemplo: {usage}",
            problem=problem,
            usage=self.usage,
        )


class Commands:
    def __init__(self, commands: Iterable[Command]) -> None:
        self.all = list(commands)
        self._plain = [command for command in self.all if " " not in command.name.en]
        self._nouns = {word: command.noun for command in self._plain for word in command.spellings}

    def knows(self, word: str) -> bool:
        return folded(word) in self._nouns

    def noun_for(self, word: str) -> str:
        typed = folded(word).lstrip("/").partition("@")[0]
        if typed in self._nouns:
            return self._nouns[typed]
        # Such as /invite, for /member invite.
        alike = sorted((c for c in self.all if typed in c.spellings), key=lambda command: typed in command.also)
        nearest = [command.name for command in alike[:MAX_SUGGESTIONS]]
        nearest = nearest or list(map(Phrase.literal, get_close_matches(typed, self._nouns, 1)))
        raise Refusal(
            Code.NOT_FOUND,
            "There is no command /{typed}. {hint}",
            "No existe el comando /{typed}. {hint}",
            typed=shortened(typed, 40),
            hint=_did_you_mean(*nearest) if nearest else Phrase("/help lists them.", "Con /ayuda ves la lista."),
        )

    def parse(
        self, catalog: Catalog, words: Sequence[Word], is_name: IsName = _names_nothing
    ) -> tuple[str, dict[str, Any]]:
        """The verb that these words call, and its arguments."""
        noun, rest = self.noun_for(words[0].text), words[1:]
        subs = {word: command for command in self._subs(noun) for word in command.spellings}
        plain = [command for command in self._plain if command.noun == noun]
        second = folded(rest[0].text) if rest and not rest[0].quoted else ""
        if second.partition("=")[0] in subs and "=" in second and not catalog.verb(plain[0].verb).parameters:
            second, value = second.partition("=")[0], rest[0].text.partition("=")[2]  # As in `/me language=es`.
            rest = [rest[0], Word(value, f"{value} "), *rest[1:]]
        if second in subs and (subs[second].fits(rest[1:]) or len(rest) == 1):
            return subs[second].verb, subs[second].arguments(catalog.verb(subs[second].verb), rest[1:], is_name)
        # A noun may mean two things: bare, it lists, and with a name it shows that one.
        if len(rest) == 1 and second in ("list", "lista", "listar") and subs:
            rest = []
        command = plain[0]
        if rest and not option_at(rest, (), (), strict=False):
            command = next((other for other in plain[1:] if other.fits(rest)), plain[0])
        try:
            return command.verb, command.arguments(catalog.verb(command.verb), rest, is_name)
        except Refusal:
            if nearest := get_close_matches(second, subs, 1):
                meant = Phrase.literal(f"{words[0].text.lstrip('/')} {nearest[0]}")
                raise Refusal.of(Code.INVALID, _did_you_mean(meant)) from None
            raise

    def menu(self) -> list[MenuEntry]:
        return [
            MenuEntry(first.name, first.summary, tuple(_last_word(sub.name) for sub in self._subs(first.noun)))
            for first in first_of_each_noun(self._plain)
        ]

    def _subs(self, noun: str) -> list[Command]:
        return [command for command in self.all if command.noun == noun and " " in command.name.en]


def first_of_each_noun(commands: Iterable[Command]) -> list[Command]:
    firsts: dict[str, Command] = {}
    for command in commands:
        firsts.setdefault(command.noun, command)
    return list(firsts.values())


def _words_in_name(argument: str, words: Sequence[Word], is_name: IsName) -> int:
    """A name of several words needs no quotes. Where a shorter name begins it, quotes choose that one."""
    sizes = () if words[0].quoted else range(min(len(words), MAX_NAME_WORDS), 1, -1)
    return next((size for size in sizes if is_name(argument, as_text(words[:size]))), 1)


def _without_trailing_options(
    words: list[Word], verb: Verb, switches: list[str]
) -> tuple[list[Word], dict[str, str | bool]]:
    found: dict[str, str | bool] = {}
    while len(words) > 1:
        sizes = (size for size in (2, 1) if len(words) > size)
        options = ((size, option_at(words[-size:], verb.parameters, switches, strict=True)) for size in sizes)
        option = next((option for size, option in options if option and option[2] == size), None)
        if option is None:
            break
        found[option[0]], words = option[1], words[: -option[2]]
    return words, found


def _what_is_wrong(error: ValidationError, known: list[str]) -> Phrase:
    english = Locale("en").say(refusal_for(error, known).phrase)
    spanish = Locale("es").say(refusal_for(error, list(map(in_spanish, known)), in_spanish).phrase)
    return Phrase(*(text.replace("{", "{{").replace("}", "}}") for text in (english, spanish)))


def _pair_in(word: Word) -> re.Match[str] | None:
    return None if word.quoted else _PAIR.fullmatch(word.text)


def _did_you_mean(*names: Phrase) -> Phrase:
    commands = joined([Phrase("/{name}", "/{name}", name=name) for name in names], ", ")
    return Phrase("Did you mean {commands}?", "¿Querías decir {commands}?", commands=commands)


def _last_word(name: Phrase) -> Phrase:
    return Phrase(name.en.split()[-1], name.es.split()[-1])
