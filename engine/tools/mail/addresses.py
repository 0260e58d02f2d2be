"""Mail addresses as people write them. What is not plainly one address is refused, never guessed at."""

import re
from collections.abc import Iterable
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from engine.kernel.phrases import shortened
from engine.kernel.refusals import Code, Refusal

MAX_RECIPIENTS = 50
MAX_ADDRESS_CHARS = 254

_ITEM = re.compile(r'(?:"[^"]*"|[^,;])+')
_NAMED = re.compile(r"([^<>\r\n]*)<([^<>]*)>")
# No `%` or `!`, by which old servers route onwards, and no `?`, which could spell an encoded word.
_LOCAL = re.compile(r"[\w#$&'*+/=^~-]+(\.[\w#$&'*+/=^~-]+)*", re.ASCII)
_DOMAIN = re.compile(r"([a-z0-9][a-z0-9-]*\.)+[a-z][a-z0-9-]+")


class Party(NamedTuple):
    name: str
    address: str


def party_in(text: str) -> Party | None:
    """From `ana@example.com` or `Ana <ana@example.com>`."""
    from yarl import URL

    named = _NAMED.fullmatch(text.strip())
    name, address = (named[1].strip(" \t\"'"), named[2]) if named else ("", text)
    address = address.strip().removeprefix("mailto:")
    local, _, domain = address.partition("@")
    if "@" in name and name != address:  # It would read as one address and go to another.
        return None
    try:
        domain = URL.build(host=domain).raw_host or ""
    except ValueError:
        return None
    valid = _LOCAL.fullmatch(local) and _DOMAIN.fullmatch(domain) and len(local + domain) < MAX_ADDRESS_CHARS
    return Party(name, f"{local}@{domain}") if valid else None


def recipients_in(given: str | Iterable[str]) -> list[str]:
    """Bare addresses, each once, from texts that may list several with commas or semicolons."""
    found: dict[str, str] = {}
    for text in _as_list(given):
        for item in filter(str.strip, _ITEM.findall(text)):
            party = party_in(item)
            if party is None:
                raise _not_an_address(item)
            found.setdefault(party.address.lower(), party.address)
    if len(found) > MAX_RECIPIENTS:
        raise Refusal(
            Code.TOO_LARGE,
            "A mail can go to {most} addresses. Send it in several, or to a mailing list.",
            "Un correo puede ir a {most} direcciones. Envíalo en varias tandas o a una lista de distribución.",
            most=MAX_RECIPIENTS,
        )
    return list(found.values())


def require_some(recipients: list[str]) -> list[str]:
    if not recipients:
        raise Refusal(
            Code.INVALID,
            "Say who the mail is for, with an address such as ana@example.com.",
            "Indica para quién es el correo, con una dirección como ana@example.com.",
        )
    return recipients


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _not_an_address(text: str) -> Refusal:
    return Refusal(
        Code.INVALID,
        "“{text}” is not a mail address. Write it like ana@example.com, with commas between several.",
        "«{text}» no es una dirección de correo. Escríbela como ana@example.com y separa varias con comas.",
        text=shortened(text, 80),
    )


Addresses = Annotated[
    list[Annotated[str, StringConstraints(max_length=5000)]],
    Field(max_length=4 * MAX_RECIPIENTS),
    BeforeValidator(_as_list),
    AfterValidator(recipients_in),
]
Recipients = Annotated[Addresses, AfterValidator(require_some)]
"""For a verb's argument: one or more addresses."""
