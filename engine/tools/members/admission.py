"""A stranger gets one polite reply, and the admins get to say whether they come in."""

from dataclasses import asdict

from sqlmodel import col

from engine.kernel import decisions, members, outbox
from engine.kernel.addresses import TERMINAL
from engine.kernel.briefs import ADMINS, Brief, Option
from engine.kernel.catalog import Feature
from engine.kernel.events import DecisionSettled
from engine.kernel.phrases import Locale, Phrase, language_of, shortened
from engine.kernel.roles import ROLE_NAMES, Role
from engine.kernel.tx import Tx
from engine.tools.members import roster
from engine.tools.members.roster import Person
from storage.tables import Decision, Member, Stranger

feature = Feature()

KIND = "admission"
REQUESTS_OFF = "admission_requests_off"
WORKSPACES = "admitted_workspaces"
MAX_OPEN_REQUESTS = 50

NOT_A_MEMBER = Phrase(
    "This assistant is private. If you were given a code, send it here.",
    "Este asistente es privado. Si te han dado un código, envíalo aquí.",
)
_OPTIONS = (
    Option(Role.MEMBER, Phrase("Admit", "Admitir"), tone="primary"),
    Option(Role.REVIEWER, Phrase("As reviewer", "Como revisor")),
    Option(Role.ADMIN, Phrase("As admin", "Como administrador")),
    Option("refuse", Phrase("Don't admit", "No admitir"), tone="danger"),
)


def member_for(tx: Tx, person: Person) -> Member | None:
    """A workspace's people come in as they first write, unless they were removed."""
    if member := roster.recognise(tx, person):
        return member
    if person.account == TERMINAL:
        return roster.operator(tx, person.name)
    role = tx.fact(WORKSPACES, {}).get(person.organisation) if person.organisation else None
    if role is None or roster.account_of(tx, person):
        return None
    _withdraw_request(tx, person)
    return roster.admit(tx, person.account, role, person)


def locale_for(tx: Tx, person: Person) -> Locale:
    default = tx.kernel.config.locale
    return Locale(language_of(person.language) or default.language, default.zone)


def reply(tx: Tx, person: Person, phrase: Phrase) -> None:
    outbox.say(tx, person.address, Phrase.literal(locale_for(tx, person).say(phrase)))


def turn_away(tx: Tx, person: Person) -> None:
    stranger = tx.find(Stranger, account=person.account) or tx.insert(Stranger, account=person.account)
    if stranger.answered:
        return
    tx.update(stranger, answered=True)
    reply(tx, person, NOT_A_MEMBER)
    waiting = tx.count(Decision, col(Decision.fold) == KIND, col(Decision.state) == decisions.State.OPEN)
    if tx.fact(REQUESTS_OFF) or waiting >= MAX_OPEN_REQUESTS or not members.with_role(tx, Role.ADMIN):
        return
    name = shortened(tx.mask(person.name), members.MAX_NAME_CHARS)
    brief = Brief(
        title=Phrase(
            "Access for {name} ({account})", "Acceso para {name} ({account})", name=name, account=person.account
        ),
        changed=Phrase("They wrote to me, and are not a member.", "Me ha escrito y no es miembro."),
        question=Phrase("Let them in?", "¿Le damos acceso?"),
        options=_OPTIONS,
        fallback=Phrase("they stay out.", "se queda fuera."),
    )
    data = tx.mask.deep(asdict(person))
    decisions.ask(tx, KIND, brief, ADMINS, fold=KIND, key=_key(person), data=data, admin_only=True)


def welcome(tx: Tx, member: Member, person: Person) -> None:
    greeting = Phrase(
        "Hello, {name}. You're in, as {role}. /help shows what I can do.",
        "Hola, {name}. Ya tienes acceso, con el rol de {role}. Con /ayuda ves lo que puedo hacer.",
        name=member.name,
        role=ROLE_NAMES[member.role],
    )
    outbox.say(tx, person.address, greeting, reader_id=member.id)
    _withdraw_request(tx, person)


def _withdraw_request(tx: Tx, person: Person) -> None:
    if request := tx.find(Decision, key=_key(person), state=decisions.State.OPEN):
        decisions.settle(tx, request, decisions.State.WITHDRAWN)


def _key(person: Person) -> str:
    return f"{KIND}:{person.account}"


@feature.on(DecisionSettled)
def _let_them_in(tx: Tx, event: DecisionSettled) -> None:
    decision = event.decision
    if decision.kind == KIND and decision.choice and decision.choice in ROLE_NAMES:
        person = Person(**decision.data)
        if members.of_account(tx, person.account) is None:
            welcome(tx, roster.admit(tx, person.account, decision.choice, person), person)
