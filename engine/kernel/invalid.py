"""Says in both languages what is wrong with some input. It never repeats a value, which may be a secret."""

from collections.abc import Callable, Sequence
from difflib import get_close_matches

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from engine.kernel.phrases import Phrase, joined, shortened
from engine.kernel.refusals import Code, Refusal

MAX_PROBLEMS = 5

_KINDS = {
    "string": Phrase("text", "un texto"),
    "int": Phrase("a whole number", "un número entero"),
    "float": Phrase("a number", "un número"),
    "finite": Phrase("a number", "un número"),
    "bool": Phrase("true or false", "sí o no (true o false)"),
    "date": Phrase("a date such as 2027-01-14", "una fecha como 2027-01-14"),
    "list": Phrase("a list", "una lista"),
    "dict": Phrase("an object", "un objeto"),
    "model": Phrase("an object", "un objeto"),
    "dataclass": Phrase("an object", "un objeto"),
}


def refusal_for(error: ValidationError, known: Sequence[str], spelt: Callable[[str], str] = str) -> Refusal:
    problems = {spelt(".".join(map(str, e["loc"][:1]))): e for e in reversed(error.errors())}
    phrases = [_problem(name, problem, known) for name, problem in reversed(problems.items())]
    return Refusal.of(Code.INVALID, joined(phrases[:MAX_PROBLEMS], " "))


def _problem(name: str, problem: ErrorDetails, known: Sequence[str]) -> Phrase:
    name, kind, context = shortened(name, 60) or "args", problem["type"], problem.get("ctx", {})
    if kind == "missing":
        path = ".".join(map(str, problem["loc"]))
        return Phrase("“{name}” is missing.", "Falta «{name}».", name=path)
    if kind == "extra_forbidden" and problem["loc"][1:]:
        path = shortened(".".join(map(str, problem["loc"])), 60)
        return Phrase("There is no “{name}”. Leave it out.", "No existe «{name}». Quítalo.", name=path)
    if kind == "extra_forbidden":
        options = ", ".join(get_close_matches(name, known, 1) or known) or "—"
        return Phrase(
            "There is no “{name}”. Use: {options}.",
            "No existe «{name}». Usa: {options}.",
            name=name,
            options=options,
        )
    if "expected" in context:
        options = context["expected"].replace("' or '", ", ").replace("'", "")
        return Phrase(
            "“{name}” must be one of: {options}.",
            "«{name}» debe ser uno de estos: {options}.",
            name=name,
            options=options,
        )
    if "max_length" in context:
        return Phrase(
            "“{name}” is too long: the limit is {most:number}.",
            "«{name}» es demasiado largo: el límite es {most:number}.",
            name=name,
            most=context["max_length"],
        )
    if "min_length" in context:
        return Phrase(
            "“{name}” is too short: the minimum is {least:number}.",
            "«{name}» es demasiado corto: el mínimo es {least:number}.",
            name=name,
            least=context["min_length"],
        )
    for bound, sign in (("le", "≤"), ("lt", "<"), ("ge", "≥"), ("gt", ">")):
        if bound in context:
            return Phrase(
                "“{name}” must be {sign} {limit:number}.",
                "«{name}» debe ser {sign} {limit:number}.",
                name=name,
                sign=sign,
                limit=context[bound],
            )
    if "pattern" in context:
        return Phrase(
            "“{name}” must match {pattern}",
            "«{name}» debe seguir el patrón {pattern}",
            name=name,
            pattern=context["pattern"],
        )
    wanted = _KINDS.get(kind.partition("_")[0], Phrase("a valid value", "un valor válido"))
    return Phrase("“{name}” must be {wanted}.", "«{name}» debe ser {wanted}.", name=name, wanted=wanted)
